"""A hook travels with what it guards."""

import pytest

from tests.support.files import among, config_map, decision, deployment, edge, fleet, job, policy
from tests.support.memory import plan_of_files


def migration(**labels):
    hook = job("shop", "migrate", {"argocd.argoproj.io/hook": "PreSync"})
    hook["metadata"]["labels"] = labels
    return hook


def by_model(**spec):
    return policy("shop", clusterSelector=among("wlc-1", "wlc-2", "wlc-3"), groupBy={"labelKey": "model"}, **spec)


WORKLOADS = [deployment("shop", name, labels={"model": name}) for name in ("a", "b")]
DECISIONS = [decision("a", "wlc-1"), decision("b", "wlc-2")]
LABELLED = {"labelSelectors": [{"matchExpressions": [{"key": "model", "operator": "Exists"}]}]}
JOBS, DEPLOYMENTS = ([{"resources": [name]}] for name in ("jobs", "deployments"))


@pytest.mark.parametrize(
    ("objects", "clusters"),
    [
        pytest.param([migration(), by_model(), *DECISIONS], "12", id="without the group's label"),
        pytest.param([migration(), by_model(resourceSelectors=LABELLED), *DECISIONS], "12", id="not selected"),
        pytest.param([migration(model="A"), by_model(), *DECISIONS], "12", id="a misspelt label"),
        pytest.param([migration(model="a"), by_model(), *DECISIONS], "1", id="with one group's label"),
        pytest.param([migration(), edge(None, 1, 2, downsync=DEPLOYMENTS)], "12", id="selected by kind"),
        pytest.param(
            [migration(), edge("shop", 1), edge(None, 2, name="more", downsync=DEPLOYMENTS)], "12", id="two placements"
        ),
        pytest.param(
            [migration(), edge(None, 1, 2, downsync=DEPLOYMENTS), edge(None, 1, name="once", downsync=JOBS)],
            "1",
            id="a placement of its own",
        ),
        pytest.param(
            [migration(), edge(None, 1, 2, downsync=DEPLOYMENTS), edge(None, "one", name="once", downsync=JOBS)],
            "12",
            id="a placement of its own that selects no cluster",
        ),
    ],
)
def test_a_hook_is_wherever_what_it_guards_is(objects, clusters):
    plan = plan_of_files({"all.yaml": [*fleet(), *WORKLOADS, config_map("shop"), *objects]})
    having = [name for name in plan.clusters if any(copy.id.kind == "Job" for copy in plan.render(name))]
    assert "".join(name[-1] for name in having) == clusters
    assert not plan.pending


def test_explain_tells_of_a_hook_that_no_selector_matches(repo):
    repo.write(all=[*WORKLOADS, migration(), by_model(resourceSelectors=LABELLED), *DECISIONS])
    assert "travels with what it guards" in repo.run("explain", "job/migrate").out

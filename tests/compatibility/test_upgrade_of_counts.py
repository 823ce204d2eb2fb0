"""Counts that 0.2 or kubectl left whole are divided in place, and a commit that is now refused can be left behind."""

import pytest

from tests.compatibility.test_upgrade import pods, released  # noqa: F401, a fixture
from tests.plan.test_counts import budget, nightly, rolling
from tests.support.clusters import eventually
from tests.support.files import deployment, divide, job, obj
from tests.support.release import RELEASES

HALVES = {"wlc-1": 50, "wlc-2": 50}


def inside(ns, *objects):
    return [item | {"metadata": item["metadata"] | {"namespace": ns}} for item in objects]


def live_budget(cluster, ns):
    return cluster.get("policy/v1/poddisruptionbudgets", ns, "web")


@pytest.mark.parametrize("released", [RELEASES["0.2"]], indirect=True)
@pytest.mark.usefixtures("simulated")
def test_an_upgrade_divides_counts_and_restarts_nothing(released, live_repo, clusters, ns):  # noqa: F811
    both = clusters[1], clusters[2]
    app = rolling(maxUnavailable=3), budget(minAvailable=4), job("a", "migrate", {"argocd.argoproj.io/hook": "PreSync"})

    def running():
        return [(pods(cluster, ns), cluster.uid("jobs", ns, "migrate")) for cluster in both]

    live_repo.write(actuator={"name": ns, "sources": ["fleet.yaml", "app.yaml", "nightly.yaml", "split.yaml"]})
    live_repo.commit(app=inside(ns, *app), nightly=inside(ns, nightly()), split=divide(ns, HALVES))
    released("-m", "actuator", *live_repo.arguments("sync", "--wait", "--timeout", "120s"))
    before = running()
    assert "would each start all its Jobs" in live_repo.sync(status=2).err

    live_repo.commit(nightly=inside(ns, nightly({"nova.elotl.co/cluster": "wlc-1"}))).settle()
    assert running() == before
    assert clusters.having("batch/v1/cronjobs", ns, "nightly") == [1]
    updates = [cluster.get("deployments", ns, "web")["spec"]["strategy"]["rollingUpdate"] for cluster in both]
    assert sorted(update["maxUnavailable"] for update in updates) == [1, 2]
    eventually(lambda: [live_budget(cluster, ns)["status"]["disruptionsAllowed"] for cluster in both] == [1, 1])


@pytest.mark.usefixtures("simulated")
def test_a_budget_that_is_adopted_loses_its_whole_count(live_repo, clusters, ns):
    [written] = inside(ns, budget(minAvailable=4))
    clusters[1].create(obj("v1", "Namespace", ns), written, manager="helm")
    live_repo.commit(app=[deployment(ns, replicas=6), written], split=divide(ns, HALVES)).settle("--adopt")
    assert "minAvailable" not in live_budget(clusters[1], ns)["spec"]

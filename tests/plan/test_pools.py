"""PlacementPolicies."""

import pytest

from actuator.model.objects import without
from tests.plan.diagnostics import errors
from tests.support.files import autoscaler, deployment, divide, edge, pools

WANT = {"key": "node", "operator": "In", "values": ["want"]}
NOT_WANT = {**WANT, "operator": "NotIn"}


def halves(repo, kind="Deployment", cluster="wlc-1"):
    rendered = repo.rendered(cluster)
    assert f"{kind}/web" not in rendered
    return [rendered[f"{kind}/web-{pool}"]["spec"] for pool in ("matching", "other")]


def affinity(spec):
    return spec["template"]["spec"]["affinity"]["nodeAffinity"]


@pytest.mark.parametrize(
    ("action", "size", "total", "expected"),
    [
        ("Must", "40%", 10, [4, 6]),
        ("MustNot", "40%", 10, [6, 4]),
        ("Must", "40%", 2, [0, 2]),
        ("Must", 30, 10, [10, 0]),
    ],
)
def test_the_split(repo, action, size, total, expected):
    repo.write(a=[deployment("a", replicas=total), pools("a", size, action)], edge=edge("a", 1))
    assert [spec["replicas"] for spec in halves(repo)] == expected


def test_the_halves_have_disjoint_selectors_and_keep_the_affinity_they_had(repo):
    zones = [{"key": "zone", "operator": "In", "values": [zone]} for zone in "xy"]
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    had = {"nodeAffinity": {required: {"nodeSelectorTerms": [{"matchExpressions": [zone]} for zone in zones]}}}
    gpu = {"key": "gpu", "operator": "Exists"}
    policy = pools("a", nodeSelector={"matchLabels": {"node": "want"}, "matchExpressions": [gpu]})
    workload = deployment("a", affinity=had, schedulerName="placement-policy-plugins-scheduler")
    matching, other = halves(repo.write(a=[workload, policy], edge=edge("a", 1)))
    terms = [[t["matchExpressions"] for t in affinity(s)[required]["nodeSelectorTerms"]] for s in (matching, other)]
    assert terms[0] == [[zone, WANT, gpu] for zone in zones]
    assert terms[1] == [[zone, off] for zone in zones for off in (NOT_WANT, {**gpu, "operator": "DoesNotExist"})]
    assert other["selector"]["matchLabels"] == {"app": "web", "actuator.dev/pool": "other"}
    assert matching["template"]["metadata"]["labels"] == {"app": "web", "actuator.dev/pool": "matching"}
    assert "schedulerName" not in other["template"]["spec"]


def test_best_effort_is_the_default_and_only_prefers(repo):
    policy = without(pools("a"), "spec", "enforcementMode")
    _, other = halves(repo.write(a=[deployment("a"), policy], edge=edge("a", 1)))
    preferred = [{"weight": 100, "preference": {"matchExpressions": [NOT_WANT]}}]
    assert affinity(other) == {"preferredDuringSchedulingIgnoredDuringExecution": preferred}


def test_highest_weight_wins_then_strict_then_name(repo):
    rivals = [
        pools("a", 1, name="a", weight=1),
        pools("a", 2, name="b", weight=5, mode="BestEffort"),
        pools("a", 3, name="c", weight=5),
        pools("a", 4, name="d", weight=5),
    ]
    assert halves(repo.write(a=[deployment("a", replicas=9), *rivals], edge=edge("a", 1)))[0]["replicas"] == 3


def test_it_splits_after_division_and_splits_the_autoscaler(repo):
    objects = [deployment("a", replicas=20), autoscaler("a", least=4, most=40), pools("a", "50%")]
    repo.write(a=objects, p=divide("a", {"wlc-1": 50, "wlc-2": 50}))
    assert [spec["replicas"] for spec in halves(repo)] == [5, 5]
    found = [
        (s["scaleTargetRef"]["name"], s["minReplicas"], s["maxReplicas"])
        for s in halves(repo, "HorizontalPodAutoscaler")
    ]
    assert found == [("web-matching", 1, 10), ("web-other", 1, 10)]


def test_a_kind_that_cannot_be_split_takes_all_or_none(repo):
    stateful = deployment("a", replicas=5, kind="StatefulSet")
    repo.write(a=[stateful, pools("a")], edge=edge("a", 1))
    assert "StatefulSet a/web" in errors(repo)["a.yaml", 4, "spec.policy.targetSize"]
    spec = repo.write(a=[stateful, pools("a", "100%")]).rendered("wlc-1")["StatefulSet/web"]["spec"]
    assert str([WANT]) in str(affinity(spec))


def test_a_half_may_not_take_the_name_of_another_object(repo):
    split = pools("a", podSelector={"matchLabels": {"app": "web"}})
    repo.write(a=[deployment("a"), deployment("a", "web-other"), split], edge=edge("a", 1))
    assert "Deployment a/web-other" in errors(repo)["a.yaml", 4, "metadata.name"]

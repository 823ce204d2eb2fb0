"""Counts that were written for all of a workload's replicas are divided with them, or refused."""

import pytest

from actuator.model.objects import dig, put
from tests.plan.diagnostics import errors
from tests.support.files import (
    among,
    autoscaler,
    decision,
    deployment,
    divide,
    edge,
    fleet,
    job,
    obj,
    override,
    policy,
    pools,
)

BOTH = ("wlc-1", "wlc-2")
HALVES = divide("a", {"wlc-1": 50, "wlc-2": 50})
UNEVEN = divide("a", {"wlc-1": 67, "wlc-2": 33})
BY_BRAIN = policy(
    "a", annotations={"actuator.dev/divide": "capacity"}, clusterSelector=among(*BOTH), groupBy={"labelKey": "app"}
)
WEB = deployment("a", replicas=6)
PARTITION = "spec.updateStrategy.rollingUpdate.partition"
PAUSED = "autoscaling.keda.sh/paused-replicas"


def web(field, value, kind="Deployment", replicas=6):
    return put(deployment("a", replicas=replicas, kind=kind), tuple(field.split(".")), value)


def rolling(replicas=6, **counts):
    return web("spec.strategy.rollingUpdate", counts, replicas=replicas)


def budget(app="web", **spec):
    return obj("policy/v1", "PodDisruptionBudget", "web", "a", spec={"selector": {"matchLabels": {"app": app}}, **spec})


def scaled(**spec):
    return obj("keda.sh/v1alpha1", "ScaledObject", "web", "a", spec={"scaleTargetRef": {"name": "web"}, **spec})


def nightly(annotations=None, **spec):
    spec |= {"schedule": "0 3 * * *", "jobTemplate": {"spec": job("a")["spec"]}}
    return obj("batch/v1", "CronJob", "nightly", "a", annotations=annotations, spec=spec)


def weights(*numbers, group="all"):
    targets = [{"name": f"wlc-{n}", "weight": weight} for n, weight in enumerate(numbers, 1) if weight is not None]
    return decision(group, None, targets=targets)


def by_brain(*objects):
    return [*(put(item, ("metadata", "labels"), {"app": "all"}) for item in objects), BY_BRAIN]


def with_overrides(placement, kind, name, path, values, api_version):
    found = [
        override(cluster, kind, name, path, value, api_version) for cluster, value in zip(BOTH, values, strict=False)
    ]
    return put(placement, ("spec", "spreadConstraints", "overrides"), found)


def on_both(repo, objects, name, path):
    repo.write(app=objects)
    return [dig(repo.rendered(cluster)[name], *path.split(".")) for cluster in BOTH]


def counts_of(specs):
    return [{key: value for key, value in spec.items() if key not in ("selector", "scaleTargetRef")} for spec in specs]


def refused(repo, *objects):
    found = repo.write(app=list(objects)).run("plan", status=None)
    return sorted(field for _, _, field in errors(repo)) if found.status else []


# Each gives wlc-1 four of six replicas, and wlc-2 two.
FOUR_AND_TWO = {
    "by a policy's split": lambda *objects: [*objects, UNEVEN],
    "by a Decision over the split": lambda *objects: [*objects, HALVES, weights(4, 2, group="a")],
    "by a brain's Decision": lambda *objects: [*by_brain(*objects), weights(4, 2)],
}
divisions = pytest.mark.parametrize("divided", FOUR_AND_TWO.values(), ids=FOUR_AND_TWO)


@divisions
@pytest.mark.parametrize(
    ("written", "shares"),
    [
        ({"maxUnavailable": 3}, [{"maxUnavailable": 2}, {"maxUnavailable": 1}]),
        ({"maxUnavailable": 1}, [{"maxUnavailable": 1}, {"maxUnavailable": 0}]),  # which adds a pod first
        ({"maxUnavailable": 0, "maxSurge": 5}, [{"maxUnavailable": 0, "maxSurge": n} for n in (3, 2)]),
        ({"maxUnavailable": 1, "maxSurge": 0}, [{"maxUnavailable": 1, "maxSurge": 0}] * 2),  # or one never updates
        ({"maxUnavailable": "50%"}, [{"maxUnavailable": "50%"}] * 2),
    ],
)
def test_a_rolling_update_stops_no_more_pods_than_was_written(repo, divided, written, shares):
    assert on_both(repo, divided(rolling(**written)), "Deployment/web", "spec.strategy.rollingUpdate") == shares


def test_a_rolling_update_never_stops_the_only_pod_of_every_cluster(repo):
    objects = [rolling(2, maxUnavailable=1, maxSurge=0), HALVES]
    found = on_both(repo, objects, "Deployment/web", "spec.strategy.rollingUpdate")
    assert sorted((item["maxUnavailable"], item["maxSurge"]) for item in found) == [(0, 1), (1, 0)]


def test_a_stateful_sets_update_is_divided_too(repo):
    field = "spec.updateStrategy.rollingUpdate.maxUnavailable"
    assert on_both(repo, [web(field, 3, "StatefulSet"), UNEVEN], "StatefulSet/web", field) == [2, 1]


@pytest.mark.parametrize(("placement", "each"), [(edge("a", 1, 2), 2), (HALVES, 1)])
def test_node_pools_share_a_rolling_update(repo, placement, each):
    objects = [rolling(8, maxUnavailable=4), budget(minAvailable=4), pools("a", "50%"), placement]
    for pool in ("matching", "other"):
        found = on_both(repo, objects, f"Deployment/web-{pool}", "spec.strategy.rollingUpdate.maxUnavailable")
        assert found == [each, each]


@divisions
@pytest.mark.parametrize(
    ("objects", "shares"),
    [
        ([WEB, budget(minAvailable=4)], [{"maxUnavailable": 1}] * 2),
        ([WEB, budget(minAvailable=3)], [{"maxUnavailable": 2}, {"maxUnavailable": 1}]),
        ([WEB, budget(maxUnavailable=3)], [{"maxUnavailable": 2}, {"maxUnavailable": 1}]),
        ([WEB, budget(maxUnavailable=1)], [{"maxUnavailable": 1}] * 2),
        ([WEB, budget(minAvailable="50%")], [{"minAvailable": "50%"}] * 2),
        ([WEB, budget(minAvailable="60%")], [{"maxUnavailable": 1}] * 2),  # rounded up, it would be both of two pods
        ([WEB, budget(minAvailable=6)], [{"minAvailable": 6}] * 2),
        ([WEB, autoscaler("a", most=30), budget(minAvailable=9)], [{"minAvailable": 6}, {"minAvailable": 3}]),
        (
            [WEB, deployment("a", "api", 6), budget(minAvailable=7, selector={})],
            [{"maxUnavailable": n} for n in (3, 2)],
        ),
        ([WEB, budget("other", minAvailable=4)], [{"minAvailable": 4}] * 2),
        ([WEB, budget(minAvailable=4, selector=None)], [{"minAvailable": 4}] * 2),
    ],
)
def test_a_disruption_budget_lets_every_cluster_drain_a_node(repo, divided, objects, shares):
    assert counts_of(on_both(repo, divided(*objects), "PodDisruptionBudget/web", "spec")) == shares


@divisions
@pytest.mark.parametrize(
    ("written", "shares"),
    [
        (
            {"minReplicaCount": 3, "maxReplicaCount": 20},
            [{"minReplicaCount": 2, "maxReplicaCount": 13}, {"minReplicaCount": 1, "maxReplicaCount": 7}],
        ),
        ({}, [{"maxReplicaCount": 67}, {"maxReplicaCount": 33}]),  # KEDA's default is 100
        (
            {"maxReplicaCount": 3, "fallback": {"replicas": 3}},
            [{"maxReplicaCount": n, "fallback": {"replicas": n}} for n in (2, 1)],
        ),
    ],
)
def test_kedas_bounds_are_divided(repo, divided, written, shares):
    assert counts_of(on_both(repo, divided(WEB, scaled(**written)), "ScaledObject/web", "spec")) == shares


def test_keda_wakes_nothing_on_a_cluster_without_a_share(repo):
    objects = [WEB, scaled(maxReplicaCount=20), divide("a", {"wlc-1": 100, "wlc-2": 0})]
    assert on_both(repo, objects, "ScaledObject/web", "metadata.annotations") == [None, {PAUSED: "0"}]


@pytest.mark.parametrize("placement", [edge("a", 1, 2), divide("a", {"wlc-1": 100})])
def test_a_full_copy_keeps_its_counts(repo, placement):
    objects = [rolling(maxUnavailable=3), budget(minAvailable=5), scaled(maxReplicaCount=20), nightly()]
    objects.append(job("a", parallelism=4, completions=12))
    rendered = repo.write(app=[*objects, placement]).rendered("wlc-1")
    assert all(rendered[f"{item['kind']}/{item['metadata']['name']}"]["spec"] == item["spec"] for item in objects)


def test_a_count_that_an_override_sets_is_not_divided_again(repo):
    placement = with_overrides(HALVES, "ScaledObject", "web", "spec.maxReplicaCount", [20], "keda.sh/v1alpha1")
    objects = [WEB, scaled(maxReplicaCount=20), placement]
    assert on_both(repo, objects, "ScaledObject/web", "spec.maxReplicaCount") == [20, 10]


def test_a_budget_that_another_placement_sends_keeps_its_share_while_the_workload_is_pending(repo):
    only_workloads = put(BY_BRAIN, ("spec", "resourceSelectors"), {"kinds": [{"kind": "Deployment"}]})
    objects = [by_brain(WEB)[0], only_workloads, weights(4, 2), budget(maxUnavailable=5), edge("a", 1, 2, 3)]
    assert on_both(repo, objects, "PodDisruptionBudget/web", "spec.maxUnavailable") == [3, 2]
    repo.write(fleet=fleet(3, {2: {"annotations": {"actuator.dev/draining": "true"}}}))
    repo.write(app=[objects[0], put(only_workloads, ("spec", "clusterSelector"), {}), *objects[2:]])
    assert repo.placed()["Deployment/web"] == []
    assert repo.rendered("wlc-1")["PodDisruptionBudget/web"]["spec"]["maxUnavailable"] == 3


INDIVISIBLE = [
    ([job("a", parallelism=4, completions=12)], "spec.completions"),
    ([job("a", parallelism=4, completions=4, completionMode="Indexed")], "spec.completions"),
    ([WEB, nightly(concurrencyPolicy="Forbid")], "spec.schedule"),
    ([WEB, nightly()], "spec.schedule"),
    ([WEB, obj("keda.sh/v1alpha1", "ScaledJob", "work", "a", spec={"maxReplicaCount": 9})], "spec.maxReplicaCount"),
    ([web(PARTITION, 4, "StatefulSet")], PARTITION),
    ([web("spec.ordinals.start", 5, "StatefulSet")], "spec.ordinals.start"),
    ([WEB, budget(minAvailable=5)], "spec.minAvailable"),
    ([WEB, budget(minAvailable="80%")], "spec.minAvailable"),
    ([WEB, scaled(), pools("a", "50%")], "spec.scaleTargetRef.name"),
]


@pytest.mark.parametrize(("objects", "field"), INDIVISIBLE)
def test_what_cannot_be_divided_is_refused_whatever_a_brain_decides(repo, objects, field):
    assert refused(repo, *objects, HALVES) == [field]
    assert refused(repo, *objects, HALVES, weights(6, 0, group="a")) == [field]
    for decided in ([], [weights(6)], [weights(4, 2)]):
        assert refused(repo, *by_brain(*objects), *decided) == [field]


@pytest.mark.parametrize(
    "objects",
    [
        [job("a", parallelism=4)],
        [job("a", completions=12)],  # only one cluster runs it
        [WEB, nightly(suspend=True)],
        [web(PARTITION, 0, "StatefulSet")],
        [web(PARTITION, 6, "StatefulSet")],
    ],
)
def test_what_means_the_same_when_divided_is_not_refused(repo, objects):
    assert refused(repo, *objects, HALVES) == []


def test_an_autoscaler_that_is_copied_beside_a_divided_workload_is_refused(repo):
    only_workloads = put(HALVES, ("spec", "resourceSelectors"), {"kinds": [{"kind": "Deployment"}]})
    assert refused(repo, WEB, autoscaler("a"), only_workloads, edge("a", 1, 2)) == ["spec.scaleTargetRef.name"]


def test_the_remedies_for_jobs_work(repo):
    work = job("a", parallelism=4, completions=12)
    assert "nova.elotl.co/cluster: wlc-1" in repo.write(app=[work, HALVES]).errors()
    one = {"nova.elotl.co/cluster": "wlc-1"}
    repo.write(app=[job("a", annotations=one, parallelism=4, completions=12), nightly(one), WEB, HALVES])
    assert repo.placed() == {"Job/once": ["wlc-1"], "CronJob/nightly": ["wlc-1"], "Deployment/web": list(BOTH)}
    assert 'spread-onto: "wlc-1,wlc-2::Duplicate"' in repo.write(app=[nightly(), WEB, HALVES]).errors()
    repo.write(app=[nightly({"nova.elotl.co/spread-onto": "wlc-1,wlc-2::Duplicate"}), WEB, HALVES])
    assert repo.placed()["CronJob/nightly"] == list(BOTH)
    halved = with_overrides(HALVES, "Job", "once", "spec.completions", [6, 6], "batch/v1")
    assert on_both(repo, [work, halved], "Job/once", "spec.completions") == [6, 6]
    suspended = with_overrides(HALVES, "CronJob", "nightly", "spec.suspend", [True], "batch/v1")
    assert on_both(repo, [nightly(), suspended], "CronJob/nightly", "spec.suspend") == [True, None]

"""When the old copy of a moved workload goes, and when a share of replicas falls."""

import pytest

from tests.steps.world import World
from tests.support.files import config_map, crd, decision, deployment, divide, everything, obj, policy

WEB = "Deployment/web"


def with_available(world, number, count):
    return world.edit(number, WEB, ("status", "availableReplicas"), count)


def divided(total, *percentages):
    """A percentage of None leaves that cluster out of the policy."""
    split = {f"wlc-{number}": share for number, share in enumerate(percentages, 1) if share is not None}
    return deployment("a", replicas=total), divide("a", split)


@pytest.mark.parametrize(
    ("before", "after", "not_ready", "verdict"),
    [
        ((1, 2), (2, 3), None, "delete moved"),
        ((1, 2), (2, 3), 3, "wait moved"),
        ((1, 2), (2, 3), 2, "wait moved"),
        ((1,), (2, 3), 3, "delete moved"),
        ((1, 2), (2,), None, "delete removed"),
        ((1, 2), (2,), 2, "wait removed"),
        ((1, 2, 3), (2, 3), 3, "delete removed"),  # a removal waits for one other copy
    ],
)
def test_as_many_copies_must_be_ready_as_there_were(before, after, not_ready, verdict):
    world = World(deployment("a"), everything(*before)).commit(deployment("a"), everything(*after)).sync(*after)
    if not_ready:
        with_available(world, not_ready, 0)
    assert world.verdicts(1) == {WEB: verdict}


def test_a_renamed_workload_runs_until_its_new_group_is_decided():
    by_app = policy("a", groupBy={"labelKey": "app"})
    renamed = deployment("a", "shop", labels={"app": "new"})
    world = World(deployment("a", labels={"app": "old"}), by_app, decision("old", "wlc-1")).commit(renamed, by_app)
    assert [world.advance(number) for number in (1, 2, 3)] == [[], [], []]
    assert world.verdicts(1) == {WEB: "keep pending"}
    world.commit(renamed, by_app, decision("new", "wlc-2"))
    assert world.advance(1) == []
    assert world.advance(2) == ["apply Deployment/shop"]
    assert world.advance(1) == ["delete Deployment/web"]


@pytest.mark.parametrize(
    ("status", "verdict"),
    [
        ({"phase": "Degraded", "conditions": [{"type": "Available", "status": "False"}], "readyReplicas": 0}, "wait"),
        ({"conditions": [{"type": "Ready", "status": "False"}]}, "wait"),
        ({"mood": "fine"}, "wait"),
        ({"conditions": [{"type": "Ready", "status": "True"}], "readyReplicas": 3}, "delete"),
    ],
)
def test_a_custom_workload_moves_only_once_it_is_known_to_be_healthy(status, verdict):
    app = crd("x.test", "Rollout"), obj("x.test/v1", "Rollout", "web", "a", spec=deployment("a", replicas=3)["spec"])
    established = {"conditions": [{"type": "Established", "status": "True"}]}
    world = World(*app, everything(1)).commit(*app, everything(2)).sync(2)
    world.edit(2, "CustomResourceDefinition/rollouts.x.test", ("status",), established)
    assert world.edit(2, "Rollout/web", ("status",), status).verdicts(1)["Rollout/web"] == f"{verdict} moved"


@pytest.mark.parametrize("paused", [False, True])
def test_supporting_objects_stay_with_a_workload_that_stays(paused):
    role = obj("rbac.authorization.k8s.io/v1", "ClusterRole", "reader")
    world = World(deployment("a"), config_map("a", "old"), role, everything(1))
    if paused:
        world.edit(1, WEB, ("metadata", "annotations"), {"actuator.dev/paused": "true"})
    broken = deployment("a", image="shop:bad"), config_map("a", "new"), role
    assert "apply ConfigMap/new" in world.commit(*broken, everything(1)).advance(1)
    assert "apply ClusterRole/reader" in world.commit(*broken, everything(2)).advance(2)
    assert world.advance(1) == []
    assert world.verdicts(1).keys() == {WEB, "ConfigMap/old", "ConfigMap/new", "ClusterRole/reader"}


def test_a_falling_total_and_a_dropped_cluster_wait_until_every_share_runs():
    world = with_available(World(*divided(8, 50, 25, 25)), 3, 0).commit(*divided(4, 50, 25, 25)).sync(1, 2)
    with_available(world.sync(3), 3, 0).sync(1, 2)
    assert [world.replicas(number, WEB) for number in (1, 2, 3)] == [4, 2, 1]
    with_available(world.commit(*divided(4, None, 50, 50)).sync(2, 3), 3, 0)
    assert (world.advance(1), world.replicas(1, WEB)) == ([], 4)
    assert with_available(world, 3, 2).advance(1) == ["delete Deployment/web"]


@pytest.mark.parametrize(("available", "left"), [(0, 2), (1, 2), (2, 0)])
def test_the_last_replicas_wait_even_for_a_share_that_rose_earlier(available, left):
    world = World(*divided(4, 50, 50)).commit(*divided(2, 0, 100)).sync(2)
    assert with_available(world, 2, available).sync(1).replicas(1, WEB) == left

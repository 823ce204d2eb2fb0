"""When a share falls and when a wave blocks, in tables."""

from dataclasses import replace

import pytest

from actuator.model.inventory import Inventory
from actuator.model.live import Live
from actuator.steps import Approvals, steps
from tests.steps.world import World
from tests.support.files import config_map, config_maps, database, deployment, divide, edge, in_waves, mounting, obj

WEB = "Deployment/web"


def divided(total, first, image="shop:1"):
    return deployment("a", replicas=total, image=image), divide("a", {"wlc-1": first, "wlc-2": 100 - first})


@pytest.mark.parametrize(
    ("commits", "count"),
    [
        ([(10, 50), (10, 40)], 5),
        ([(10, 50), (6, 50)], 3),  # nobody gains
        ([(10, 50), (2, 0)], 5),  # the last replicas
        ([(10, 50), (20, 25), (16, 6)], 5),  # the other's share rose earlier, and was never seen to run
        ([(10, 50), (10, 40), (10, 70)], 7),
    ],
)
def test_a_share_falls_only_where_nobody_who_gains_is_down(commits, count):
    world = World(*divided(*commits[0]))
    world.down = {2}
    for commit in commits[1:]:
        world.commit(*divided(*commit)).sync(1)
    assert world.replicas(1, WEB) == count


def test_a_report_from_a_later_commit_that_took_the_share_back_is_no_evidence():
    world = World(*divided(10, 90)).commit(*divided(10, 10)).commit(*divided(10, 90)).sync(2)
    lagging = replace(world.inputs(1), plan=world.plans[1], commit="2")
    assert [step.reason for step in steps(lagging) if step.id.kind == "Deployment"] == ["share"]


def test_shares_that_both_fall_need_only_enough_serving_pods():
    world = World(deployment("a", replicas=10), edge("a", 1, 2))
    world.down = {1, 2}
    world.commit(*divided(10, 50, "shop:bad")).sync(1, 2).down = set()
    assert world.sync(1).replicas(1, WEB) == 10
    world.edit(2, WEB, ("status", "availableReplicas"), 6).edit(2, WEB, ("status", "updatedReplicas"), 3)
    assert world.sync(1).replicas(1, WEB) == 5


@pytest.mark.parametrize(("after", "verdicts"), [((4, 25), {"StatefulSet/db": "hold stateful"}), ((2, 50), {})])
def test_replicas_with_data_leave_for_another_cluster_only_with_approval(after, verdicts):
    world = World(database("a", replicas=4), divided(4, 50)[1])
    world.commit(database("a", replicas=after[0]), divided(*after)[1]).sync(2)
    assert world.verdicts(1) == verdicts
    assert world.sync(1, approvals=Approvals(all_deletions=True)).replicas(1, "StatefulSet/db") == 1


def apps(canary="1", shared="1", late="1", key="1", settings=None):
    """One app in each of two waves, and one in both."""
    workloads = [
        deployment("canary", "canary", image=f"canary:{canary}"),
        deployment("shared", "shared", image=f"shared:{shared}", **mounting("settings")),
        deployment("late", "late", image=f"late:{late}"),
    ]
    placements = [edge("canary", 1, name="canary"), edge("shared", 1, 2, name="shared"), edge("late", 2, name="late")]
    return *in_waves(0, 1, 1), *workloads, config_map("shared", key=key), *placements, *([settings] if settings else [])


@pytest.mark.parametrize(
    ("commits", "blocked"),
    [
        ([{"shared": "2"}], False),
        ([{"shared": "bad"}], True),
        ([{"canary": "bad"}], False),
        ([{"canary": "bad"}, {"canary": "bad", "late": "2"}], False),
        ([{"late": "2"}, {"canary": "bad", "late": "2"}], False),
        ([{"canary": "bad", "late": "2"}], True),  # as a base that both overlays share would
        ([{"shared": "bad"}, {"shared": "bad", "late": "2"}], True),
        ([{"shared": "bad"}, {"late": "2"}], False),
    ],
)
def test_a_wave_blocks_only_with_a_reason(commits, blocked):
    world = World(*apps())
    for changes in commits:
        world.commit(*apps(**changes))
    assert bool(world.sync(1).restriction(2)) == blocked


def test_configuration_is_blocked_by_the_workload_that_uses_it():
    world = World(*apps(shared="bad"))
    assert not world.commit(*apps(shared="bad", late="2")).sync(1).restriction(2)
    assert world.commit(*apps(shared="bad", key="2")).sync(1).restriction(2)


@pytest.mark.parametrize(("changes", "blocked"), [({"shared": "2"}, True), ({"late": "2"}, False), ({}, False)])
def test_a_wave_that_is_behind_blocks_what_it_has_not_run(changes, blocked):
    assert bool(World(*apps()).commit(*apps(**changes)).restriction(2)) == blocked


@pytest.mark.parametrize(
    ("unreachable", "changes", "blocked"),
    [("skip", {"shared": "2"}, False), ("wait", {"shared": "2"}, True), ("wait", {}, False)],
)
def test_a_silent_wave_blocks_unless_it_is_to_be_skipped(unreachable, changes, blocked):
    world = World(*apps()).commit(*apps(**changes, settings={"waves": {"unreachable": unreachable}}))
    world.down = {1}
    assert bool(world.restriction(2)) == blocked


def test_an_empty_cluster_gets_all_but_what_fails_in_an_earlier_wave():
    world = World(*apps(canary="bad", shared="bad"))
    world.clusters["wlc-2"] = Inventory("test", "wlc-2"), Live()
    found = steps(world.inputs(2, restriction=world.restriction(2)))
    assert {step.id.name: step.action for step in found if step.id.kind == "Deployment"} == {
        "late": "apply",
        "shared": "wait",
    }


def test_an_earlier_move_that_is_held_lets_no_later_commit_past():
    world = World(*apps(), database("data"), edge("data", 1, name="data"))
    moved = database("data"), edge("data", 2, name="data")
    world.commit(*apps(), *moved).sync(2, 1)
    assert world.commit(*apps(canary="bad", late="2"), *moved).sync(1).restriction(2)


def test_a_share_may_move_away_from_an_unhealthy_canary():
    world = World(*in_waves(0, 1, 1), *divided(10, 90)).edit(1, WEB, ("status", "availableReplicas"), 0)
    assert not world.commit(*in_waves(0, 1, 1), *divided(10, 10)).sync(1).restriction(2)


@pytest.mark.parametrize(
    ("trouble", "verdicts"), [(None, {}), ("down", {}), ("short", {"Deployment/web": "wait share"})]
)
def test_a_falling_total_keeps_the_replicas_that_make_up_for_another_clusters(trouble, verdicts):
    split = divide("a", {"wlc-1": 70, "wlc-2": 30})
    world = World(deployment("a", replicas=10), split)
    if trouble == "short":
        world.edit(2, "Deployment/web", ("status", "availableReplicas"), 0)
    world.down = {2} if trouble == "down" else set()
    assert world.commit(deployment("a", replicas=2), split).verdicts(1) == verdicts


def test_a_removal_that_the_canary_holds_for_its_budget_goes_no_further_until_it_is_approved():
    rest = *in_waves(0, 1, 1), *config_maps("late", 20), edge("late", 2, name="late"), edge("a", 1, 2)
    world = World(*rest, *config_maps("a", 12)).commit(*rest).sync(1)
    assert "wlc-1 in wave 0 holds the removal" in world.restriction(2).reason
    held = [{"target": "wlc-1", "uid": item.uid, "heldSince": "2"} for item in world.answers()["wlc-1"].over_budget]
    approval = obj("actuator.dev/v1alpha1", "Approval", "maps", spec={"deletions": held})
    assert not world.commit(*rest, approval).restriction(2)

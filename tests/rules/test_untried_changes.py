"""A change that no cluster of an earlier wave has run goes no further. A failover does."""

import pytest

from actuator.model.inventory import Inventory
from actuator.model.live import Live
from actuator.model.report import NoReport
from actuator.model.workloads import images, replicas
from actuator.steps.waves import WaveGate
from tests.steps.world import World
from tests.support.files import autoscaler, config_map, deployment, divide, edge, fleet, obj


def clusters(paused=(), canaries=(1,)):
    """The last cluster is production."""

    def annotations(number):
        pause = {"actuator.dev/paused": "true"} if number in paused else {}
        return {"annotations": {"actuator.dev/wave": str(int(number not in canaries)), **pause}}

    return fleet(3, {number: annotations(number) for number in (1, 2, 3)})


def shop(image="1", *more, count=1, **how):
    return *clusters(**how), deployment("a", image=f"shop:{image}", replicas=count), edge("a", 1, 2, 3), *more


def approval(commit, wave=0):
    return obj(
        "actuator.dev/v1alpha1", "Approval", f"past-{commit}", spec={"waves": [{"wave": wave, "commit": commit}]}
    )


def with_down(world, *numbers):
    world.down = set(numbers)
    return world


def enforced(world):
    """Return the image and replicas of each workload in the plan that a blocked production enforces."""
    inventory = world.clusters["wlc-3"][0]
    gate = WaveGate(world.plans[-1], world.head, inventory, world)
    assert gate.restriction(world.answers())
    copies = gate.plan_while_blocked(world.plan_at(inventory.commit), world.answers()).render("wlc-3")
    return {c.id.name: (*images(c.manifest.body), replicas(c.manifest)) for c in copies if c.id.kind == "Deployment"}


def test_an_image_that_failed_on_the_only_canary_stays_out_once_that_is_down_or_paused():
    world = World(*shop()).commit(*shop("bad")).sync(1)
    assert "wlc-1 in wave 0 gives no answer" in with_down(world, 1).restriction(3).reason
    assert "wlc-1 in wave 0 is paused" in with_down(world).commit(*shop("bad", paused=[1])).restriction(3).reason


@pytest.mark.parametrize("has_run_it", [True, False])
def test_a_paused_canary_counts_for_what_it_ran_before_the_pause(has_run_it):
    world = World(*shop()).commit(*shop("2")).sync(*[1] * has_run_it).commit(*shop("2", paused=[1]))
    assert bool(world.restriction(3)) != has_run_it


@pytest.mark.parametrize(("aisles", "blocked"), [((1, 2, 3), False), ((1, 3), True)])
def test_another_canary_counts_only_if_it_has_the_object(aisles, blocked):
    def files(image):
        return *clusters(canaries=(1, 2)), deployment("a", image=image), edge("a", *aisles)

    assert bool(with_down(World(*files("shop:1")).commit(*files("shop:2")).sync(2), 1).restriction(3)) == blocked


def test_a_canary_with_no_share_or_scaled_to_zero_has_not_run_it():
    def divided(image):
        split = divide("a", {"wlc-1": 50, "wlc-2": 0, "wlc-3": 50})
        return *clusters(canaries=(1, 2)), deployment("a", image=image, replicas=2), split

    assert with_down(World(*divided("shop:1")).commit(*divided("shop:2")).sync(2), 1).restriction(3)
    sleepy = autoscaler("a", least=0)
    world = World(*shop("1", sleepy)).commit(*shop("bad", sleepy)).sync(1).scale(1, "Deployment/web", 0)
    assert "has it scaled to zero" in world.restriction(3).reason


def test_a_canary_that_is_at_the_revert_has_not_run_what_it_reverts():
    world = World(*shop()).commit(*shop("bad")).commit(*shop()).sync(1)
    lagging = WaveGate(world.plans[1], "2", world.clusters["wlc-3"][0], world)
    assert "is at a later commit" in lagging.restriction(world.answers()).reason


def test_an_overlay_waits_for_a_silent_canary_only_where_one_commit_changed_both():
    def files(canary, production):
        apps = deployment("canary", image=f"shop:{canary}"), deployment("live", image=f"shop:{production}")
        return *clusters(), *apps, edge("canary", 1, name="canary"), edge("live", 3, name="live")

    assert with_down(World(*files(1, 1)).commit(*files(2, 2)), 1).restriction(3)
    assert not with_down(World(*files(1, 1)).commit(*files(2, 1)).commit(*files(2, 3)), 1).restriction(3)


def test_a_removal_waits_for_a_silent_canary_and_a_count_does_not():
    assert with_down(World(*shop("1", config_map("a"))).commit(*shop()), 1).restriction(3)
    assert not with_down(World(*shop()).commit(*shop(count=5)), 1).restriction(3)


@pytest.mark.parametrize("down", [[1], []])
def test_an_approval_lets_its_commit_past_and_no_later_change(down):
    world = with_down(World(*shop()).commit(*shop("bad")).sync(1), *down)
    assert "actuator approve --wave 0" in world.restriction(3).reason
    assert world.commit(*shop("bad", approval("2", wave=7))).restriction(3)
    assert not world.commit(*shop("bad", approval("2"))).restriction(3)
    assert world.commit(*shop("worse-bad", approval("2"))).restriction(3)
    assert world.sync(3).commit(*shop("bad", approval("2"))).restriction(3)


def on(aisle):
    return deployment("b", "api", image="api:1"), config_map("b"), edge("b", aisle, name="api")


@pytest.mark.parametrize("is_new", [False, True])
@pytest.mark.parametrize("is_agent", [False, True])
def test_a_failover_is_not_blocked_by_the_cluster_that_it_leaves(is_new, is_agent):
    world = World(*clusters(), *on(1)).edit(1, "Deployment/api", ("status", "availableReplicas"), 0)
    answer = NoReport("down", silent=True, stale=world.answers()["wlc-1"] if is_agent else None)
    inventory = Inventory("test", "wlc-3") if is_new else world.clusters["wlc-3"][0]
    world.commit(*clusters(), *on(3))
    assert WaveGate(world.plans[-1], world.head, inventory, world).restriction({"wlc-1": answer}) is None


@pytest.mark.parametrize("down", [[1], []])
def test_a_failover_overtakes_an_image_that_is_kept_out(down):
    world = with_down(World(*shop("1", *on(1))).commit(*shop("bad", *on(1))).sync(1), *down)
    assert enforced(world) == {"web": ("shop:1", 1)}
    assert enforced(world.commit(*shop("bad", *on(3)))) == {"web": ("shop:1", 1), "api": ("api:1", 1)}


def test_replicas_that_fail_over_run_the_image_that_production_has():
    def files(image, split):
        return *clusters(), deployment("a", image=image, replicas=10), divide("a", split)

    halves = {"wlc-1": 50, "wlc-3": 50}
    world = with_down(World(*files("shop:1", halves)).commit(*files("shop:bad", halves)).sync(1), 1)
    assert enforced(world.commit(*files("shop:bad", {"wlc-3": 100}))) == {"web": ("shop:1", 10)}


def test_an_empty_cluster_gets_all_but_what_a_silent_canary_is_to_run():
    world = with_down(World(*shop("1", *on(3))), 1)
    world.clusters["wlc-3"] = Inventory("test", "wlc-3"), Live()
    assert {key.name for key in world.restriction(3).create_all_but} == {"web"}


def test_a_dropped_object_that_is_unhealthy_on_the_canary_blocks_no_later_commit():
    def files(image):
        return *clusters(), deployment("a"), deployment("b", "api", image=image), edge("b", 3, name="api")

    world = World(*files("api:1"), edge("a", 1, 3)).commit(*files("api:1")).sync(1, 3)
    world.edit(1, "Deployment/web", ("status", "availableReplicas"), 0)
    assert not world.commit(*files("api:2")).sync(1).restriction(3)

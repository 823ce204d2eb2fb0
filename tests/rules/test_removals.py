"""Which removals count as intended, and how many may go without an approval."""

from collections import Counter

import pytest

from tests.steps.world import World
from tests.support.files import config_map, config_maps, deployment, edge, everything, fleet, job

DRAINING = fleet(3, {1: {"annotations": {"actuator.dev/draining": "true"}}})


def tally(world, **approvals):
    return Counter(world.verdicts(1, **approvals).values())


@pytest.mark.parametrize(
    ("had", "left", "budget", "verdict"),
    [
        (10, 0, {}, "delete removed"),
        (11, 0, {}, "hold budget"),
        (24, 12, {}, "delete removed"),
        (24, 11, {}, "hold budget"),
        (4, 3, {"objects": 0, "percent": 0}, "hold budget"),
        (4, 3, {"objects": 1, "percent": 0}, "delete removed"),
        (4, 3, {"objects": 0, "percent": 25}, "delete removed"),
    ],
)
def test_removals_are_held_only_over_both_limits_of_the_budget(had, left, budget, verdict):
    world = World(*config_maps("a", had), everything(1))
    world.commit(*config_maps("a", left), everything(1), {"deletionBudget": budget})
    assert tally(world) == {verdict: had - left}
    assert tally(world, all_deletions=True) == {"delete removed": had - left}


@pytest.mark.parametrize(
    ("after", "verdict"),
    [
        ([*config_maps("a", 20), everything(2, 3)], "delete moved"),
        ([*config_maps("a", 20), everything(2)], "hold budget"),
        ([*config_maps("a", 20), everything(1, 2), *DRAINING], "delete removed"),
        ([everything(1, 2), *DRAINING], "hold budget"),  # these run on nowhere
    ],
)
def test_a_move_and_a_drain_go_past_the_budget(after, verdict):
    world = World(*config_maps("a", 20), everything(1, 2)).commit(*after)
    assert [write for write in world.advance(2) if write.startswith("delete")] == []
    assert tally(world.sync(3)) == {verdict: 20}


def test_a_selector_that_stops_matching_removes_nothing():
    mistyped = config_map("a"), edge("a", "prdo")
    world = World(config_map("a"), edge("a", 1)).commit(*mistyped)
    assert world.advance(1) == []
    assert world.commit(*mistyped, edge("a", 2, name="other")).advance(2) == ["apply ConfigMap/settings"]
    assert world.advance(1) == []
    assert world.verdicts(1, all_deletions=True) == {"ConfigMap/settings": "keep pending"}


def test_another_overlay_does_not_stand_in_for_the_one_that_goes():
    def by_region(region, aisle):
        return edge(None, aisle, name=region, downsync=[{"labelSelectors": [{"matchLabels": {"region": region}}]}])

    overlays = [
        (f"{region}.yaml", [config_map("a", f"map-{number}", {"region": region}) for number in range(12)])
        for region in ("eu", "us")
    ]
    world = World(*overlays, by_region("eu", 1), by_region("us", 2))
    assert tally(world.commit(*overlays, by_region("eu", 3), by_region("us", 2)).sync(2)) == {"wait moved": 12}
    assert tally(world.commit(*overlays, by_region("us", 2)).sync(2)) == {"hold dropped": 12}
    assert tally(world.commit(overlays[1], by_region("us", 2)).sync(2)) == {"hold budget": 12}


@pytest.mark.parametrize("reason", ["BackoffLimitExceeded", "DeadlineExceeded"])
def test_a_delete_hook_that_has_failed_holds_the_deletion_whatever_the_cause(reason):
    hooks = [
        job("a", name, {"helm.sh/hook": event}) for name, event in (("drain", "pre-delete"), ("sweep", "post-delete"))
    ]
    world = World(deployment("a"), *hooks, everything(1)).commit(everything(1))
    assert world.advance() == ["apply Job/drain"]
    world.edit(1, "Job/drain", ("status",), {"conditions": [{"type": "Failed", "status": "True", "reason": reason}]})
    held = {"Job/drain": "hold hook", "Deployment/web": "hold order", "Job/sweep": "hold order"}
    assert world.verdicts(1) == world.verdicts(1, all_deletions=True) == held

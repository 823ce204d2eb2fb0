"""A new share of a count is no new version of an app, and falls no sooner than the replicas' share does."""

import pytest

from actuator.model.objects import dig, put
from tests.plan.test_counts import HALVES, PAUSED, budget, rolling, scaled
from tests.steps.world import World
from tests.support.files import divide, edge, in_waves, job

MIGRATION = job("a", "migrate", {"argocd.argoproj.io/hook": "PreSync"})
APP = (rolling(maxUnavailable=4), budget(minAvailable=2), scaled(minReplicaCount=6, maxReplicaCount=20))


def live(world, number, kind, *path):
    _, found = world.clusters[f"wlc-{number}"]
    return next(dig(body, *path) for key, body in found.objects.items() if key.kind == kind)


def installed(*objects):
    world = World(*objects)
    for number in (1, 2):
        world.end("migrate", number=number).advance(number)
    return world


def test_dividing_counts_that_an_earlier_release_copied_runs_no_hook(monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("actuator.plan.render.divide_counts", lambda groups, *_: tuple(groups))
        world = installed(*APP, MIGRATION, HALVES)
    template = live(world, 1, "Deployment", "spec", "template")
    world.commit(*APP, MIGRATION, HALVES).sync(2)
    assert set(world.advance(1)) == {"apply Deployment/web", "apply PodDisruptionBudget/web", "apply ScaledObject/web"}
    assert live(world, 1, "Deployment", "spec", "template") == template


def test_a_new_split_runs_no_hook():
    world = installed(*APP, MIGRATION, HALVES).commit(*APP, MIGRATION, divide("a", {"wlc-1": 90, "wlc-2": 10}))
    assert set(world.advance(1)) == {"apply Deployment/web", "apply PodDisruptionBudget/web", "apply ScaledObject/web"}


@pytest.mark.parametrize(("percent", "share", "paused"), [(20, 4, None), (0, 1, "0")])
def test_kedas_bounds_fall_only_once_the_other_cluster_has_its_share(percent, share, paused):
    def bounds():
        paths = ("spec", "minReplicaCount"), ("spec", "maxReplicaCount"), ("metadata", "annotations", PAUSED)
        return [live(world, 1, "ScaledObject", *path) for path in paths]

    world = World(*APP, HALVES).commit(*APP, divide("a", {"wlc-1": percent, "wlc-2": 100 - percent}))
    world.advance(1)
    assert bounds() == [3, 10, None]
    world.sync(2).advance(1)
    assert bounds() == [1, share, paused]


def test_a_budget_protects_the_pods_that_a_falling_share_keeps():
    app = rolling(), budget(minAvailable=4)
    world = World(*app, divide("a", {"wlc-1": 100, "wlc-2": 0})).commit(*app, HALVES)
    world.advance(1)
    assert world.replicas(1, "Deployment/web") == 6
    assert live(world, 1, "PodDisruptionBudget", "spec") == {
        "selector": app[1]["spec"]["selector"],
        "maxUnavailable": 1,
    }


def test_a_failover_with_new_counts_is_not_blocked_by_the_canary_that_it_leaves():
    def files(split):
        workloads = put(divide("a", split), ("spec", "resourceSelectors"), {"kinds": [{"kind": "Deployment"}]})
        return *in_waves(0, 1, 1), rolling(maxUnavailable=4), budget(minAvailable=2), workloads, edge("a", 1, 2)

    world = World(*files({"wlc-1": 50, "wlc-2": 50})).commit(*files({"wlc-1": 0, "wlc-2": 100}))
    world.down = {1}
    assert world.restriction(2) is None

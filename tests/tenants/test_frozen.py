"""A tenant whose files have errors stays exactly as it runs, and the others go on."""

import asyncio
from dataclasses import replace

import pytest

from actuator.model.events import EventType
from actuator.model.inventory import Inventory
from actuator.model.step import Action
from actuator.service.stream import Branch, Stream
from actuator.snapshot import Snapshots
from actuator.source.checkout import open_checkout
from actuator.steps import Approvals, scoped, steps
from actuator.steps.recovery import recovered
from tests.steps.world import World
from tests.support.files import (
    among,
    config_map,
    database,
    decision,
    deployment,
    edge,
    fleet,
    in_waves,
    job,
    obj,
    policy,
)
from tests.tenants.teams import RBAC, approval, files, settings, write

BREACH = config_map("kube-system", "breach")
WEB, LEDGER = deployment("shop"), deployment("pay", "ledger")
ROLE = obj(f"{RBAC}/v1", "ClusterRole", "viewer", rules=[])


def state(shop=(WEB,), pay=(LEDGER,), on=(1,), platform=(), clusters=None, tenants=("shop", "pay"), **of_shop):
    """The arguments of World.commit."""
    written = settings(**of_shop)
    sources = [{"path": f"{name}.yaml"} | ({"tenant": name} if name in tenants else {}) for name in ("shop", "pay")]
    written |= {"sources": ["all.yaml", *sources], "tenants": {name: written["tenants"][name] for name in tenants}}
    of_shop_files = ("shop.yaml", [edge("shop", *on, name="shop"), *shop])
    return (
        written,
        *(clusters or fleet()),
        *platform,
        of_shop_files,
        ("pay.yaml", [edge("pay", 1, 2, name="pay"), *pay]),
    )


def test_nothing_of_it_is_written_and_the_others_apply_and_prune():
    world = World(*state([WEB, config_map("shop")], [LEDGER, config_map("pay", "old")]))
    world.commit(*state([deployment("shop", image="new"), BREACH], [deployment("pay", "ledger", image="new")]))
    assert world.advance() == ["apply Deployment/ledger", "delete ConfigMap/old"]
    assert world.verdicts(1) == {"Deployment/web": "keep frozen", "ConfigMap/settings": "keep frozen"}
    world.commit(*state([deployment("shop", image="new")], [deployment("pay", "ledger", image="new")]))
    assert world.advance() == ["apply Deployment/web", "delete ConfigMap/settings"]


def test_mending_it_runs_no_hook_again_and_skips_no_delete_hook():
    hooks = [job("shop", name, {"helm.sh/hook": name}) for name in ("pre-upgrade", "pre-delete")]
    world = World(*state([WEB, *hooks]))
    for objects in ([WEB, *hooks, BREACH], [WEB, *hooks], [BREACH], [BREACH, WEB]):
        assert world.commit(*state(objects)).advance() == []
    assert world.commit(*state([])).advance() == ["apply Job/pre-delete"]


def test_a_move_stops_where_it_is_and_goes_on_afterwards():
    world = World(*state()).commit(*state(on=[2])).sync(1).sync(2)
    world.commit(*state([WEB, BREACH], on=[2]))
    assert world.advance(2) + world.advance(1, approvals=Approvals(all_deletions=True)) == []
    assert not any(key.startswith("shop") for key in world.answers()["wlc-2"].ready)
    world.commit(*state(on=[2]))
    assert world.advance(2) + world.advance(1) == ["delete Deployment/web"]


def test_its_failure_in_an_earlier_wave_blocks_nobody_else_and_still_blocks_itself():
    waves, bad = {"clusters": in_waves(0, 1, 1), "on": [1, 2]}, deployment("shop", image="bad")
    world = World(*state(**waves)).commit(*state([bad], **waves)).sync(1)
    assert world.restriction(2)
    pay = [deployment("pay", "ledger", image="new")]
    assert not world.commit(*state([bad, BREACH], pay, **waves)).sync(1).restriction(2)
    assert world.advance(2) == ["apply Deployment/ledger"]
    assert world.commit(*state([bad], pay, **waves)).sync(1).restriction(2)


@pytest.mark.parametrize("earlier_tenants", [(), ("pay",)])
def test_the_commit_that_makes_a_team_a_tenant_prunes_nothing_of_it(earlier_tenants):
    roles = edge(None, 1, name="roles", downsync=[{"resources": ["clusterroles"]}])
    own = ROLE | {"metadata": {"name": "platform"}}
    world = World(*state([WEB, ROLE], platform=[roles, own], tenants=earlier_tenants))
    assert world.commit(*state([WEB, BREACH], platform=[roles])).advance() == ["delete ClusterRole/platform"]
    assert world.commit(*state([BREACH], platform=[roles])).advance() == []


def test_a_lost_inventory_prunes_nothing_of_it_and_later_deletes_in_its_name():
    world = World(*state([WEB, config_map("shop")], serviceAccount="shop/deployer"))
    _, live = world.clusters["wlc-1"]
    world.clusters["wlc-1"] = recovered(Inventory("test", "wlc-1"), live.objects), live
    assert "delete" not in str(world.commit(*state([BREACH], serviceAccount="shop/deployer")).advance())
    world.commit(*state(serviceAccount="shop/deployer")).sync(2).sync(1, delete=False)
    deletions = [(step.id.name, step.user) for step in steps(world.inputs(1)) if step.action is Action.DELETE]
    assert deletions == [("settings", "system:serviceaccount:shop:deployer")]


def test_a_tenants_approval_releases_only_its_own_objects():
    world = World(*state([database("shop")], [database("pay", "ledger")])).commit(*state([], []))
    assert set(world.verdicts(1).values()) == {"hold stateful"}
    approvals = [approval("wlc-1", f"apps/StatefulSet/{key}", "2", key[:3]) for key in ("shop/db", "pay/ledger")]
    world.commit(*state(approvals, []))
    assert world.advance(approvals=Approvals.in_repo(world.plans[-1].repo)) == ["delete StatefulSet/db"]


def test_its_new_unhealthy_workload_holds_no_removal_of_another_tenant():
    world = World(*state(pay=[deployment("pay", "ledger", image="books")]))
    world.commit(*state([WEB, deployment("shop", "new", image="bad")], []))
    assert "delete Deployment/ledger" in world.advance()


def test_a_pending_group_gets_no_update_on_a_cluster_that_its_tenant_has_lost():
    def decided(image, *clusters):
        own = [policy("shop", "shop"), deployment("shop", image=image)]
        return state(own, on=[2], platform=[decision(None, "wlc-1", "shop")], clusterSelector=among(*clusters))

    world = World(*decided("old", "wlc-1", "wlc-2")).commit(*decided("new", "wlc-2", "wlc-3"))
    assert [warning.field for warning in world.plans[-1].warnings] == ["spec.target"]
    assert world.advance() == []
    assert world.verdicts(1) == {"Deployment/web": "keep pending"}


def test_freezing_and_mending_are_decided_on_for_the_whole_cluster():
    world = World(*state([])).commit(*state([BREACH]))
    inventory, _ = world.clusters["wlc-1"]
    assert scoped(world.plans[0], replace(world.plans[0]), inventory, ())
    assert scoped(*world.plans, inventory, ()) is scoped(*reversed(world.plans), inventory, ()) is None


def test_edits_history_and_the_stream_follow_a_freeze(repo):
    snapshots, stream, seen = Snapshots(open_checkout(str(repo.folder))), Stream(), []
    subscription = stream.subscribe()
    changes = [
        files(),
        {"shop/web.yaml": deployment("pay")},
        {"pay/ledger.yaml": deployment("pay", "ledger", labels={"app": "ledger"}, image="new")},
        {"shop/web.yaml": deployment("shop")},
    ]
    frozen = []
    for change in changes:
        snapshot = snapshots.at(write(repo, change).commit().head)
        stream.follow(Branch(snapshot), ["wlc-1"])
        frozen.append(list(snapshot.plan.frozen_tenants))
        seen.append(snapshot)
    assert frozen == [[], ["shop"], ["shop"], []]
    assert [seen[new].concerns("wlc-3", since=seen[old]) for old, new in ((0, 1), (1, 2), (0, 3))] == [
        True,
        False,
        False,
    ]
    assert [event.type for event in asyncio.run(subscription.next())] == [EventType.FROZEN]
    events = repo.run("history", "ns/shop", "-o", "json").json["events"]
    assert [event["why"].split()[0] for event in events] == ["it", "invalid"]

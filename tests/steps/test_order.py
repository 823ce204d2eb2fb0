"""Hooks, sync waves and dependsOn, in tables over `steps()`."""

from dataclasses import replace

import pytest

from actuator.model import well_known
from actuator.model.entry import Membership
from actuator.model.errors import Failure, InvalidRepo
from actuator.model.hooks import Phase, hook_of
from actuator.model.inventory import Inventory
from actuator.model.objects import put
from actuator.steps import Approvals, Restriction, steps
from actuator.steps.record import Write, after_writes, intended
from actuator.steps.recovery import recovered
from actuator.steps.report import make_report, notices
from tests.steps.world import World
from tests.support.files import (
    among,
    claim,
    config_map,
    database,
    decision,
    deployment,
    divide,
    edge,
    everything,
    fleet,
    in_waves,
    job,
    obj,
    policy,
)

WEB, MIGRATE = "Deployment/web", "Job/migrate"
HERE = everything(1)


def helm(events, policy=None, weight=None):
    more = {"helm.sh/hook-delete-policy": policy, "helm.sh/hook-weight": weight}
    return {"helm.sh/hook": events, **{key: value for key, value in more.items() if value}}


def argo(event):
    return {"argocd.argoproj.io/hook": event}


def wave(number):
    return {"argocd.argoproj.io/sync-wave": str(number)}


def web(image="shop:1", name="web", **more):
    return deployment("a", name, image=image, **more)


def migration(annotations=None, name="migrate", **spec):
    return job("a", name, annotations or helm("pre-install,pre-upgrade"), **spec)


def installed(*objects):
    """A world in which every Job that starts has succeeded."""
    world = World(*objects)
    for _ in objects:
        for key in [key for key in world.clusters["wlc-1"][1].objects if key.kind == "Job"]:
            world.end(key.name)
        world.advance()
    return world


def sources(*items, **files):
    """Settings and files for sources, each named for its file."""
    needs = dict(items)
    listed = [{"name": name, "path": f"{name}.yaml", "dependsOn": needs.get(name, [])} for name in files]
    return [{"sources": ["all.yaml", *listed]}, *((f"{name}.yaml", objects) for name, objects in files.items())]


def is_ready(world, number=1):
    return bool(make_report(*world.clusters[f"wlc-{number}"]).ready)


@pytest.mark.parametrize(
    ("annotations", "on_install", "on_upgrade"),
    [
        (helm("pre-install"), "before", None),
        (helm("pre-upgrade"), None, "before"),
        (helm("post-install"), "after", None),
        (helm("post-install, post-upgrade"), "after", "after"),
        (argo("PreSync"), "before", "before"),
        (argo("Sync"), "along", "along"),
        (argo("PostSync"), "after", "after"),
        (argo("PreSync") | helm("post-install"), "before", "before"),
        *[(helm(event), None, None) for event in ("test", "pre-delete", "post-delete", "pre-rollback")],
        (argo("Skip"), None, None),
    ],
)
def test_a_hook_runs_when_its_annotation_says(annotations, on_install, on_upgrade):
    world = World()
    for image, when in (("shop:1", on_install), ("shop:2", on_upgrade)):
        writes = world.commit(HERE, web(image), migration(annotations)).advance()
        applied = [write.removeprefix("apply ") for write in writes if write.startswith("apply")]
        assert applied == {"before": [MIGRATE], None: [WEB]}.get(when, [WEB, MIGRATE])
        assert is_ready(world) == (when is None)
        if when:
            assert world.end("migrate").advance() == ([f"apply {WEB}"] if when == "before" else [])
            assert is_ready(world)


@pytest.mark.parametrize(("event", "waits"), [("Sync", False), ("PostSync", True)])
def test_a_post_hook_waits_until_the_workloads_are_healthy(event, waits):
    world = World(HERE, web("bad"), migration(argo(event)))
    assert world.verdicts(1) == {MIGRATE: "wait order" if waits else "wait hook"}


def test_a_hook_runs_once_for_each_change_of_its_own_source():
    def files(image, key):
        return HERE, *sources(shop=[web(image), migration()], other=[config_map("a", key=key)])

    world = installed(*files("shop:1", "one"))
    assert world.commit(*files("shop:1", "two")).advance() == ["apply ConfigMap/settings"]
    assert world.remove(1, MIGRATE).advance() == []
    assert world.commit(*files("shop:2", "two")).advance() == [f"apply {MIGRATE}"]


def test_a_failed_migration_stops_its_rollout_and_nothing_else_and_can_be_retried():
    def files(image, key):
        return HERE, *sources(shop=[web(image), migration()], other=[config_map("a", key=key)])

    world = installed(*files("shop:1", "one"))
    world.commit(*files("shop:2", "one")).advance()
    assert world.end("migrate", "Failed").verdicts(1) == {MIGRATE: "hold hook", WEB: "hold order"}
    [problem, _] = sorted(make_report(*world.clusters["wlc-1"]).unhealthy, key=lambda item: item.health)
    assert (problem.object.name, problem.health) == ("migrate", "failed")
    assert world.commit(*files("shop:2", "two")).advance() == ["apply ConfigMap/settings"]
    assert world.remove(1, MIGRATE).advance() == [f"apply {MIGRATE}"]
    assert world.end("migrate").advance() == [f"apply {WEB}"]


def test_a_hook_that_is_deleted_on_failure_runs_again_only_for_a_change():
    hook = migration(helm("pre-install", "hook-failed"))
    world = World(HERE, web(), hook)
    assert world.end("migrate", "Failed").advance() == [f"delete {MIGRATE}"]
    assert world.verdicts(1) == {MIGRATE: "hold hook", WEB: "hold order"}
    assert world.commit(HERE, web("shop:2"), hook).advance() == [f"apply {MIGRATE}"]


def test_helm_hooks_run_one_by_one_and_their_account_stays_until_the_last():
    tidy = "before-hook-creation,hook-succeeded"
    world = World()
    account = obj("v1", "ServiceAccount", "runner", "a", annotations=helm("pre-install,post-install", tidy))
    jobs = [migration(helm("pre-install", tidy, weight), name) for name, weight in (("c", "0"), ("b", "5"), ("a", "5"))]
    world.commit(HERE, web(), account, *jobs, migration(helm("post-install", tidy), "last"))
    assert world.advance() == ["apply ServiceAccount/runner", "apply Job/c"]
    assert world.end("c").advance() == ["apply Job/a"]
    assert world.end("a").advance() == ["apply Job/b"]
    assert world.end("b").advance() == [f"apply {WEB}", "apply ServiceAccount/runner", "apply Job/last"]
    deleted = ["ServiceAccount/runner", "Job/a", "Job/b", "Job/c", "Job/last"]
    assert world.end("last").advance() == [f"delete {name}" for name in deleted]
    assert world.advance() == []


def test_a_job_cannot_expire_before_its_outcome_is_known():
    world = World(HERE, web(), migration(ttlSecondsAfterFinished=0))
    [live] = [body for key, body in world.clusters["wlc-1"][1].objects.items() if key.kind == "Job"]
    assert "ttlSecondsAfterFinished" not in live["spec"]
    assert sorted(world.end("migrate").advance()) == [f"apply {WEB}", f"delete {MIGRATE}"]


def test_a_claim_that_is_a_hook_is_never_deleted_for_a_run():
    data = claim("a", annotations=helm("pre-install,pre-upgrade", "before-hook-creation,hook-succeeded"))
    world = installed(HERE, web(), data)
    assert world.commit(HERE, web("shop:2"), data).advance() == ["apply PersistentVolumeClaim/data", f"apply {WEB}"]


@pytest.mark.parametrize(("status", "writes"), [({"ready": 1}, []), ({"active": 1}, ["delete", "apply"])])
def test_a_new_commit_replaces_a_stuck_run_but_not_one_at_work(status, writes):
    world = World(HERE, web(), migration()).edit(1, MIGRATE, ("status",), status)
    assert world.commit(HERE, web("shop:2"), migration()).advance() == [f"{verb} {MIGRATE}" for verb in writes]


def test_a_post_install_hook_is_still_owed_after_the_commit_that_mends_the_install():
    hook = migration(helm("post-install"))
    world = World(HERE, web("bad"), hook)
    assert world.commit(HERE, web(), hook).advance() == [f"apply {WEB}", f"apply {MIGRATE}"]


def test_a_crash_after_a_run_was_created_does_not_start_another():
    world = installed(HERE, web(), migration(helm("pre-install,pre-upgrade", "hook-succeeded")))
    inputs = world.commit(HERE, web("shop:2"), migration()).inputs(1)
    intent = intended(inputs, steps(inputs))
    assert world.advance() == [f"apply {MIGRATE}"]
    world.clusters["wlc-1"] = intent, world.clusters["wlc-1"][1]
    assert world.advance() == []
    assert world.end("migrate").advance() == [f"apply {WEB}"]


@pytest.mark.parametrize(("image", "runs"), [("shop:1", False), ("shop:2", True)])
def test_a_lost_inventory_runs_a_hook_only_if_its_source_has_changed(image, runs):
    world = installed(HERE, web(), migration())
    live = world.clusters["wlc-1"][1]
    world.clusters["wlc-1"] = recovered(Inventory("test", "wlc-1"), live.objects), live
    assert (f"apply {MIGRATE}" in world.commit(HERE, web(image), migration()).advance()) == runs


@pytest.mark.parametrize(
    ("clusters", "more"),
    [
        (fleet(3, {1: {"annotations": {"actuator.dev/paused": "true"}}}), {}),
        ([], {"restriction": Restriction("a wave blocks it", create_all_but=frozenset())}),
    ],
)
def test_no_hook_starts_on_a_cluster_that_is_paused_or_restricted(clusters, more):
    world = installed(HERE, web(), migration())
    assert world.commit(HERE, *clusters, web("shop:2"), migration()).advance(**more) == []


def test_helm_reads_the_events_of_a_hook_in_any_case():
    assert hook_of({"helm.sh/hook": "Pre-Install, POST-UPGRADE"})[:2] == ((Phase.PRE,), (Phase.POST,))


def test_sync_waves_go_up_and_are_deleted_in_reverse():
    def files(image):
        return HERE, web(name="last", annotations=wave(2)), web(image), web(name="first", annotations=wave(-1))

    world = World()
    assert world.commit(*files("bad")).advance() == ["apply Deployment/first", f"apply {WEB}"]
    assert world.verdicts(1) == {"Deployment/last": "wait order"}
    assert world.commit(*files("shop:1")).advance() == [f"apply {WEB}", "apply Deployment/last"]
    assert world.commit().advance() == [f"delete Deployment/{name}" for name in ("last", "web", "first")]


def layered(image="shop:1", base="base:1"):
    layers = {"base": [web(base, "base")], "middle": [config_map("a")], "top": [web(image)]}
    return HERE, *sources(("top", ["middle"]), ("middle", ["base"]), **layers)


def test_dependencies_are_applied_first_and_deleted_last():
    world = World()
    names = ["Deployment/base", "ConfigMap/settings", WEB]
    assert world.commit(*layered()).advance() == [f"apply {name}" for name in names]
    assert world.commit().advance() == [f"delete {name}" for name in reversed(names)]


def test_an_unhealthy_dependency_stops_changes_but_not_repairs():
    world = installed(*layered())
    assert world.commit(*layered(base="bad")).advance() == ["apply Deployment/base"]
    assert world.remove(1, WEB).advance() == [f"apply {WEB}"]
    assert world.commit(*layered("shop:2", "bad")).verdicts(1) == {WEB: "wait order"}
    assert not is_ready(world)


def test_what_a_blocked_rollout_drops_stays_until_its_turn_or_an_approval():
    world = installed(HERE, web(), web(name="worker"), migration())
    world.commit(HERE, web("shop:2"), migration()).advance()
    assert world.verdicts(1)["Deployment/worker"] == "wait order"
    assert world.verdicts(1, all_deletions=True)["Deployment/worker"] == "delete removed"


@pytest.mark.parametrize(
    ("needs", "expected"),
    [
        ([("a", ["b"]), ("b", ["c"]), ("c", ["a"])], ["source a", "source b", "source c", "cycle"]),
        ([("a", ["a"])], ["source a -> source a"]),
        ([("a", ["cc"])], ["did you mean c?"]),
    ],
)
def test_a_cycle_or_an_unknown_name_is_an_error(needs, expected):
    with pytest.raises(InvalidRepo) as raised:
        World(HERE, *sources(*needs, **{name: [config_map("a", name)] for name in "abc"}))
    [error] = raised.value.errors
    assert error.where.file == "actuator.yaml"
    assert all(part in str(error) for part in expected)


@pytest.mark.parametrize("annotations", [helm("pre-instal"), argo("Presync"), wave("1_0"), helm("test", None, "x")])
def test_a_mistyped_event_or_sync_wave_is_refused(annotations):
    with pytest.raises(InvalidRepo) as raised:
        World(HERE, migration(annotations))
    [error] = raised.value.errors
    assert error.field.startswith("metadata.annotations")


@pytest.mark.parametrize("annotations", [helm("pre-rollback"), argo("SyncFail")])
def test_an_event_that_never_happens_is_a_warning(annotations):
    [warning] = World(HERE, migration(annotations)).plans[-1].warnings
    assert warning.field.startswith("metadata.annotations")


def test_nothing_is_created_ahead_of_a_dependency_that_is_pending():
    base, top = deployment("b", "base"), web()
    files = edge("a", 1), policy("b"), *sources(("top", ["base"]), base=[base], top=[top])
    world = World(*files)
    assert world.verdicts(1) == {WEB: "hold order"}
    world.commit(*files, decision("b/deployment/base", "wlc-1"))
    assert world.advance() == ["apply Deployment/base", f"apply {WEB}"]


def farewell(*objects):
    return *objects, migration(helm("pre-delete"), "drain"), migration(helm("post-delete"), "sweep")


def test_a_move_runs_no_delete_hook_before_the_new_copy_is_healthy():
    world = installed(HERE, *farewell(web()))
    world.commit(everything(2), *farewell(web()))
    assert world.advance() == []
    assert world.remove(1, WEB).advance() == []

    world = installed(HERE, *farewell(web()))
    world.commit(everything(2), *farewell(web())).advance(2)
    assert world.advance() == ["apply Job/drain"]
    assert world.end("drain").advance() == [f"delete {WEB}", "apply Job/sweep"]
    assert world.end("sweep").advance() == ["delete Job/drain", "delete Job/sweep"]
    assert not world.clusters["wlc-1"][0].entries


@pytest.mark.parametrize(
    ("before", "after", "writes"),
    [
        pytest.param([web(), web(name="b")], [HERE, web(name="b")], [f"delete {WEB}"], id="a workload stays"),
        pytest.param([web(annotations={"actuator.dev/prune": "false"})], [], [], id="its workload is kept"),
        pytest.param([database("a")], [], [], id="its data is held"),
        pytest.param([web(), migration(helm("pre-install"))], [], [f"delete {MIGRATE}"], id="it was never installed"),
    ],
)
def test_delete_hooks_run_only_when_all_that_they_guard_is_deleted(before, after, writes):
    world = World(HERE, *farewell(*before))
    assert world.commit(*after).advance() == writes


def test_renaming_a_source_runs_no_delete_hook():
    world = installed(HERE, *sources(old=list(farewell(web()))))
    assert world.commit(HERE, *sources(new=[web()])).advance() == []


def test_a_failed_delete_hook_holds_the_deletion_until_it_is_skipped():
    world = installed(HERE, web(), migration(helm("pre-delete"), "drain"))
    world.commit().advance()
    assert world.end("drain", "Failed").verdicts(1) == {"Job/drain": "hold hook", WEB: "hold order"}
    assert f"delete {WEB}" in world.advance(approvals=approving(world))


def test_a_delete_hook_whose_commit_is_lost_holds_the_deletion():
    world = installed(HERE, web(), migration(helm("pre-delete"), "drain")).commit()
    world.plans[0] = None
    assert world.verdicts(1) == {"Job/drain": "hold hook", WEB: "hold order"}
    assert f"delete {WEB}" in world.advance(approvals=approving(world))


def approving(world, number=1):
    held = [notice for notice in notices(steps(world.inputs(number))) if notice.held_since]
    return Approvals(frozenset((f"wlc-{number}", notice.uid, notice.held_since) for notice in held))


def test_a_failed_delete_hook_leaves_nothing_waiting_and_no_flag_skips_it():
    world = installed(HERE, *sources(("top", ["base"]), base=[web(name="base")], top=list(farewell(web()))))
    world.commit().advance()
    verdicts = world.end("drain", "Failed").verdicts(1, all_deletions=True)
    assert verdicts == {"Job/drain": "hold hook"} | dict.fromkeys((WEB, "Job/sweep", "Deployment/base"), "hold order")


def test_a_rejected_delete_hook_is_tried_again_and_can_be_skipped():
    world = installed(HERE, web(), migration(helm("pre-delete"), "drain")).commit()
    inputs = world.inputs(1)
    planned = steps(inputs)
    refused = [Write(step, error=Failure("denied")) for step in planned if step.action == "apply"]
    world.clusters["wlc-1"] = after_writes(intended(inputs, planned), inputs.live, refused)
    assert [step.id.name for step in steps(world.inputs(1)) if step.writes] == ["drain"]
    assert world.advance(approvals=approving(world)) == [f"delete {WEB}"]


def test_a_run_from_before_a_revert_does_not_pass_for_a_new_one():
    hook = migration(argo("PostSync"))
    world = installed(HERE, web(), hook)
    world.commit(HERE, web("bad"), hook).advance()
    assert world.commit(HERE, web(), hook).advance() == [f"apply {WEB}", f"delete {MIGRATE}", f"apply {MIGRATE}"]

    files = HERE, web(), migration(helm("pre-delete"), "drain")
    world = installed(*files)
    world.commit().advance()
    world.commit(*files).end("drain").advance()
    assert world.commit().advance() == ["delete Job/drain", "apply Job/drain"]


def test_a_run_is_found_again_after_the_inventory_is_lost():
    world = World(HERE, web(), migration())
    live = world.clusters["wlc-1"][1]
    world.clusters["wlc-1"] = recovered(Inventory("test", "wlc-1"), live.objects), live
    assert world.commit(HERE, web(), migration()).advance() == []
    assert world.end("migrate").advance() == [f"apply {WEB}"]


def test_a_revert_does_not_delete_a_run_that_is_at_work():
    world = installed(HERE, web())
    world.commit(HERE, web("shop:2"), migration()).advance()
    world.edit(1, MIGRATE, ("status",), {"ready": 1}).commit(HERE, web())
    assert f"delete {MIGRATE}" not in world.advance()
    assert world.end("migrate").advance() == [f"delete {MIGRATE}"]


def test_a_delete_policy_spares_a_run_that_has_not_succeeded():
    files = HERE, web(), migration(helm("pre-delete", "hook-succeeded"), "drain")
    world = installed(*files)
    world.commit().advance()
    assert world.commit(*files).advance() == []
    assert world.end("drain").advance() == ["delete Job/drain"]


def test_a_hook_does_not_replace_the_finished_job_of_another_repo():
    world = installed(HERE, web(), migration()).edit(1, MIGRATE, ("metadata", "labels", well_known.OWNER), "other")
    assert world.commit(HERE, web("shop:2"), migration()).verdicts(1) == {MIGRATE: "hold claimed", WEB: "hold order"}


def test_renaming_a_source_runs_no_upgrade_hook():
    world = installed(HERE, *sources(old=[web(), migration()]))
    assert world.commit(HERE, *sources(new=[web(), migration()])).advance() == []


def test_a_new_share_of_replicas_runs_no_hook():
    world = installed(divide("a", {"wlc-1": 50, "wlc-2": 50}), web(replicas=10), migration())
    world.commit(divide("a", {"wlc-1": 80, "wlc-2": 20}), web(replicas=10), migration())
    assert world.advance() == [f"apply {WEB}"]


def test_a_post_hook_in_an_earlier_wave_blocks_the_next_until_it_has_succeeded():
    def files(image):
        return *in_waves(0, 1, 1), everything(1, 2), web(image), migration(helm("post-upgrade"))

    world = World(*files("shop:1"))
    world.commit(*files("shop:2")).advance()
    world.end("migrate").advance()
    world.advance(2)
    world.end("migrate", number=2).advance(2)
    world.commit(*files("shop:3")).advance()
    assert world.restriction(2)
    assert world.end("migrate", "Failed").sync(1).restriction(2)
    assert not world.end("migrate").sync(1).restriction(2)


def test_a_hook_that_has_never_run_is_no_change_for_a_wave_to_block():
    files = {"waves": {"unreachable": "wait"}}, *in_waves(0, 1, 1), everything(1, 2), *farewell(web())
    world = World(*files).commit(*files)
    world.down.add(1)
    assert not world.restriction(2)


def test_the_delete_hook_of_a_group_that_was_pending_runs():
    rule = policy("a", groupBy={"labelKey": "app"})
    labels = {"app": "shop"}
    objects = [put(item, ("metadata", "labels"), labels) for item in (web(), migration(helm("pre-delete"), "drain"))]
    world = installed(rule, decision("shop", "wlc-1"), *objects)
    assert world.commit(rule, *objects).advance() == []
    assert world.plans[-1].pending
    world.commit(rule, decision("shop", "wlc-2"), *objects).advance(2)
    assert world.advance() == ["apply Job/drain"]


def finalized(**more):
    return put(obj("example.com/v1", "Widget", "db", "a", **more), ("metadata", "finalizers"), ["example.com/tidy"])


def test_a_dependent_is_not_kept_as_the_operator_of_what_it_depends_on():
    world = installed(HERE, *sources(("top", ["base"]), base=[finalized()], top=[web()]))
    assert world.commit().advance() == [f"delete {WEB}", "delete Widget/db"]


@pytest.mark.parametrize("event", ["pre-delete", "post-delete"])
def test_no_delete_hook_runs_while_its_operator_is_needed_by_another_source(event):
    world = installed(HERE, *sources(data=[finalized()], operator=[web(), migration(helm(event), "drain")]))
    world.edit(1, "Widget/db", ("metadata", "deletionTimestamp"), "2026-01-01T00:00:00Z")
    assert world.commit().advance() == []
    assert "apply Job/drain" in world.remove(1, "Widget/db").advance()


def test_a_workload_that_waits_for_its_turn_keeps_what_it_uses_from_another_ordered_source():
    settings = config_map("a", annotations=wave(1))
    world = installed(HERE, *sources(config=[settings], shop=list(farewell(web()))))
    assert world.commit().advance() == ["apply Job/drain"]
    assert "delete ConfigMap/settings" in world.end("drain").advance()


def test_dependencies_that_were_reversed_do_not_wait_for_each_other():
    world = installed(HERE, *sources(("a", ["b"]), a=[web(name="a")], b=[web(name="b")]))
    inventory, live = world.clusters["wlc-1"]
    reversed_ = Membership("source b", depends_on=("source a",))
    entries = {k: e._replace(membership=reversed_) if k.name == "b" else e for k, e in inventory.entries.items()}
    world.clusters["wlc-1"] = replace(inventory, entries=entries), live
    assert sorted(world.commit().advance()) == ["delete Deployment/a", "delete Deployment/b"]


def test_a_group_that_becomes_pending_runs_no_hook():
    role = obj("rbac.authorization.k8s.io/v1", "Role", "m", "b", annotations=helm("pre-upgrade"))
    objects = [put(item, ("metadata", "labels"), {"app": "shop"}) for item in (web(), migration(), role)]
    rule = policy("a", groupBy={"labelKey": "app"})
    rule["spec"]["namespaceSelector"] = among("a", "b")
    world = installed(rule, decision("shop", "wlc-1"), *objects)
    assert "m" in [key.name for key in world.clusters["wlc-1"][0].entries]
    assert world.commit(rule, *objects).advance() == []


def test_a_post_hook_that_waits_for_replicas_to_leave_does_not_block_their_destination():
    def files(here):
        shares = divide("a", {"wlc-1": here, "wlc-2": 100 - here})
        return *in_waves(0, 1, 1), shares, web(replicas=10), migration(helm("post-install"))

    world = World(*files(80)).end("migrate").sync(1, 2).edit(1, WEB, ("status", "availableReplicas"), 2)
    inventory, live = world.clusters["wlc-1"]
    owing = {k: e.with_hook(phases=("post-sync",)) if e.hook else e for k, e in inventory.entries.items()}
    world.clusters["wlc-1"] = replace(inventory, entries=owing), live
    world.remove(1, MIGRATE).commit(*files(20)).sync(1)
    assert not world.restriction(2)


@pytest.mark.parametrize("annotations", [None, wave(1)])
def test_an_operator_and_its_resource_do_not_wait_for_each_other(annotations):
    world = installed(HERE, *sources(operator=[web(annotations=wave(1))], data=[finalized(annotations=annotations)]))
    assert world.commit().advance() == ["delete Widget/db", f"delete {WEB}"]


def test_an_approval_skips_only_the_hook_that_it_names():
    world = installed(HERE, web(), *(migration(helm("pre-delete", "hook-failed"), name) for name in ("a", "b")))
    world.commit().advance()
    world.end("a", "Failed").advance()
    approvals = approving(world)
    assert world.advance(approvals=approvals) == ["apply Job/b"]
    assert world.end("b", "Failed").advance(approvals=approvals) == ["delete Job/b"]

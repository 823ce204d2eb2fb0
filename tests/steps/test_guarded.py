"""A hook runs for a change to what it guards, and for nothing else. What it guards waits for it."""

from dataclasses import replace

import pytest

from actuator.model import well_known
from actuator.model.errors import InvalidRepo
from actuator.model.inventory import Inventory
from actuator.model.objects import put, without
from actuator.steps import Approvals, Restriction, scoped
from actuator.steps.hooks.runs import run_of
from actuator.steps.recovery import recovered, with_earlier_apps
from tests.steps.test_order import HERE, MIGRATE, WEB, argo, helm, installed, migration, sources, wave, web
from tests.steps.world import World
from tests.support.files import (
    among,
    autoscaler,
    config_map,
    database,
    deployment,
    edge,
    everything,
    fleet,
    job,
    mounting,
    obj,
    policy,
)

BACKUP = "Job/backup"
PRE_SYNC = migration(argo("PreSync"))
BLOG = deployment("b", "blog")


def backup(namespace="a", event="PreDelete", **annotations):
    return job(namespace, "backup", argo(event) | annotations)


def db(**more):
    return database("a", annotations={well_known.PRUNE: "true"}, **more)


def with_pod(body, **fields):
    return put(body, ("spec", "template", "spec"), body["spec"]["template"]["spec"] | fields)


# Changes


@pytest.mark.parametrize(
    "edit",
    [
        [config_map("b", key="two")],
        [config_map("b"), deployment("c", "new")],
        [config_map("b"), obj("rbac.authorization.k8s.io/v1", "ClusterRole", "reader")],
        [config_map("b"), autoscaler("a")],
        [config_map("b"), backup()],
        [],
    ],
    ids=["edit", "new workload", "cluster-scoped", "autoscaler", "delete hook", "removal"],
)
def test_no_migration_runs_for_what_it_does_not_guard(edit):
    world = installed(HERE, web(), PRE_SYNC, config_map("b"))
    assert not [write for write in world.commit(HERE, web(), PRE_SYNC, *edit).advance() if "Job" in write]
    assert world.verdicts(1) == {}


def test_a_failed_migration_holds_its_own_namespace_only():
    world = installed(HERE, web(), PRE_SYNC, config_map("b"), config_map("b", "old"))
    world.commit(HERE, web("shop:2"), PRE_SYNC, config_map("b"), config_map("b", "old")).advance()
    world.end("migrate", "Failed").commit(HERE, web("shop:2"), PRE_SYNC, config_map("b", key="two"))
    assert world.advance() == ["apply ConfigMap/settings", "delete ConfigMap/old"]
    assert world.verdicts(1) == {MIGRATE: "hold hook", WEB: "hold order"}


def test_a_post_hook_does_not_wait_for_another_namespace():
    world = World(HERE, web(), migration(argo("PostSync")), deployment("b", "blog", image="bad"))
    assert world.verdicts(1) == {MIGRATE: "wait hook"}


@pytest.mark.parametrize(
    "hook",
    [
        job("ops", "migrate", argo("PreSync")),
        migration(argo("PreSync") | {well_known.GUARDS: "a, b"}),
        migration(argo("PreSync") | {well_known.GUARDS: "*"}),
    ],
    ids=["beside no workload", "named", "whole source"],
)
def test_a_hook_may_guard_other_namespaces(hook):
    world = installed(HERE, web(), BLOG, hook)
    assert world.commit(HERE, web(), deployment("b", "blog", image="blog:2"), hook).advance()[-1] == f"apply {MIGRATE}"
    assert world.end("migrate").advance() == ["apply Deployment/blog"]


def test_a_new_namespace_of_an_installed_source_runs_its_install_hooks():
    hooks = migration(helm("pre-install")), migration(helm("pre-upgrade"), "backup")
    assert installed(HERE, BLOG).commit(HERE, BLOG, web(), *hooks).advance() == [f"apply {MIGRATE}"]


def test_a_migration_in_a_source_of_its_own_goes_before_the_workloads_beside_it():
    def files(image):
        return HERE, *sources(hooks=[PRE_SYNC], shop=[web(image), config_map("a"), db()])

    world = World()
    assert sorted(world.commit(*files("shop:1")).advance()) == [
        "apply ConfigMap/settings",
        f"apply {MIGRATE}",
        "apply StatefulSet/db",
    ]
    assert world.end("migrate").advance() == [f"apply {WEB}"]
    world.commit(*files("shop:2"))
    scope, _ = scoped(*world.plans[-2:], world.clusters["wlc-1"][0], ())
    assert "migrate" in {key.name for key in scope.origins}
    assert world.advance(restriction=Restriction("a cluster wave blocks it", frozenset())) == []
    assert world.advance() == [f"delete {MIGRATE}", f"apply {MIGRATE}"]


def test_depends_on_says_which_of_two_sources_goes_first():
    files = sources(("hooks", ["base"]), ("shop", ["hooks"]), base=[web(name="base")], hooks=[PRE_SYNC], shop=[web()])
    world = World()
    assert world.commit(HERE, *files).advance() == ["apply Deployment/base", f"apply {MIGRATE}"]
    assert world.end("migrate").advance() == [f"apply {WEB}"]


def test_what_a_migration_cannot_start_without_is_created_first():
    def files(version):
        uses = mounting(f"settings-{version}")
        return HERE, web(**uses), with_pod(PRE_SYNC, **uses), config_map("a", f"settings-{version}")

    writes = installed(*files(1)).commit(*files(2)).advance()
    assert sorted(writes) == ["apply ConfigMap/settings-2", f"apply {MIGRATE}", f"delete {MIGRATE}"]


# Pending groups


def divided(image, other, draining=False):
    """A Deployment whose Decision divides it. Draining one of its two clusters makes it pending."""
    targets = [{"name": "wlc-1", "weight": 50}, {"name": "wlc-2", "weight": 50}]
    chosen = {"policy": {"kind": "SchedulePolicy", "name": "policy"}, "group": "shop", "targets": targets}
    return (
        *fleet(3, {2: {"annotations": {well_known.DRAINING: "true"}}} if draining else {}),
        policy("a", groupBy={"labelKey": "app"}, clusterSelector=among("wlc-1", "wlc-2", "wlc-3")),
        obj("actuator.dev/v1alpha1", "Decision", "shop", spec=chosen),
        *(put(item, ("metadata", "labels"), {"app": "shop"}) for item in (web(image, replicas=4), other)),
    )


@pytest.mark.parametrize("event", ["PreSync", "PostSync"])
@pytest.mark.parametrize("more", [{}, {"argocd.argoproj.io/hook-delete-policy": "HookSucceeded"}])
@pytest.mark.parametrize("image", ["shop:1", "shop:2"])
def test_no_hook_runs_while_its_divided_workload_is_pending(event, more, image):
    hook = migration(argo(event) | more)
    world = installed(*divided("shop:1", hook))
    assert world.commit(*divided(image, hook, draining=True)).advance() == []
    assert world.plans[-1].pending
    assert (f"apply {MIGRATE}" in world.commit(*divided(image, hook)).advance()) == (image == "shop:2")


def test_no_later_sync_wave_passes_a_divided_workload_that_is_pending():
    def files(image, **more):
        return divided(image, config_map("a", annotations=wave(1), key=image), **more)

    world = World(*files("shop:1"))
    assert world.commit(*files("shop:2", draining=True)).advance() == []
    assert world.commit(*files("shop:2")).advance() == [f"apply {WEB}", "apply ConfigMap/settings"]


@pytest.mark.parametrize("slip", ["unread", "unplaced"])
def test_an_object_that_drops_out_and_comes_back_is_no_change(slip):
    def files(is_mistyped):
        settings = {"sources": ["all.yaml", {"name": "shop", "path": "shop.yaml"}]}
        if not (is_mistyped and slip == "unread"):
            settings["sources"].append({"name": "shop", "path": "worker.yaml"})
        names = ["web", "migrate", "wroker" if is_mistyped and slip == "unplaced" else "worker"]
        placement = edge(None, 1, downsync=[{"objectNames": names}])
        return settings, placement, ("shop.yaml", [web(), PRE_SYNC]), ("worker.yaml", [web(name="worker")])

    world = installed(*files(False))
    assert world.commit(*files(True)).verdicts(1) == {"Deployment/worker": "hold dropped"}
    assert world.commit(*files(False)).advance() == []


# Adoption


def run_by_helm(*objects):
    """A world in which Helm, and not actuator, has applied these."""
    world = World(HERE, *objects)
    live, marks = world.clusters["wlc-1"][1], ("metadata", "annotations", "meta.helm.sh/release-name")
    theirs = {
        key: put(
            put(without(body, "metadata", "labels", well_known.OWNER), marks, "shop"), ("metadata", "managedFields"), []
        )
        for key, body in live.objects.items()
    }
    world.clusters["wlc-1"] = Inventory("test", "wlc-1"), replace(live, objects=theirs)
    return world


def of_chart(version, image="shop:1"):
    return web(image, labels={"helm.sh/chart": f"shop-{version}"})


@pytest.mark.parametrize(
    ("running", "in_git", "runs"),
    [
        (web(), web("shop:2"), True),
        (of_chart("1.0.0"), of_chart("1.1.0"), True),
        (web(), web(), False),
        (of_chart("1.0.0_5f2b8c1"), of_chart("1.0.0"), False),
        (web(initContainers=[{"name": "injected", "image": "proxy:1"}]), web(), False),
    ],
)
def test_adopting_another_version_runs_its_upgrade_hook_first(running, in_git, runs):
    hooks = migration(helm("pre-upgrade")), migration(helm("pre-install"), "seed")
    world, adopt = run_by_helm(running).commit(HERE, in_git, *hooks), Approvals(adopt=True)
    assert world.advance() == []
    assert world.advance(approvals=adopt) == [f"apply {MIGRATE if runs else WEB}"]
    if runs:
        assert world.end("migrate").advance(approvals=adopt) == [f"apply {WEB}"]


# Revisions that version 0.2 stored


def as_stored_by_version_0_2(world):
    inventory, live = world.clusters["wlc-1"]
    [hook] = [entry for entry in inventory.entries.values() if entry.hook]
    run = run_of(live.objects[hook.id]).replace(hook.hook.revision, "0123456789abcdef")
    entries = {**inventory.entries, hook.id: hook.with_hook(revision="0123456789abcdef", namespaces=())}
    world.clusters["wlc-1"] = replace(inventory, entries=entries), live
    return world.edit(1, MIGRATE, ("metadata", "annotations", well_known.HOOK_RUN), run)


@pytest.mark.parametrize("is_force_pushed", [False, True])
@pytest.mark.parametrize(("image", "runs"), [("shop:1", False), ("shop:2", True)])
def test_an_upgrade_of_actuator_runs_a_hook_only_for_a_change(image, runs, is_force_pushed):
    world = as_stored_by_version_0_2(installed(HERE, web(), PRE_SYNC, config_map("b")))
    world.commit(HERE, web(image), PRE_SYNC, config_map("b", key="two"))
    if is_force_pushed:
        world.plans[0] = None
    assert (f"apply {MIGRATE}" in world.advance()) == runs


def test_a_run_goes_on_through_an_upgrade_of_actuator():
    world = as_stored_by_version_0_2(World(HERE, web(), PRE_SYNC))
    assert world.advance() == []
    assert world.commit(HERE, web(), PRE_SYNC, config_map("b")).advance() == ["apply ConfigMap/settings"]
    assert world.end("migrate").advance() == [f"apply {WEB}"]


def test_a_hook_that_an_upgrade_of_actuator_brings_to_a_cluster_waits_for_a_change():
    world = installed(HERE, web(), PRE_SYNC).remove(1, MIGRATE)
    inventory, live = world.clusters["wlc-1"]
    world.clusters["wlc-1"] = inventory.updated({key: None for key, e in inventory.entries.items() if e.hook}), live
    assert world.commit(HERE, web(), PRE_SYNC, config_map("b")).advance() == ["apply ConfigMap/settings"]
    assert world.commit(HERE, web("shop:2"), PRE_SYNC, config_map("b")).advance() == [f"apply {MIGRATE}"]


# Delete hooks


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (sources(hooks=[backup()], db=[db()]), []),
        (sources(("hooks", ["db"]), hooks=[backup()], db=[db()]), []),
        (sources(hooks=[backup(**{well_known.GUARDS: "a"})], db=[db()], shop=[web()]), sources(shop=[web()])),
        (sources(hooks=[backup("ops", **{well_known.GUARDS: "a"})], db=[db()]), []),
        ([db(), backup(), BLOG], [BLOG]),
        ([db(), backup(), config_map("a")], [config_map("a")]),
        ([db(), backup(), BLOG], [backup(), BLOG]),
    ],
    ids=["own source", "dependent", "beside another", "named", "one namespace", "a ConfigMap stays", "the hook stays"],
)
def test_a_backup_runs_once_before_its_database_goes(before, after):
    world = installed(HERE, *before)
    assert world.commit(HERE, *after).advance() == [f"apply {BACKUP}"]
    assert [write for write in world.end("backup").advance() if write != f"delete {BACKUP}"] == [
        "delete StatefulSet/db"
    ]
    assert world.advance() == []
    assert world.verdicts(1) == {}


def test_a_delete_hook_that_stays_runs_when_what_it_guards_has_moved():
    def files(number):
        hooks, apps = ({"downsync": [{"resources": [name], "apiGroup": group}]} for group, name in kinds)
        return edge(None, 1, name="hooks", **hooks), edge(None, number, **apps), web(), backup()

    kinds = ("batch", "jobs"), ("apps", "deployments")
    world = installed(*files(1))
    assert world.commit(*files(2)).advance() == []
    world.advance(2)
    assert world.advance() == [f"apply {BACKUP}"]
    assert world.end("backup").advance() == [f"delete {WEB}"]


@pytest.mark.parametrize("was_reverted", [False, True])
def test_a_rebuilt_inventory_goes_on_with_a_backup_unless_that_is_outdated(was_reverted):
    world = installed(HERE, web(), backup())
    assert world.commit().advance() == [f"apply {BACKUP}"]
    if was_reverted:
        world.commit(HERE, web(), backup()).advance()
    live = world.commit().end("backup").clusters["wlc-1"][1]
    rebuilt = recovered(Inventory("test", "wlc-1"), live.objects)
    world.clusters["wlc-1"] = with_earlier_apps(rebuilt, world.plans[-1], world.head, world), live
    writes = world.advance()
    assert (f"apply {BACKUP}" in writes, f"delete {WEB}" in writes) == (was_reverted, not was_reverted)


def test_removing_only_the_hook_does_not_run_it():
    world = installed(HERE, *sources(hooks=[backup()], db=[db()]))
    assert world.commit(HERE, *sources(db=[db()])).advance() == []


@pytest.mark.parametrize("hook", [backup("ops"), migration(argo("PreSync") | {well_known.GUARDS: "A"})])
def test_a_hook_that_would_guard_nothing_is_refused(hook):
    with pytest.raises(InvalidRepo) as raised:
        World(HERE, *sources(hooks=[hook], db=[db()]))
    [error] = raised.value.errors
    assert (error.where.file, well_known.GUARDS in error.remedy) == ("hooks.yaml", True)


def test_a_delete_hook_runs_on_a_cluster_that_has_recorded_no_commit():
    world = World(everything(2), config_map("b")).commit(HERE, web(), backup())
    world.clusters["wlc-1"] = Inventory("test", "wlc-1"), world.clusters["wlc-1"][1]
    world.advance(restriction=Restriction("a cluster wave blocks it", create_all_but=frozenset()))
    assert world.clusters["wlc-1"][0].commit == ""
    assert world.commit().advance() == [f"apply {BACKUP}"]

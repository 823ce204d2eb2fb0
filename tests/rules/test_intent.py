"""An object goes only if an edit removed it or sent it elsewhere."""

import json

import pytest

from actuator.model.errors import InvalidRepo
from actuator.model.inventory import Inventory
from actuator.steps import steps
from actuator.steps.recovery import recovered
from tests.steps.world import World
from tests.support.files import (
    among,
    config_map,
    decision,
    deployment,
    divide,
    edge,
    everything,
    fleet,
    job,
    location,
    obj,
    policy,
)

pytestmark = pytest.mark.usefixtures("kubectl")

HELD, GOES, PENDING = "hold dropped", "delete removed", "keep pending"
SHOP, API = deployment("shop"), deployment("shop", "api", image="api:1")
PRE_SYNC = {"argocd.argoproj.io/hook": "PreSync"}


def labelled(team):
    return obj("v1", "Namespace", "shop", labels={"team": team})


def for_team(team="shop"):
    return edge(None, 1, downsync=[{"namespaceSelectors": [{"matchLabels": {"team": team}}]}])


def settings(*sources, **more):
    return {"sources": ["all.yaml", *sources], **more}


def kustomization(folder, **fields):
    return f"{folder}/kustomization.yaml", json.dumps(fields)


def step_of(world, name, number=1):
    return next(step for step in steps(world.inputs(number)) if step.id.name == name)


def approval(step, number=1):
    deletion = {"target": f"wlc-{number}", "uid": step.entry.uid, "heldSince": step.approval_commit}
    return obj("actuator.dev/v1alpha1", "Approval", "yes", spec={"deletions": [deletion]})


def lose_inventory(world, number=1):
    inventory, live = world.clusters[f"wlc-{number}"]
    world.clusters[inventory.cluster] = recovered(Inventory(inventory.owner, inventory.cluster), live.objects), live


# Selectors


@pytest.mark.parametrize(
    "after",
    [
        pytest.param([labelled("Shop"), for_team(), SHOP], id="a Namespace's label"),
        pytest.param([labelled("shop"), for_team("shpo"), SHOP], id="a selector"),
        pytest.param([labelled("shop"), SHOP], id="no placement"),
        pytest.param([labelled("shop"), for_team(), deployment("shpo")], id="its namespace"),
        pytest.param([labelled("shop"), for_team(), deployment("shpo", "store")], id="a rename that is not placed"),
    ],
)
@pytest.mark.parametrize("history", ["known", "force-pushed"])
def test_what_drops_out_of_every_selector_stays(after, history):
    world = World(labelled("shop"), for_team(), SHOP).commit(*after)
    if history == "force-pushed":
        world.plans[0] = None
    assert world.verdicts(1)["Deployment/web"] == HELD


def test_a_hold_says_why_and_ends_with_the_manifest_or_an_approval():
    slip = [labelled("Shop"), for_team(), SHOP, API]
    world = World(labelled("shop"), for_team(), SHOP, API).commit(*slip).sync(1)
    held = step_of(world, "api")
    assert held.detail.startswith("nothing places it (all.yaml:")
    assert held.detail.endswith("place it, or to delete it, remove that manifest or run actuator approve")
    assert world.commit(*slip, config_map("other")).advance() == []
    assert world.commit(*slip, approval(held)).advance() == ["delete Deployment/api"]
    assert world.commit(labelled("Shop"), for_team()).advance() == ["delete Deployment/web"]


def test_mending_a_slip_writes_nothing_and_runs_no_hook():
    tidied = PRE_SYNC | {"argocd.argoproj.io/hook-delete-policy": "HookSucceeded"}
    goodbye = job("shop", "goodbye", {"argocd.argoproj.io/hook": "PreDelete"})
    objects = [SHOP, job("shop", "migrate", tidied), goodbye, job("shop", ttlSecondsAfterFinished=1)]
    world = World(labelled("shop"), for_team(), *objects).end("migrate")
    assert "apply Deployment/web" in world.advance()
    world.remove(1, "Job/once")
    assert world.commit(labelled("Shop"), for_team(), *objects).advance() == []
    assert world.commit(labelled("shop"), for_team(), *objects).advance() == []


def test_a_dropped_object_stays_after_a_lost_inventory():
    world = World(labelled("shop"), for_team(), SHOP, API).commit(labelled("Shop"), for_team(), SHOP)
    lose_inventory(world)
    assert world.verdicts(1).items() >= {"Deployment/web": HELD, "Deployment/api": GOES}.items()


def overlays(*envs, prod="prod"):
    names = {"prod": prod, "dev": "dev", "spare": "spare"}
    built = [
        kustomization(f"envs/{env}", resources=["../../base"], labels=[{"pairs": {"env": names[env]}}]) for env in envs
    ]
    base = [kustomization("base", resources=["web.yaml"]), ("base/web.yaml", [SHOP])]
    return [settings("envs"), *built, *base]


def for_env(env, aisle):
    return edge(None, aisle, name=env, downsync=[{"labelSelectors": [{"matchLabels": {"env": env}}]}])


def test_one_overlay_stays_although_another_has_the_same_object_elsewhere():
    placements = [for_env("prod", 1), for_env("dev", 2)]
    world = World(*overlays("prod", "dev", "spare"), *placements)
    assert world.commit(*overlays("prod", "dev", "spare", prod="Prod"), *placements).sync(2).verdicts(1) == {
        "Deployment/web": HELD
    }
    # An overlay that was never placed holds nothing back.
    assert world.commit(*overlays("dev", "spare"), *placements).sync(2).verdicts(1) == {"Deployment/web": GOES}


def regions(asked=("east", "west"), first="east", site="1"):
    locations = [
        location("one", {"region": first} if first else {}, {"id": site}),
        location("two", {"region": "west"}, {"id": "2"}),
    ]
    placement = edge("shop")
    placement["spec"]["locationSelectors"] = [{"matchLabels": {"region": name}} for name in asked]
    return *(item for item in fleet() if item["kind"] == "SyncTarget"), *locations, placement, SHOP


@pytest.mark.parametrize(
    ("after", "verdict"),
    [
        pytest.param(regions(asked=("eats", "west")), HELD, id="a typo in one selector"),
        pytest.param(regions(first="East"), HELD, id="a label's case"),
        pytest.param(regions(first="easr"), HELD, id="a label's letter"),
        pytest.param(regions(site="l"), HELD, id="a typo in a Location's selector"),
        pytest.param(regions(asked=("west",)), GOES, id="a selector is removed"),
        pytest.param(regions(first=None), GOES, id="a label is removed"),
        pytest.param(regions(first="retired"), GOES, id="another label"),
    ],
)
def test_one_of_several_clusters_leaves_a_placement(after, verdict):
    assert World(*regions()).commit(*after).sync(2).verdicts(1) == {"Deployment/web": verdict}


@pytest.mark.parametrize("typo", ["EU", "ue", "eo"])
def test_a_typo_in_a_short_label_takes_nothing_off_its_cluster(typo):
    def repo(first):
        labels = {n: {"labels": {"id": str(n), "region": name}} for n, name in {1: first, 2: "eu"}.items()}
        return *fleet(changes=labels), location("eu", {"aisle": "eu"}, {"region": "eu"}), edge("shop", "eu"), SHOP

    assert World(*repo("eu")).commit(*repo(typo)).sync(2).verdicts(1) == {"Deployment/web": HELD}


def test_a_typo_in_one_of_two_placements_holds_its_copy_until_that_placement_goes():
    rest = SHOP, edge("shop", 2, name="staging")
    world = World(*rest, edge("shop", 1)).commit(*rest, edge("shpo", 1)).sync(2)
    assert world.verdicts(1) == {"Deployment/web": HELD}
    assert world.commit(*rest).sync(2).verdicts(1) == {"Deployment/web": GOES}


def test_a_typo_that_leaves_a_workload_to_another_placement_is_no_move_and_a_new_label_is():
    def repo(namespace):
        return SHOP, policy(namespace, clusterSelector=among("wlc-1")), everything(2)

    assert World(*repo("shop")).commit(*repo("shpo")).sync(2).verdicts(1) == {"Deployment/web": HELD}
    placements = for_env("dev", 1), for_env("prod", 2)
    world = World(deployment("shop", labels={"env": "dev"}), *placements)
    world.commit(deployment("shop", labels={"env": "prod"}), *placements)
    assert world.sync(2).verdicts(1) == {"Deployment/web": "delete moved"}


def test_an_overlay_stays_held_when_another_gains_a_cluster():
    world = World(*overlays("prod", "dev"), for_env("prod", 1), for_env("dev", 2))
    wider = edge(None, 2, 3, name="dev", downsync=[{"labelSelectors": [{"matchLabels": {"env": "dev"}}]}])
    world.commit(*overlays("prod", "dev", prod="Prod"), for_env("prod", 1), wider)
    assert world.sync(2, 3).verdicts(1) == {"Deployment/web": HELD}


def with_hook(team, hook, sources=("app.yaml", "hooks.yaml")):
    return settings(*sources), labelled(team), for_team(), ("app.yaml", [SHOP]), ("hooks.yaml", [hook])


@pytest.mark.parametrize("slip", [{"team": "Shop"}, {"team": "shop", "sources": ["app.yaml"]}], ids=["label", "source"])
def test_a_migration_in_a_source_of_its_own_is_not_forgotten(slip):
    hook = job("shop", "migrate", PRE_SYNC)
    world = World(*with_hook("shop", hook)).end("migrate")
    world.advance()
    assert world.commit(*with_hook(hook=hook, **slip)).advance() == []
    assert HELD in world.verdicts(1).values()
    assert world.commit(*with_hook("shop", hook)).advance() == []


def test_a_backup_in_a_source_of_its_own_runs_before_an_approved_deletion():
    hook = job("shop", "backup", {"argocd.argoproj.io/hook": "PreDelete"})
    world = World(*with_hook("shop", hook)).commit(*with_hook("Shop", hook)).sync(1)
    assert world.commit(*with_hook("Shop", hook), approval(step_of(world, "web"))).advance() == ["apply Job/backup"]
    assert world.end("backup").advance() == ["delete Deployment/web", "delete Job/backup"]


def test_an_expired_job_whose_file_was_misnamed_does_not_run_again():
    def repo(name):
        return settings("apps"), *APPS, (name, [job("shop", "seed", ttlSecondsAfterFinished=1)])

    world = World(*repo("apps/seed.yaml")).end("seed").sync(1).remove(1, "Job/seed").sync(1)
    assert world.commit(*repo("apps/seed.ymal")).verdicts(1) == {"Job/seed": HELD}
    assert world.commit(*repo("apps/seed.yaml")).advance() == []


def test_a_delete_hook_that_could_be_for_either_of_two_sources_is_refused():
    files = {
        "web.yaml": [SHOP],
        "api.yaml": [API],
        "hooks.yaml": [job("shop", "backup", {"argocd.argoproj.io/hook": "PreDelete"})],
    }
    with pytest.raises(InvalidRepo, match="move it into the source that it is for"):
        World(settings(*files), everything(1), *files.items())


@pytest.mark.parametrize("way", ["drained", "narrowed"])
def test_an_image_that_failed_on_a_canary_stays_out_once_the_canary_gives_it_up(way):
    def clusters(**more):
        return fleet(changes={1: {"annotations": {"actuator.dev/wave": "-1", **more}}})

    bad = deployment("shop", image="web:bad")
    world = World(*clusters(), SHOP, edge("shop", 1, 2)).commit(*clusters(), bad, edge("shop", 1, 2)).sync(1)
    if way == "drained":
        world.commit(*clusters(**{"actuator.dev/draining": "true"}), bad, edge("shop", 1, 2))
    else:
        world.commit(*clusters(), bad, edge("shop", 2))
    assert "no longer runs it" in world.sync(1).restriction(2).reason


# The files that are read

APPS = [everything(1), ("apps/web.yaml", [SHOP]), ("apps/api.yaml", [API])]
BOTH = kustomization("apps", resources=["web.yaml", "api.yaml"], namePrefix="eu-")


@pytest.mark.parametrize(
    "after",
    [
        pytest.param([settings(), *APPS], id="a source is dropped"),
        pytest.param([settings("apps/api.yaml"), *APPS], id="a source is narrowed"),
        pytest.param([settings("apps"), *APPS[::2], ("apps/web.ymal", [SHOP])], id="a suffix"),
        pytest.param([settings("apps"), *APPS[::2], ("aps/shop.yaml", [SHOP])], id="a folder"),
        pytest.param([settings("apps"), *APPS[::2], ("aps/new.yaml", [deployment("shop", "new")])], id="and renamed"),
        pytest.param([settings("apps"), *APPS[::2], ("apps/.old/web.yaml", [SHOP])], id="a dot-folder"),
        pytest.param([settings("apps"), *APPS, kustomization("apps", resources=["api.yaml"])], id="a kustomization"),
    ],
)
@pytest.mark.parametrize("history", ["known", "force-pushed"])
def test_what_is_no_longer_read_stays(after, history):
    world = World(settings("apps"), *APPS).commit(*after)
    if history == "force-pushed":
        world.plans[0] = None
    assert world.verdicts(1)["Deployment/web"] == HELD
    assert " is in git (ap" in step_of(world, "web").detail


def test_the_platforms_objects_stay_when_a_tenant_may_read_their_folder():
    def repo(*reads):
        tenants = {"pay": {"namespaces": ["pay"], "reads": list(reads)}}
        sources = settings("platform", {"path": "pay", "tenant": "pay"}, tenants=tenants)
        return sources, everything(1), ("platform/common/web.yaml", [SHOP]), ("pay/map.yaml", [config_map("pay")])

    assert World(*repo()).commit(*repo("platform/common")).verdicts(1) == {"Deployment/web": HELD}


def test_one_of_two_sources_of_a_folder_is_dropped():
    def repo(*namespaces):
        sources = settings(*({"path": "apps", "namespace": name} for name in namespaces))
        return sources, everything(1), ("apps/web.yaml", [deployment(None)])

    assert World(*repo("shop", "store")).commit(*repo("shop")).verdicts(1) == {"Deployment/web": HELD}


@pytest.mark.parametrize(
    ("after", "verdict"),
    [
        pytest.param([*APPS, kustomization("apps", resources=["api.yaml"], namePrefix="eu-")], HELD, id="unlisted"),
        pytest.param([*APPS[::2], kustomization("apps", resources=["api.yaml"], namePrefix="eu-")], GOES, id="deleted"),
        pytest.param([*APPS[::2], BOTH, ("apps/web.yaml", "")], GOES, id="its file is emptied"),
        pytest.param([*APPS, kustomization("apps", resources=["web.yaml", "api.yaml"])], GOES, id="renamed"),
    ],
)
def test_an_object_that_leaves_a_kustomization(after, verdict):
    example = "docs/web.yaml", [SHOP]  # which was never read, and so holds nothing back
    world = World(settings("apps"), *APPS, BOTH, example).commit(settings("apps"), *after, example)
    assert world.verdicts(1)["Deployment/eu-web"] == verdict


def test_a_shared_base_stays_unless_a_patch_deletes_it():
    def repo(**prod):
        dev = kustomization("envs/dev", resources=["../../base"], namespace="dev")
        own = kustomization("envs/prod", namespace="prod", **prod), ("envs/prod/map.yaml", [config_map("prod")])
        return settings("envs"), edge("prod", 1), edge("dev", 2, name="dev"), dev, *own, *overlays()[1:]

    both = ["map.yaml", "../../base"]
    world = World(*repo(resources=both))
    assert world.commit(*repo(resources=["map.yaml"])).verdicts(1) == {"Deployment/web": HELD}
    patch = json.dumps({**obj("apps/v1", "Deployment", "web", "shop"), "$patch": "delete"})
    assert world.commit(*repo(resources=both, patches=[{"patch": patch}])).verdicts(1) == {"Deployment/web": GOES}


def test_generated_configuration_goes_with_a_component_that_added_to_it():
    def repo(*components):
        merge = {"name": "map", "behavior": "merge", "literals": ["debug=1"]}
        part = {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component", "configMapGenerator": [merge]}
        own = kustomization("apps", components=components, configMapGenerator=[{"name": "map", "literals": ["a=1"]}])
        return settings("apps"), everything(1), own, kustomization("debug", **part)

    assert list(World(*repo("../debug")).commit(*repo()).verdicts(1).values()) == [GOES]


def test_generated_configuration_goes_with_an_edit_and_stays_when_its_folder_is_not_read():
    def generating(value):
        return everything(1), kustomization("apps", configMapGenerator=[{"name": "map", "literals": [f"a={value}"]}])

    world = World(settings("apps"), *generating(1)).commit(settings("apps"), *generating(2))
    assert [write.split()[0] for write in world.advance()] == ["apply", "delete"]
    assert list(world.commit(settings(), *generating(2)).verdicts(1).values()) == [HELD]


# What is pending


def test_a_pending_group_keeps_its_app_in_its_namespace_and_no_further():
    others = deployment("tools", "cron"), edge("tools", 1, name="tools")
    world = World(SHOP, API, edge("shop", 1), *others).commit(SHOP, edge("shop", "one"), others[1])
    verdicts = world.verdicts(1, all_deletions=True)
    assert (verdicts["Deployment/api"], verdicts["Deployment/cron"]) == (PENDING, GOES)


def test_a_group_moves_beside_a_pending_one():
    def repo(*decisions):
        return SHOP, API, policy("shop", clusterSelector=among("wlc-1", "wlc-2")), *decisions

    world = World(*repo(decision("shop/deployment/web", "wlc-1"), decision("shop/deployment/api", "wlc-1")))
    assert world.commit(*repo(decision("shop/deployment/api", "wlc-2"))).sync(2).advance() == ["delete Deployment/api"]


@pytest.mark.parametrize("shop", [[edge("shop", 1)], []], ids=["pending", "dropped"])
def test_a_dependency_stays_under_an_app_that_stays(shop):
    def repo(*placements, changes=None):
        sources = settings({"name": "infra", "path": "infra.yaml"}, {"path": "shop.yaml", "dependsOn": ["infra"]})
        files = ("infra.yaml", [deployment("infra", "base")]), ("shop.yaml", [SHOP])
        return sources, *files, *fleet(changes=changes), edge("infra", 1, 2, name="infra"), *placements

    drained = {1: {"annotations": {"actuator.dev/draining": "true"}}}
    world = World(*repo(edge("shop", 1))).sync(1).commit(*repo(*shop, changes=drained)).sync(2)
    assert world.advance() == []
    assert "depends on source infra" in step_of(world, "base").detail
    world.commit(*repo(edge("shop", 2), changes=drained)).sync(2, 2)
    assert world.advance() == ["delete Deployment/web", "delete Deployment/base"]


# Pins


@pytest.mark.parametrize(("pinned", "writes"), [(True, []), (False, ["apply Deployment/web"])])
def test_a_pinned_group_does_not_move_to_the_only_candidate_that_is_left(pinned, writes):
    def repo(region):
        regions = {1: region, 2: "eu"}
        clusters = fleet(changes={n: {"labels": {"id": str(n), "region": name}} for n, name in regions.items()})
        chosen = decision("shop/deployment/web", "wlc-1", pinned=pinned)
        return *clusters, SHOP, policy("shop", clusterSelector={"matchLabels": {"region": "eu"}}), chosen

    world = World(*repo("eu")).commit(*repo("EU"))
    assert world.advance(2) == writes
    assert world.verdicts(1) == {"Deployment/web": PENDING if pinned else "delete moved"}


def test_an_emptied_target_leaves_its_group_pending():
    placed = SHOP, policy("shop", clusterSelector=among("wlc-1", "wlc-2"))
    world = World(*placed, decision("shop/deployment/web", "wlc-1"))
    assert world.commit(*placed, decision("shop/deployment/web", "")).verdicts(1) == {"Deployment/web": PENDING}


def test_pinned_weights_stay_when_their_policy_loses_a_cluster():
    chosen = decision("shop", None, pinned=True, targets=[{"name": f"wlc-{n}", "weight": 1} for n in (1, 2)])
    web = deployment("shop", replicas=4)
    world = World(web, divide("shop", {"wlc-1": 50, "wlc-2": 50}), chosen)
    world.commit(web, divide("shop", {"wlc-2": 50, "wlc-3": 50}), chosen)
    assert [world.advance(number) for number in (3, 2, 1)] == [[], [], []]
    assert world.verdicts(1) == {"Deployment/web": PENDING}

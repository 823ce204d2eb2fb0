"""Whatever one tenant commits, the others' objects are planned as before, and a breach fails the checks at its line."""

import pytest

from actuator.snapshot import Snapshots
from actuator.source.checkout import open_checkout
from tests.support.charts import chart, in_folder
from tests.support.files import (
    EDGE,
    NAME,
    among,
    config_map,
    crd,
    decision,
    deployment,
    edge,
    everything,
    fleet,
    job,
    location,
    obj,
    override,
    policy,
    pools,
    target,
)
from tests.support.groups import sized_fleet
from tests.support.repos import as_yaml
from tests.tenants.teams import approval, binding, files, settings, write

ADMIN = binding(None, "cluster-admin", "shop/default", "ClusterRoleBinding")
HOOK = {"helm.sh/hook": "pre-install"}
SPREAD = {"spreadMode": "Duplicate"}


def release(name="app", namespace="shop", folder="./shop/chart", of_chart=None, **spec):
    spec["chart"] = {"spec": {"chart": folder, **(of_chart or {})}}
    return obj("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, namespace, spec=spec)


def own_chart(*objects, **metadata):
    return in_folder("shop/chart", chart("app", templates={"all.yaml": as_yaml(objects)}, **metadata))


def customizer(namespace, path="$.metadata.labels.x", value='"y"'):
    return obj(EDGE, "Customizer", "edit", namespace, replacements=[{"path": path, "value": value}])


def customized(name):
    return config_map("shop", annotations={"edge.kubestellar.io/customizer": name})


def overriding(*arguments, **of_resource):
    item = override("wlc-1", *arguments)
    item["resources"][0] |= of_resource
    return policy("shop", "shop-x", spreadConstraints=SPREAD | {"overrides": [item]})


def kustomization(**fields):
    return {"shop/k/kustomization.yaml": fields, "shop/k/map.yaml": config_map("shop")}


# What the others have, for the shop to reach for.
OTHERS = {
    "pay/more.yaml": [
        obj("v1", "Secret", "values", "pay", stringData={"values.yaml": "password: x"}),
        obj("v1", "ConfigMap", "values", "pay", data={"values.yaml": "tag: x"}),
        obj("source.toolkit.fluxcd.io/v1", "GitRepository", "code", "pay", spec={"url": "https://git.invalid/x"}),
        customizer("pay"),
        release("db", "pay", folder="./charts/shared") | {"metadata": {"name": "db", "namespace": "pay"}},
    ],
    "pay/chosen.yaml": [policy("pay", "pay-choice", resourceSelectors={"kinds": [{"kind": "Deployment"}]})],
    "decisions/pay.yaml": decision("pay/deployment/ledger", "wlc-1", "pay-choice"),
    "platform/shop.yaml": [
        obj("v1", "Namespace", "shop", labels={"level": "restricted"}),
        deployment("shop", "proxy"),
        edge("shop", 1, name="base"),
    ],
    "pay/.chart/Chart.yaml": "apiVersion: v2\nname: own\nversion: 1.0.0\n",
    "pay/.values.yaml": "password: x\n",
    **in_folder("charts/shared", chart("shared")),
}

# The shop's change, and the file and field that are refused. Without a field, the error is about a whole document.
X = "shop/x.yaml"
BREACHES = {
    "another's namespace": ({X: deployment("pay", "ledger")}, X, "metadata.namespace"),
    "no namespace": ({X: config_map(None)}, X, "metadata.namespace"),
    "a longer name than its prefix": ({X: config_map("shopping")}, X, "metadata.namespace"),
    "in a list": ({X: {"apiVersion": "v1", "kind": "List", "items": [config_map("pay")]}}, X, "metadata.namespace"),
    "cluster-admin": ({X: ADMIN}, X, "kind"),
    "cluster-admin with a namespace": ({X: ADMIN | {"metadata": {"name": "a", "namespace": "shop"}}}, X, "kind"),
    "a CRD": ({X: crd("source.toolkit.fluxcd.io", "GitRepository", scope="Cluster")}, X, "kind"),
    "its own Namespace": ({X: obj("v1", "Namespace", "shop-a", labels={"team": "pay"})}, X, "kind"),
    "the platform's object in its namespace": ({X: deployment("shop", "proxy")}, X, "metadata.name"),
    "a hook": ({X: job("pay", annotations=HOOK)}, X, "metadata.namespace"),
    "through vars": ({X: config_map("${OTHER}")}, X, "metadata.namespace"),
    "a kustomization's namespace": (
        kustomization(namespace="pay", resources=["map.yaml"]),
        "shop/k/kustomization.yaml",
        "metadata.namespace",
    ),
    "a chart's object": ({X: release(), **own_chart(deployment("pay", "ledger"))}, X, ""),
    "a chart's hook": ({X: release(), **own_chart(job("pay", annotations=HOOK))}, X, ""),
    "a chart's binding": ({X: release(), **own_chart(ADMIN)}, X, ""),
    "targetNamespace": ({X: release(targetNamespace="pay"), **own_chart(config_map(None))}, X, ""),
    "targetNamespace by a Customizer": (
        {
            X: [
                release() | {"metadata": customized("edit")["metadata"]},
                customizer("shop", "$.spec.targetNamespace", '"pay"'),
            ],
            **own_chart(config_map(None)),
        },
        X,
        "",
    ),
    "a Customizer's namespace": (
        {X: [customized("edit"), customizer("shop", "$.metadata.namespace", '"pay"')]},
        X,
        "replacements[0].path",
    ),
    "another's Customizer": ({X: customized("pay/edit")}, X, "metadata.annotations.edge.kubestellar.io/customizer"),
    "a Customizer for another": ({X: customizer("pay")}, X, "metadata.namespace"),
    "a SyncTarget": ({X: target("wlc-9", {"id": "1"})}, X, "kind"),
    "a Location": ({X: location("aisle-9", {"aisle": "1"}, {"id": "3"})}, X, "kind"),
    "placing another's namespace": ({X: edge("pay", 2, name="shop-x")}, X, "spec.downsync[0]"),
    "scheduling another's namespace": ({X: policy("pay", "shop-x")}, X, "spec.namespaceSelector"),
    "a Location outside": ({X: edge("shop", 1, 3, name="shop-x")}, X, "spec.locationSelectors[1]"),
    "a cluster outside": (
        {X: policy("shop", "shop-x", clusterSelector=among("wlc-1", "wlc-3"))},
        X,
        "spec.clusterSelector",
    ),
    "an assignment": ({X: policy("shop", "shop-x", assignment={"singleCluster": "wlc-3"})}, X, "spec.assignment"),
    "Nova's cluster": (
        {X: config_map("shop", annotations={"nova.elotl.co/cluster": "wlc-3"})},
        X,
        "metadata.annotations.nova.elotl.co/cluster",
    ),
    "Nova's spread": (
        {X: config_map("shop", annotations={"nova.elotl.co/spread-onto": "wlc-1, wlc-3::Duplicate"})},
        X,
        "metadata.annotations.nova.elotl.co/spread-onto",
    ),
    "overriding another's object": (
        {X: overriding("Deployment", "ledger", "spec.paused", True, "apps/v1", namespace="pay")},
        X,
        "spec.spreadConstraints.overrides[0].resources[0].namespace",
    ),
    "pausing its Namespace": (
        {X: overriding("Namespace", "shop", "metadata.annotations['actuator.dev/paused']", "true")},
        X,
        "spec.spreadConstraints.overrides[0].resources[0]",
    ),
    "another's node pools": ({X: pools("pay")}, X, "metadata.namespace"),
    "deciding for another": (
        {X: decision("pay/deployment/ledger", "wlc-2", "pay-choice") | {"metadata": {"name": "shop-x"}}},
        X,
        "spec.policy",
    ),
    "deciding for a cluster outside": ({X: decision("g", "wlc-3", "shop")}, X, "spec.target"),
    "approving on a cluster outside": ({X: approval("wlc-3")}, X, "spec.deletions[0].target"),
    "the name of another's policy": ({X: edge("shop", 2, name="pay")}, X, "metadata.name"),
    "the name of the platform's policy": ({X: edge("shop", 2, name="base")}, X, "metadata.name"),
    "the name of another's Decision": (
        {X: decision("g", "wlc-1", "shop") | {"metadata": OTHERS["decisions/pay.yaml"]["metadata"]}},
        X,
        "metadata.name",
    ),
    "valuesFrom": (
        {X: release(folder="./charts/shared", valuesFrom=[{"kind": "ConfigMap", "name": "values"}])},
        X,
        "spec.valuesFrom[0]",
    ),
    "valuesFrom, by a release in that namespace": (
        {X: release("app", "pay", "./charts/shared", valuesFrom=[{"kind": "Secret", "name": "values"}])},
        X,
        "metadata.namespace",
    ),
    "valuesFiles": (
        {
            X: release(
                folder="./charts/shared",
                of_chart={"valuesFiles": ["pay/.values.yaml"], "ignoreMissingValuesFiles": True},
            )
        },
        X,
        "",
    ),
    "another's chart": ({X: release(folder="./pay/.chart")}, X, ""),
    "a chart's dependency": (
        {X: release(), **own_chart(dependencies=[{"name": "own", "repository": "file://../../pay/.chart"}])},
        X,
        "",
    ),
    "a link in a chart": ({X: release(), **own_chart(), "shop/chart/loot": "->../../pay/more.yaml"}, X, ""),
    "another's source": (
        {
            X: release(
                folder="./charts/shared",
                of_chart={"sourceRef": {"kind": "GitRepository", "name": "code", "namespace": "pay"}},
            )
        },
        X,
        "spec",
    ),
    "dependsOn": ({X: release(folder="./charts/shared", dependsOn=[{"name": "db", "namespace": "pay"}])}, X, "spec"),
    "a kustomize base": (
        kustomization(namespace="shop", resources=["../../pay/more.yaml"]),
        "shop/k/kustomization.yaml",
        "resources[0]",
    ),
    "the platform's file in a generator": (
        kustomization(namespace="shop", configMapGenerator=[{"name": "x", "files": ["../../platform/shop.yaml"]}]),
        "shop/k/kustomization.yaml",
        "configMapGenerator[0].files[0]",
    ),
    "a link to a file": ({X: "->../pay/more.yaml"}, X, ""),
    "a link to a folder": ({"shop/all": "->.."}, "shop/all", ""),
    "broken YAML": ({X: "kind: [\n"}, X, ""),
}


@pytest.fixture
def teams(repo, helm, kubectl):
    with_vars = settings() | {"vars": {"OTHER": "pay"}}
    return write(repo, {"fleet.yaml": None, **files(), **OTHERS, "actuator.yaml": with_vars})


def plan_of(repo):
    return Snapshots(open_checkout(str(repo.folder))).plan(None)


def of_others(plan):
    copies = [(name, copy) for name in plan.clusters for copy in plan.render(name)]
    return {(name, copy.id, copy.manifest.hash) for name, copy in copies if copy.manifest.tenant != "shop"}


@pytest.fixture(scope="module")
def before():
    """What the others get without a change. The first test works it out."""
    return set()


@pytest.mark.parametrize("name", BREACHES)
def test_a_breach_freezes_its_tenant_alone(teams, before, name):
    if not before:
        before |= of_others(plan_of(teams).complete())
    change, file, field = BREACHES[name]
    plan = plan_of(write(teams, change))
    assert list(plan.frozen_tenants) == ["shop"]
    assert (file, field) in {(error.where.file, error.field) for error in plan.frozen_tenants["shop"].errors}
    assert of_others(plan) == before
    assert not any(manifest.tenant == "shop" for manifest in plan.manifests)


def test_a_tenants_crd_does_not_change_the_scope_of_what_another_renders(repo, helm):
    widget = obj("example.com/v1", "Widget", "ledger", "pay")
    rendering = {
        "platform/crd.yaml": crd("example.com"),
        "pay/place.yaml": everything(1) | {"metadata": {"name": "pay"}},
        "pay/release.yaml": release("app", "pay", "./charts/widgets"),
        **in_folder("charts/widgets", chart("widgets", templates={"all.yaml": as_yaml([widget])})),
    }
    expected = of_others(plan_of(write(repo, files() | rendering)).complete())
    assert "Widget pay/ledger" in {str(object_id) for _, object_id, _ in expected}
    plan = plan_of(write(repo, {X: crd("example.com", scope="Cluster")}))
    assert list(plan.frozen_tenants) == ["shop"]
    # The shop's implicit Namespace has no tenant, and leaves the plan with the shop.
    assert {str(object_id) for _, object_id, _ in expected ^ of_others(plan)} == {"Namespace shop"}


def test_a_breach_fails_the_checks_at_its_line(teams):
    teams.commit().run("validate")
    write(teams, {X: [config_map("shop"), ADMIN]})
    for command in (["validate"], ["diff", "--from", "HEAD"], ["render", "--target", "wlc-1"]):
        assert f"{X}:10: kind: " in teams.run(*command, status=2).err


WIDE = {
    "everything, everywhere": everything(2)
    | {"spec": {"locationSelectors": [{}], "downsync": [{}]}, "metadata": {"name": "shop-x"}},
    "a higher priority": policy(
        "shop", "shop-x", {"actuator.dev/priority": "99"}, namespaceSelector={}, spreadConstraints=SPREAD
    ),
    "node pools beside the platform's workload": pools("shop"),
}


@pytest.mark.parametrize("name", WIDE)
def test_a_wide_selector_reaches_only_its_own(teams, name):
    expected = of_others(plan_of(teams))
    plan = plan_of(write(teams, {X: WIDE[name]})).complete()
    # Its Namespace comes along to its other cluster.
    assert {item for item in of_others(plan) - expected if item[1].kind != "Namespace"} == set()
    assert expected <= of_others(plan)
    assert plan.render("wlc-3") == []


def test_an_override_with_no_namespace_does_not_find_the_platforms_object(teams):
    plan = plan_of(write(teams, {X: overriding("Deployment", "proxy", "spec.paused", True, "apps/v1")}))
    assert [error.problem for error in plan.frozen_tenants["shop"].errors] == ["this policy places no Deployment proxy"]


def test_a_release_may_name_a_source_of_the_platform_which_is_still_sent(teams):
    code = obj(
        "source.toolkit.fluxcd.io/v1", "GitRepository", "flux-system", "shop", spec={"url": "https://git.invalid"}
    )
    naming = release(folder="./charts/shared", of_chart={"sourceRef": {"kind": "GitRepository", "name": "flux-system"}})
    assert write(teams, {"platform/code.yaml": code, X: naming}).placed()["GitRepository/flux-system"] == ["wlc-1"]


def test_the_platforms_policy_keeps_tenants_apart_and_decide_keeps_to_their_clusters(repo):
    shared = policy("any", "serve", namespaceSelector={}, groupBy={"labelKey": "group"})
    changes = {
        "platform/fleet.yaml": [*sized_fleet("1", "2", "50"), shared],
        "shop/web.yaml": deployment("shop", labels={"group": "g"}, cpu="1500m"),
        "pay/ledger.yaml": deployment("pay", "ledger", labels={"group": "g"}, cpu="10"),
    }
    write(repo, files() | changes).write({"shop/place.yaml": None, "pay/place.yaml": None}).commit()
    assert {str(group.id): group.all_candidates for group in plan_of(repo).groups} == {
        "serve/pay:g": ("wlc-1", "wlc-2", "wlc-3"),
        "serve/shop:g": ("wlc-1", "wlc-2"),
    }
    repo.run("decide", "--offline", "--commit")
    assert repo.placed() == {"Deployment/web": ["wlc-2"], "Deployment/ledger": ["wlc-3"]}

    write(repo, {X: decision("pay:g", "wlc-2", "serve") | {"metadata": {"name": "shop-x"}}}).commit()
    assert [error.field for error in plan_of(repo).frozen_tenants["shop"].errors] == ["spec.policy"]
    assert repo.run("decide", "--offline", "-o", "json").json["tidied"] == []

    narrowed = settings(clusterSelector={"matchLabels": {NAME: "wlc-1"}})
    write(repo, {X: None, "actuator.yaml": narrowed})
    assert [str(group.id) for group in plan_of(repo).complete().pending] == []
    assert repo.placed()["Deployment/web"] == ["wlc-1"]


def test_the_platforms_placement_takes_a_tenant_only_to_its_clusters(repo):
    changes = {"platform/all.yaml": [everything(2, 3), config_map("shop", "limits")], "shop/place.yaml": None}
    write(write(repo, files()), changes)
    assert {name: repo.placed()[name] for name in ("Deployment/web", "ConfigMap/limits")} == {
        "Deployment/web": ["wlc-2"],
        "ConfigMap/limits": ["wlc-2", "wlc-3"],
    }
    write(repo, {"platform/all.yaml": everything(3)})
    assert [error.where.file for error in plan_of(repo).frozen_tenants["shop"].errors] == ["shop/web.yaml"]


def test_an_error_that_a_tenant_causes_in_the_platforms_file_is_the_tenants(repo):
    write(repo, files() | {"platform/pools.yaml": pools("shop"), X: deployment("shop", "db", 5, kind="StatefulSet")})
    frozen = plan_of(repo).frozen_tenants
    assert {name: tenant.errors[0].where.file for name, tenant in frozen.items()} == {"shop": "platform/pools.yaml"}


def test_a_tenant_reads_what_is_listed_for_it_and_the_platform_none_of_its_files(repo, kubectl):
    base = {"base/kustomization.yaml": {"resources": ["map.yaml"]}, "base/map.yaml": config_map(None, "common")}
    around = settings(reads=["base"])
    around["sources"][0] = "."
    changes = {"fleet.yaml": None, "actuator.yaml": around, **kustomization(namespace="shop", resources=["../../base"])}
    write(repo, files() | base | changes)
    assert [m.tenant for m in plan_of(repo).complete().manifests if m.id.name == "common"] == ["shop"]
    write(repo, {"platform/k/kustomization.yaml": {"resources": ["../../shop/web.yaml"]}})
    assert "platform/k/kustomization.yaml:2: " in repo.errors()


def test_a_source_that_becomes_a_link_is_not_followed(repo):
    write(repo, files()).git("init")
    (repo.folder / "shop").rename(repo.folder / ".old")
    plan = plan_of(write(repo, {"shop": "->pay"}))
    assert (list(plan.frozen_tenants), {m.tenant for m in plan.manifests}) == (["shop"], {"pay"})


@pytest.mark.parametrize("draining", ["false", "true"])
def test_weights_hold_while_another_tenants_group_of_the_same_policy_is_pending(repo, draining):
    weights = [{"name": "wlc-3", "weight": 3}, {"name": "wlc-4", "weight": 1}]
    spread = policy("", namespaceSelector={}, clusterSelector=among("wlc-2", "wlc-3", "wlc-4"), spreadConstraints={})
    changes = {
        "platform/fleet.yaml": fleet(4, {2: {"annotations": {"actuator.dev/draining": draining}}}),
        "platform/policy.yaml": [spread, decision("pay", None, targets=weights)],
        "pay/ledger.yaml": deployment("pay", "ledger", replicas=8),
    }
    plan = plan_of(write(repo, files() | changes)).complete()
    assert [group.id.name for group in plan.pending] == (["shop"] if draining == "true" else [])
    assert not plan.stale_decisions
    [shares] = next(group for group in plan.groups if group.id.name == "pay").shares.values()
    assert (shares["wlc-3"], shares["wlc-4"]) == (6, 2)


def with_source(**source):
    return settings() | {"sources": [*settings()["sources"], source]}


@pytest.mark.parametrize(
    ("written", "field"),
    [
        (settings(pay="shop"), "tenants.pay.namespaces[0]"),
        (settings(pay="shop-pay"), "tenants.pay.namespaces[0]"),
        (settings(pay="sh*"), "tenants.shop.namespaces[1]"),
        (settings(pay="kube-*"), "tenants.pay.namespaces"),
        (settings(pay="actuator-system"), "tenants.pay.namespaces"),
        (settings(pay="*"), "tenants.pay.namespaces[0]"),
        (settings(serviceAccount="deployer"), "tenants.shop.serviceAccount"),
        (settings(reads=["pay/base"]), "tenants.shop.reads[0]"),
        (with_source(path="x", tenant="shpo"), "sources[3].tenant"),
        (with_source(path=".", tenant="shop"), "sources[3].path"),
        (with_source(path="decisions", tenant="shop"), "sources[3].path"),
        (with_source(path="./pay/", tenant="shop"), "sources[3].path"),
        (with_source(path="shop/trusted"), "sources[1].path"),
    ],
)
def test_tenants_may_not_overlap(repo, written, field):
    write(repo, files() | {"actuator.yaml": written})
    errors = repo.run("validate", "-o", "json", status=2).json["errors"]
    assert ("actuator.yaml", field) in {(error["file"], error["field"]) for error in errors}

"""What would deploy a wrong result is refused, and a commit that an earlier release deployed can still be read."""

import pytest

from actuator.model.errors import InvalidRepo
from actuator.model.objects import put
from actuator.snapshot import Snapshots
from actuator.source.checkout import open_checkout
from tests.plan.diagnostics import errors, warnings
from tests.support.files import (
    config_map,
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

RBAC = "rbac.authorization.k8s.io"
REGIONS = [
    item
    for name in ("east", "west")
    for item in (target(name, {"region": name}), location(name, {"region": name}, {"region": name}))
]
SHOP = {"sources": ["all.yaml", {"path": "shop.yaml", "tenant": "shop"}], "tenants": {"shop": {"namespaces": ["a"]}}}


def spread(**constraints):
    return policy("a", spreadConstraints={"topologyKey": "region", **constraints})


def overriding(value="east", kind="Deployment", name="web", api_version="apps/v1"):
    return spread(spreadMode="Duplicate", overrides=[override(value, kind, name, "spec.paused", True, api_version)])


def at(*labels):
    return put(edge("a"), ("spec", "locationSelectors"), [{"matchLabels": item} for item in labels])


@pytest.mark.parametrize(
    ("objects", "problem"),
    [
        ([overriding(name="wbe")], "this policy places no Deployment wbe"),
        ([overriding(api_version="v1")], "this policy places no Deployment web"),
        ([overriding("East")], "nothing here is for east, west"),
        ([spread(percentageSplit={"east": 50, "wset": 50})], "nothing here is for west"),
        ([everything(), pools("a", podSelector={"matchLabels": {"app": "Web"}})], "matches no pod template"),
        ([everything(), pools("b")], "matches no pod template"),
        ([obj("control.kubestellar.io/v1alpha1", "CustomTransform", "it")], "has no effect here"),
    ],
)
def test_a_rule_that_misses_what_it_was_meant_for_is_refused(repo, objects, problem):
    [found] = errors(repo.write(fleet=REGIONS, app=[deployment("a"), *objects])).values()
    assert problem in found


@pytest.mark.parametrize(
    "objects",
    [
        [spread(percentageSplit={"east": 40, "west": 40, "north": 20})],  # the others share its part
        [at({"region": "east"}, {"region": "north"})],
        [at({"region": "West"})],  # pending, so it stays where it runs
        [everything(), pools("elsewhere")],
    ],
)
def test_a_rule_for_what_is_not_there_yet_is_only_warned_of(repo, objects):
    assert warnings(repo.write(fleet=REGIONS, app=[deployment("a"), *objects]))


def plan_of(repo):
    return Snapshots(open_checkout(str(repo.folder))).plan(None)


@pytest.mark.parametrize(
    "faulty",
    [
        deployment("a", image="web:${TAG}"),
        job("a", parallelism=4, completions=12),
        obj("helm.toolkit.fluxcd.io/v2", "Helmrelease", "it", "a"),
    ],
)
def test_a_refusal_in_a_tenants_files_freezes_only_that_tenant(repo, faulty):
    plan = plan_of(repo.write(actuator=SHOP, all=[*REGIONS, spread(), config_map("b"), at({})], shop=faulty))
    assert list(plan.frozen_tenants) == ["shop"]


def test_a_tenant_cannot_make_the_platforms_rules_refused_by_removing_an_object(repo):
    platform = [*REGIONS, overriding(), pools("a", podSelector={"matchLabels": {"app": "web"}}), deployment("a", "own")]
    plan = plan_of(repo.write(actuator=SHOP, all=platform, shop=config_map("a")))
    assert (len(plan.warnings), plan.frozen_tenants) == (2, {})


@pytest.mark.parametrize(
    ("api_version", "kind", "path"),
    [
        ("helm.toolkit.fluxcd.io/v2", "HelmRelease", ("targetNamespace",)),
        ("helm.toolkit.fluxcd.io/v2", "HelmRelease", ("storageNamespace",)),
        ("kustomize.toolkit.fluxcd.io/v1", "Kustomization", ("targetNamespace",)),
        ("argoproj.io/v1alpha1", "Application", ("destination", "namespace")),
    ],
)
def test_a_tenant_cannot_have_another_tool_deploy_outside_its_namespaces(repo, api_version, kind, path):
    def frozen(namespace, annotations=None):
        body = put(obj(api_version, kind, "it", "a", annotations=annotations), ("spec", *path), namespace)
        return list(plan_of(repo.write(actuator=SHOP, all=[*REGIONS, at({})], shop=body)).frozen_tenants)

    assert (frozen("a"), frozen("pay")) == ([], ["shop"])
    assert frozen("%(region)", {"edge.kubestellar.io/expand-parameters": "true"}) == ["shop"]


@pytest.mark.parametrize("settings", [{"name": "ours"}, SHOP])
def test_a_refused_commit_is_never_deployed_but_is_still_read_as_the_past(repo, settings):
    def files(image):
        return {"all": [*fleet(), edge("b", 1), deployment("b", image=image)], "shop": "", "actuator": settings}

    refused = repo.commit(fleet=None, **files("web:${TAG}")).head
    snapshots = Snapshots(open_checkout(str(repo.folder)))
    with pytest.raises(InvalidRepo, match="TAG"):
        snapshots.head()
    assert snapshots.earlier_if_verified(refused) is None
    assert snapshots.last_valid(refused)[0] != refused

    repo.commit(**files("web:1"))
    assert snapshots.head().commit == repo.head
    assert [copy.id.name for copy in snapshots.plan_at(refused).render("wlc-1")] == ["b", "web"]
    history = repo.run("history").out
    assert "refused until this is mended" in history
    assert refused[:7] in repo.run("history", "deployment/web").out


def role(**rule):
    return obj(f"{RBAC}/v1", "Role", "it", "a", rules=[{"apiGroups": [""], "verbs": ["*"], **rule}])


def bound(name):
    return obj(f"{RBAC}/v1", "RoleBinding", "it", "a", roleRef={"apiGroup": RBAC, "kind": "ClusterRole", "name": name})


@pytest.mark.parametrize(
    ("body", "is_breach"),
    [
        (bound("cluster-admin"), True),
        (role(resources=["*"]), True),
        (role(resources=["namespaces"], verbs=["patch"]), True),
        (role(apiGroups=[RBAC], resources=["clusterroles"], verbs=["bind"]), True),
        (bound("edit"), False),
        (role(resources=["*"], verbs=["get", "list"]), False),
        (role(resources=["configmaps"]), False),
    ],
)
def test_a_tenant_cannot_have_the_reconciler_grant_it_its_namespace(repo, body, is_breach):
    harmless = bound("view") if "roleRef" in body else role(resources=["pods"])
    repo.commit(actuator=SHOP, all=[*REGIONS, at({})], shop=[config_map("a"), harmless])
    snapshots = Snapshots(open_checkout(str(repo.folder)))
    assert not snapshots.head().plan.frozen_tenants
    repo.commit(shop=[config_map("a"), body])
    assert bool(snapshots.head().plan.frozen_tenants) == is_breach
    impersonated = put(SHOP, ("tenants", "shop", "serviceAccount"), "a/deployer")
    assert not plan_of(repo.write(actuator=impersonated)).frozen_tenants

"""Rights go last: after the delete hooks that use them, and after the objects of the tenant that has them."""

import pytest

from tests.steps.test_guarded import BACKUP, backup, with_pod
from tests.steps.test_order import HERE, WEB, installed, sources, wave, web
from tests.steps.world import World
from tests.support.files import config_map, decision, edge, fleet, obj, policy

RBAC = "rbac.authorization.k8s.io"


def binding(subject, name="rights", kind="RoleBinding", role_kind="Role"):
    role = {"apiGroup": RBAC, "kind": role_kind, "name": name}
    return obj(f"{RBAC}/v1", kind, name, "a" if kind == "RoleBinding" else None, roleRef=role, subjects=[subject])


def account(name):
    return {"kind": "ServiceAccount", "name": name, "namespace": "a"}


ROLE = obj(f"{RBAC}/v1", "Role", "rights", "a")


@pytest.mark.parametrize("event", ["PreDelete", "PostDelete"])
@pytest.mark.parametrize("is_shared", [False, True])
def test_what_a_delete_hook_uses_stays_until_it_has_run(event, is_shared):
    hook = with_pod(backup(event=event), serviceAccountName="runner", imagePullSecrets=[{"name": "key"}])
    key = obj("v1", "Secret", "key", "a", annotations=wave(1))
    used = [ROLE, binding(account("runner")), obj("v1", "ServiceAccount", "runner", "a"), key]
    files = sources(platform=used, shop=[web(), hook]) if is_shared else [*used, web(), hook]
    world = installed(HERE, *files)
    assert world.commit().advance() == [*[f"delete {WEB}"] * (event == "PostDelete"), f"apply {BACKUP}"]
    assert {f"delete {body['kind']}/{body['metadata']['name']}" for body in used} <= {*world.end("backup").advance()}


def with_tenant(platform, team, draining=False):
    """The platform's rights and the tenant's objects, on the first two clusters unless `team` has a placement."""
    tenants = {"shop": {"namespaces": ["a"], "serviceAccount": "a/deployer"}}
    return (
        {"sources": ["all.yaml", {"path": "team.yaml", "tenant": "shop"}], "tenants": tenants},
        *fleet(3, {1: {"annotations": {"actuator.dev/draining": "true"}}} if draining else {}),
        edge(None, 1, 2, name="rights", downsync=[{"apiGroup": RBAC}]),
        *platform,
        ("team.yaml", team),
    )


def placed(cluster):
    return [policy("a"), decision("a/deployment/web", cluster), web(), config_map("a")]


@pytest.mark.parametrize(
    "rights",
    [
        [binding(account("deployer")), ROLE],
        [binding({"kind": "Group", "name": "system:serviceaccounts:a"}), ROLE],
        [binding(account("deployer"), kind="ClusterRoleBinding", role_kind="ClusterRole")],
    ],
)
def test_a_drain_takes_a_tenants_rights_last(rights):
    others = binding(account("someone"), "others", "ClusterRoleBinding", "ClusterRole")
    world = World(*with_tenant([*rights, others], placed("wlc-1")))
    world.commit(*with_tenant(rights, placed("wlc-1"), draining=True)).advance(2)
    assert world.plans[-1].pending
    assert world.advance() == ["delete ClusterRoleBinding/others"]
    world.commit(*with_tenant(rights, placed("wlc-2"), draining=True)).advance(2)
    assert {name for name, step in world.verdicts(1).items() if "delete" in step} == {WEB, "ConfigMap/settings"}
    assert sorted(world.advance()[2:]) == sorted(f"delete {body['kind']}/rights" for body in rights)


def test_rights_that_git_drops_are_revoked_while_the_tenant_runs():
    world = World(*with_tenant([binding(account("deployer"))], placed("wlc-1")))
    assert world.commit(*with_tenant([], placed("wlc-1"))).advance() == ["delete RoleBinding/rights"]

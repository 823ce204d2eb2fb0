"""Says which objects a pod, or a tenant's service account, cannot do without."""

from collections.abc import Sequence

from actuator.model.objects import RBAC_GROUP, Body, Manifest, ObjectId, dig, dig_maps, walk
from actuator.model.workloads import references


def needed_by(key: ObjectId, body: Body, rbac: Sequence[Manifest]) -> set[ObjectId]:
    """Return what an object's pods name, and those of these roles and bindings that give the pods their rights."""
    needed = set(references(body, key.namespace))
    accounts = {item for item in needed if item.kind == "ServiceAccount"}
    if not accounts and any("containers" in part for part in walk(body.get("spec"))):
        accounts = {service_account(key.namespace, "default")}
    return needed.union(*(grants(account, rbac) for account in accounts))


def service_account(namespace: str, name: str) -> ObjectId:
    return ObjectId("", "ServiceAccount", namespace, name)


def grants(account: ObjectId, rbac: Sequence[Manifest]) -> set[ObjectId]:
    """Return the bindings among these manifests that name a service account, and the roles that they bind."""
    found = set()
    for binding in rbac:
        if any(_names(subject, binding.id.namespace, account) for subject in dig_maps(binding.body, "subjects")):
            kind, name = (str(dig(binding.body, "roleRef", field)) for field in ("kind", "name"))
            found |= {binding.id, ObjectId(RBAC_GROUP, kind, binding.id.namespace if kind == "Role" else "", name)}
    return found


def _names(subject: Body, namespace: str, account: ObjectId) -> bool:
    """See https://kubernetes.io/docs/reference/access-authn-authz/rbac/#referring-to-subjects."""
    kind, name = subject.get("kind"), subject.get("name")
    if kind == "ServiceAccount":
        return (subject.get("namespace") or namespace, name) == (account.namespace, account.name)
    if kind == "Group":
        return name in ("system:serviceaccounts", f"system:serviceaccounts:{account.namespace}")
    return name == f"system:serviceaccount:{account.namespace}:{account.name}"

"""Rights go last: keeps what a delete hook has yet to use, and what lets a tenant's service account delete."""

from actuator.model.entry import Entry
from actuator.model.objects import RBAC_GROUP, Manifest, ObjectId
from actuator.model.step import Blocker, Reason, Tie
from actuator.steps.apps import HOLDERS
from actuator.steps.recovery import last_manifest
from actuator.steps.rights import grants, needed_by, service_account
from actuator.steps.rules.draft import Blocked, Draft


def used_by_delete_hooks(draft: Draft) -> Blocked:
    """Keep the Secrets, service account and rights of a delete hook until it has run, whichever app has them."""
    for hook, needed in needs_of_delete_hooks(draft).items():
        blocker = Blocker(Reason.IN_USE, "a hook needs it:", objects=(hook,), tie=Tie.NEEDED_BY)
        yield from ((step, blocker) for step, _ in draft.deletions if step.id in needed)


def needs_of_delete_hooks(draft: Draft) -> dict[ObjectId, set[ObjectId]]:
    """Return the objects that each due delete hook cannot run without."""
    hooks = [manifest for _, entry in draft.due_hooks if (manifest := last_manifest(entry, draft.inputs))]
    if not hooks:
        return {}
    rbac = list(filter(None, _leaving_rbac(draft).values()))
    return {hook.id: needed_by(hook.id, hook.body, rbac) for hook in hooks}


def of_tenants(draft: Draft) -> Blocked:
    """Keep the roles and bindings of a tenant's service account while it has objects to delete here."""
    inputs = draft.inputs
    accounts = {name: tenant.service_account for name, tenant in inputs.plan.repo.settings.tenants.items()}
    rbac = _leaving_rbac(draft) if any(accounts.values()) else {}
    if not rbac:
        return
    going, unplaced = _objects_by_tenant(draft)
    known, deletions = list(filter(None, rbac.values())), [pair for pair in draft.deletions if pair[0].id in rbac]
    for tenant in sorted(going.keys() | unplaced.keys()):
        if not (account := accounts.get(tenant)):
            continue
        # Only metadata is read of a live binding, so one whose commit is lost may be anyone's.
        needed = grants(service_account(*account.split("/")), known) | {key for key in rbac if not rbac[key]}
        why = f"tenant {tenant} needs it to delete its objects:"
        remedy = "to revoke it now, delete it by hand, and later those objects too"
        for step, entry in deletions:
            if step.id not in needed or inputs.tenant_of(entry) == tenant:
                continue
            if tenant in going:
                yield step, Blocker(Reason.IN_USE, why, remedy, objects=tuple(going[tenant]), tie=Tie.NEEDED_BY)
            # Rights that git has dropped are revoked on purpose. These only leave ahead of the tenant.
            if tenant in unplaced and inputs.plan.groups_of(entry.origin):
                yield step, Blocker(Reason.IN_USE, f"{why} {unplaced[tenant]} is still here", remedy, tie=Tie.NEEDED_BY)


def _leaving_rbac(draft: Draft) -> dict[ObjectId, Manifest | None]:
    """Return the obsolete roles and bindings, each with its last manifest where that can be read."""
    entries = (entry for _, entry in draft.remaining if entry.id.api_group == RBAC_GROUP)
    return {entry.id: last_manifest(entry, draft.inputs) for entry in entries}


def _objects_by_tenant(draft: Draft) -> tuple[dict[str, list[ObjectId]], dict[str, ObjectId]]:
    """Return each tenant's objects that are to go, and one that stays only because it is pending or frozen."""
    inputs, going = draft.inputs, dict[str, list[ObjectId]]()
    for step, entry in (*draft.remaining, *draft.due_hooks):
        if step.id.group_kind not in HOLDERS:
            going.setdefault(inputs.tenant_of(entry), []).append(step.id)
    staying = {step.id: step.entry for step in draft.staying if step.entry}
    obsolete = {step.id for step in draft.steps}
    entries = {**inputs.inventory.entries, **staying}.values()
    return going, {inputs.tenant_of(e): e.id for e in entries if e.id not in obsolete and _is_unplaced(e)}


def _is_unplaced(entry: Entry) -> bool:
    return bool(entry.uid) and not (entry.groups or entry.obsolete) and entry.id.group_kind not in HOLDERS

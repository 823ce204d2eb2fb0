"""What the inventory records: before a write, after it, and when it has been lost.

The intent is recorded first, with an empty `applied_hash`, and the result afterwards. A crash between the two leaves
an entry that is applied again, or pruned, by the next pass. Nothing that we made is ever unlisted.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from actuator.model import catalog, well_known
from actuator.model.errors import Failure, Position
from actuator.model.inventory import Entry, Inventory
from actuator.model.live import Live
from actuator.model.objects import JOB, Body, Manifest, ObjectId, dig
from actuator.model.plan import Copy, Plan
from actuator.model.step import Action, Reason, Step
from actuator.model.workloads import RUN_TO_COMPLETION, is_stateful, is_workload, replicas
from actuator.steps.inputs import Inputs
from actuator.steps.ownership import fingerprint, is_applied_by_us, keep_annotation

_LONGEST_ERROR = 1000


class Write(NamedTuple):
    """A step that was sent to the API server, and what came of it."""

    step: Step
    live: Body | None = None  # the object as it now is; None if it is gone
    error: Failure | None = None


def entry_for(copy: Copy, old: Entry | None, plan: Plan, commit: str) -> Entry:
    """Return a copy's entry as it is before any write: it has an `applied_hash` only if this manifest was applied."""
    manifest, placed = copy.manifest, [group for group in copy.groups if not group.pending]
    entry = Entry(
        id=copy.id,
        api_version=manifest.body["apiVersion"],
        origin=copy.origin,
        groups=tuple(group.key for group in placed),
        copies=_copies(copy, plan),
        workload=is_workload(manifest) and not (manifest.hook and copy.id.group_kind in RUN_TO_COMPLETION),
        stateful=any(group.stateful for group in copy.groups),
        prune=_prune_annotation(manifest),
        expires=copy.id.group_kind == JOB and dig(manifest.body, "spec", "ttlSecondsAfterFinished") is not None,
        replicas=replicas(manifest),
        shares=tuple(sorted(copy.variant.shares.items())),
        pool_shares=tuple((pool, part.replicas) for pool, part in sorted(copy.variant.pools.items())),
        tenant=manifest.tenant if plan.repo.settings.tenants else None,
        created_at_commit=commit,
        changed_at_commit=commit,
    )
    if old is None:
        return entry
    if copy.groups and not placed:  # pending, so the plan does not say how many copies there are
        entry = entry._replace(copies=old.copies, held_at_commit=old.held_at_commit)
    return _continuing(entry, old, manifest.hash)


def _continuing(entry: Entry, old: Entry, manifest_hash: str) -> Entry:
    """Carry over what is known of the live object."""
    changes: dict[str, object] = {"uid": old.uid, "managed_fields_hash": old.managed_fields_hash}
    if old.applied_hash == manifest_hash:
        commits = dict.fromkeys(("changed_at_commit", "created_at_commit"), old.changed_at_commit)
        changes |= {"applied_hash": manifest_hash, "repairs": old.repairs, **commits}
    elif old.rejected_hash == manifest_hash:
        changes |= {"error": old.error, "rejected_hash": manifest_hash, "rejected_at": old.rejected_at}
        changes["rejected_at_commit"] = old.rejected_at_commit
    if old.uid and old.stateful and entry.workload:
        changes["created_at_commit"] = old.created_at_commit
    if old.is_divided and (entry.replicas or 0) >= (old.replicas or 0):
        # A share that rose elsewhere is not known to run until this one falls, which waits for it.
        changes["shares"] = _lower_shares(entry.shares, old.shares)
        changes["pool_shares"] = _lower_shares(entry.pool_shares, old.pool_shares)
    return entry._replace(**changes)  # type: ignore[arg-type]


def with_old_replicas(entry: Entry, old: Entry | None) -> Entry:
    """Return the entry with the count that was last applied.

    A count that was not applied must not be recorded, or it could fall later with no wait.
    """
    if old is None or not old.uid:
        return entry
    return entry._replace(replicas=old.replicas, shares=old.shares, pool_shares=old.pool_shares)


def not_applied(entry: Entry, old: Entry | None) -> Entry:
    """Return the entry for an apply that must wait. It is recorded, so that its group does not pass for ready."""
    return with_old_replicas(entry._replace(applied_hash="", uid=old.uid if old else ""), old)


def _lower_shares(new: Iterable[tuple[str, int]], old: Iterable[tuple[str, int]]) -> tuple[tuple[str, int], ...]:
    before = dict(old)
    return tuple((name, min(share, before.get(name, 0))) for name, share in new)


def _copies(copy: Copy, plan: Plan) -> int:
    """Count as for an obsolete object: over every group with this identity, which overlays can share."""
    groups = plan.groups_of(copy.origin)
    lists = [group.clusters_of(copy.origin) for group in groups]
    return len(lists[0] if len(lists) == 1 else {name for clusters in lists for name in clusters}) or 1


def _prune_annotation(manifest: Manifest) -> bool | None:
    if keep_annotation(manifest.body):
        return False
    return True if manifest.annotations.get(well_known.PRUNE) == "true" else None


def may_recreate(step: Step) -> bool:
    """Return whether an object may be deleted and created again, to change an immutable field."""
    opted_in = dig(step.body, "metadata", "annotations", well_known.RECREATE) == "true"
    return opted_in and step.id.group_kind not in catalog.KEPT_BY_DEFAULT


def intended(inventory: Inventory, steps: Iterable[Step], commit: str, are_all: bool = True) -> Inventory:
    """Return the inventory to record before carrying out steps. Unless `are_all`, entries with no step are kept."""
    entries = {step.id: _intended_entry(step) for step in steps}
    if not are_all:
        return inventory.updated(entries, commit)
    return replace(inventory, commit=commit, entries={key: entry for key, entry in entries.items() if entry})


def _intended_entry(step: Step) -> Entry | None:
    if step.entry and step.action is Action.APPLY:
        return step.entry._replace(applied_hash="", uid="" if may_recreate(step) else step.entry.uid)
    return step.entry


def untried(steps: Iterable[Step], writes: Iterable[Write]) -> list[Step]:
    """Return the writes to send. A reconcile sends each once, but a rejected apply again after a deletion."""
    sent: set[object] = set()
    rejected_applies: set[object] = set()
    for step, _, error in writes:
        if error and step.action is Action.APPLY:
            rejected_applies.add(_write_key(step))
        else:
            sent.add(_write_key(step))
        if step.action is Action.DELETE and not error:  # what went may have been in the way
            rejected_applies.clear()
    tried = sent | rejected_applies
    return [step for step in steps if step.writes and _write_key(step) not in tried]


def _write_key(step: Step) -> object:
    """Return what tells apart the writes that one object may need in one reconcile, as its count or phase changes."""
    if step.reason is Reason.HOOK and step.entry:
        return step.id, step.action, step.entry.hook_phases
    return step.id, step.action, step.entry and step.entry.replicas, dig(step.body, "spec", "replicas")


def next_intent(inputs: Inputs, steps: Sequence[Step], writes: Iterable[Write]) -> Inventory:
    """Return the inventory to record before the untried writes. The entries of tried ones stand as they are."""
    inventory, to_send = inputs.inventory, {step.id for step in untried(steps, writes)}
    rest = [
        replace(step, action=Action.KEEP, entry=inventory.entries.get(step.id))
        if step.action is Action.APPLY and step.id not in to_send
        else step
        for step in steps
    ]
    if inputs.scope:  # in the same write as the new members, or the new key would pass for ready without them
        inventory = _regrouped(inventory, inputs.scope.group_keys)
    # A cluster that gets only a part of a commit does not have that commit.
    is_partial = inputs.freeze is not None and inputs.freeze.create_all_but is not None
    return intended(inventory, rest, inventory.commit if is_partial else inputs.commit, inputs.scope is None)


def _regrouped(inventory: Inventory, keys: Mapping[str, str]) -> Inventory:
    if inventory.group_keys.isdisjoint(keys):
        return inventory
    stale = (entry for entry in inventory.entries.values() if not keys.keys().isdisjoint(entry.groups))
    return inventory.updated({entry.id: entry.regrouped(keys) for entry in stale if not entry.obsolete})


def after_writes(inventory: Inventory, live: Live, writes: Sequence[Write]) -> tuple[Inventory, Live]:
    """Return the intended inventory, and the live objects, as some writes have left them."""
    written = {write.step.id for write in writes}
    entries = {key: inventory.entries[key] for key in written if key in inventory.entries}
    objects, deleted = {key: live.objects[key] for key in written if key in live.objects}, list(live.deleted)
    for step, body, error in writes:
        if error is not None:
            if step.entry:
                rejected_hash = step.entry.applied_hash if step.action is Action.APPLY else ""
                message = str(error)[:_LONGEST_ERROR]
                since = (entries[step.id].rejected_at or live.time) if rejected_hash else 0
                commit = (entries[step.id].rejected_at_commit or step.entry.changed_at_commit) if rejected_hash else ""
                entries[step.id] = entries[step.id]._replace(
                    error=message, rejected_hash=rejected_hash, rejected_at=since, rejected_at_commit=commit
                )
        elif body is None and step.reason is Reason.HOOK:  # its entry remembers that it has run
            del objects[step.id]
            entries[step.id] = entries[step.id]._replace(uid="")
        elif body is None:
            gone = objects.pop(step.id)
            if entries.pop(step.id).workload:
                deleted.append(gone)
        else:
            objects[step.id] = body
            if step.entry and (not step.entry.obsolete or step.reason is Reason.HOOK):
                uid, fields = body["metadata"]["uid"], fingerprint(body, inventory.owner)
                entries[step.id] = step.entry._replace(
                    uid=uid,
                    managed_fields_hash=fields,
                    error="",
                    rejected_hash="",
                    rejected_at=0,
                    rejected_at_commit="",
                )
    live = replace(live.with_objects(objects, written), deleted=tuple(deleted))
    return inventory.updated({key: entries.get(key) for key in written}), live


def recovered(inventory: Inventory, found: Mapping[ObjectId, Body]) -> Inventory:
    """Return the inventory with an entry for each of these live objects that we applied, and that it lacks.

    Such an entry does not know its commit or its number of copies, so every gate takes the careful side.
    """
    manifests = [
        Manifest(key, body, Position(""))
        for key, body in found.items()
        if key not in inventory.entries and is_applied_by_us(body, inventory.owner)
    ]
    with_data = {manifest.id.namespace for manifest in manifests if is_stateful(manifest)}
    entries = {
        manifest.id: Entry(
            id=manifest.id,
            api_version=manifest.body["apiVersion"],
            origin=_before_split(manifest),
            copies=0,
            workload=is_workload(manifest),
            stateful=manifest.id.namespace in with_data,
            prune=_prune_annotation(manifest),
            uid=manifest.body["metadata"]["uid"],
            replicas=replicas(manifest),
        )
        for manifest in manifests
    }
    return replace(inventory, entries={**inventory.entries, **entries})


def _before_split(manifest: Manifest) -> ObjectId:
    pool = manifest.labels.get(well_known.POOL)
    return manifest.id._replace(name=manifest.id.name.removesuffix(f"-{pool}")) if pool else manifest.id


def gives_up_a_copy(step: Step, inventory: Inventory) -> bool:
    """Return whether a write rests on evidence that something else runs: a prune, a delete hook or a falling share."""
    if not step.writes or step.entry is None:
        return False
    old = inventory.entries.get(step.id)
    is_falling = step.entry.is_divided and old is not None and (step.entry.replicas or 0) < (old.replicas or 0)
    return step.entry.obsolete or is_falling

"""The steps for obsolete objects: inventory entries that the plan no longer puts on the cluster.

An obsolete object is deleted only if it passes all of these, in this order:

1. It is provably ours, is no frozen tenant's (`tenants.py`), is not pending, and has not opted out of pruning.
2. What replaces it is ready (`replacements.py`).
3. A person has approved, where it has data or is one of too many.
4. It is not paused, and nothing still uses it (`in_use.py`).
5. Its turn has come (`order_deletions.py`).

Each is judged afresh on every pass, so a crash, a restart or a skipped commit changes nothing.
"""

from dataclasses import replace

from actuator.model import catalog, well_known
from actuator.model.errors import Position
from actuator.model.inventory import Entry
from actuator.model.objects import CLAIM, NAMESPACE, Body, Manifest, ObjectId, dig
from actuator.model.step import Action, Reason, Step
from actuator.model.workloads import is_stateful, references
from actuator.steps.in_use import keep_what_is_used, with_finalizers
from actuator.steps.inputs import Inputs
from actuator.steps.order_deletions import awaited_by_others, ordered_deletions, with_delete_hooks_due
from actuator.steps.ownership import is_ours, is_shared, keep_annotation
from actuator.steps.replacements import Replacements, is_move
from actuator.steps.tenants import frozen_steps

_LONGEST_REQUEST_SECONDS = 60  # the API server's own default deadline
_SYSTEM_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease", well_known.SYSTEM_NAMESPACE)


def prune_steps(applies: list[Step], inputs: Inputs) -> list[Step]:
    """Return a step for each object that is not desired, with deletions in the order to carry them out."""
    frozen = frozen_steps({step.id for step in applies}, inputs) if inputs.plan.frozen_tenants else []
    return [*frozen, *_obsolete_steps([*applies, *frozen], inputs)]


def _obsolete_steps(applies: list[Step], inputs: Inputs) -> list[Step]:
    desired = {step.id for step in applies}
    entries = [_as_obsolete(entry, inputs) for key, entry in inputs.inventory.entries.items() if key not in desired]
    if not entries:
        return []
    entries.sort(key=lambda entry: (-catalog.stage(entry.id), entry.id))
    entries = with_delete_hooks_due(entries, applies, inputs)
    # All hooks of an app stay until the last has run, since one may be another's account.
    with_hooks_due = {entry.app for entry in entries if entry.hook_phases}
    hooks = {entry.id: entry for entry in entries if entry.hook_revision and entry.app in with_hooks_due}
    # A rejected delete hook replaces nothing. If its error held the deletions, it would never be tried again.
    staying = [*applies, *(Step(Action.KEEP, key, Reason.HOOK, e._replace(error="")) for key, e in hooks.items())]
    prunes = _unordered_steps([entry for entry in entries if entry.id not in hooks], desired, inputs)
    prunes = keep_what_is_used(prunes, staying, inputs)
    if not any(entry.app for entry in entries):
        return prunes
    ordered = ordered_deletions(prunes, list(hooks.values()), applies, inputs)
    # A workload that now waits for its turn still needs what it uses, unless that is what it waits for.
    awaited = {*awaited_by_others(entries), *(entry.id for entry in with_finalizers(prunes, inputs))}
    going = [s for s in ordered if s.id not in hooks and (s.action is Action.DELETE or s.reason is Reason.ORDER)]
    checked = {step.id: step for step in keep_what_is_used(going, staying, inputs) if step.id not in awaited}
    return [checked.get(step.id, step) for step in ordered]


def _unordered_steps(entries: list[Entry], desired: set[ObjectId], inputs: Inputs) -> list[Step]:
    """Return the steps that each obsolete object would have if it were alone on the cluster."""
    desired_uids = {live["metadata"]["uid"] for key, live in inputs.live.objects.items() if key in desired}
    exempt = {entry.id: step for entry in entries if (step := _exemption(entry, desired_uids, inputs))}
    going = [_with_uid(entry, inputs) for entry in entries if entry.id not in exempt]
    over_budget = _is_over_budget(going, len(inputs.inventory.entries) - len(exempt), inputs)
    replacements = Replacements(inputs)
    deletions = [_deletion(entry, over_budget, replacements, inputs) for entry in going]
    return [*exempt.values(), *deletions]


def _as_obsolete(entry: Entry, inputs: Inputs) -> Entry:
    desired_at = inputs.inventory.last_desired(entry)
    if entry.obsolete:
        return entry._replace(desired_at_commit=desired_at)
    return entry._replace(obsolete=True, desired_at_commit=desired_at, error="", rejected_hash="", arriving_from=())


def _with_uid(entry: Entry, inputs: Inputs) -> Entry:
    return entry._replace(uid=inputs.live.objects[entry.id]["metadata"]["uid"])


def _exemption(entry: Entry, desired_uids: set[str], inputs: Inputs) -> Step | None:
    """Return the step for an obsolete object that is not up for deletion at all."""
    live = inputs.live.objects.get(entry.id)
    if error := inputs.live.unreadable.get(entry.id.group_kind):
        return Step(Action.WAIT, entry.id, Reason.UNREADABLE, entry, error)
    if live is None:
        return Step(Action.KEEP, entry.id, Reason.GONE, _while_apply_may_land(entry, inputs.live.time))
    if live["metadata"]["uid"] in desired_uids:  # git has given a cluster-scoped object another namespace
        return Step(Action.KEEP, entry.id, Reason.GONE, None)
    if not is_ours(entry, live, inputs.inventory.owner):
        detail = "not pruned, because its owner label or UID has changed"
        return Step(Action.KEEP, entry.id, Reason.DISOWNED, None, detail)
    if live["metadata"].get("deletionTimestamp"):
        detail = "it is being deleted"
        if finalizers := live["metadata"].get("finalizers"):
            detail += f", once its finalizer {finalizers[0]} has run; if that never happens, remove the finalizer"
        return Step(Action.WAIT, entry.id, Reason.TERMINATING, entry, detail)
    if pending := [group.pending for group in inputs.plan.groups_of(entry.origin) if group.pending]:
        return Step(Action.KEEP, entry.id, Reason.PENDING, entry, pending[0])
    if why := _protection(entry, live, inputs.inventory.owner):
        return Step(Action.KEEP, entry.id, Reason.PROTECTED, entry, f"not pruned, because {why}")
    return None


def _while_apply_may_land(entry: Entry, now: float) -> Entry | None:
    """Return the entry of an absent object, or None once it can be forgotten.

    An apply that got no answer may still be on its way, and would create an object that nothing lists.
    """
    if entry.uid or entry.applied_hash or (entry.hook_revision and not entry.hook_phases):
        return None
    since = entry.absent_since or now
    return entry._replace(absent_since=since) if now - since < _LONGEST_REQUEST_SECONDS else None


def _protection(entry: Entry, live: Body, owner: str) -> str | None:
    if entry.id.group_kind == NAMESPACE and entry.id.name in _SYSTEM_NAMESPACES:
        return "it is a system namespace"
    if entry.id.group_kind == NAMESPACE and is_shared(live, owner):
        return "another repo manages it too"
    if annotation := keep_annotation(live):
        return f"it has {annotation}"
    if entry.prune is False:
        return "its manifest opted out of pruning"
    if (
        entry.id.group_kind in catalog.KEPT_BY_DEFAULT
        and dig(live, "metadata", "annotations", well_known.PRUNE) != "true"
    ):
        return f'a {entry.id.kind} goes only with {well_known.PRUNE}: "true"'
    return None


def _counts_against_budget(entry: Entry, inputs: Inputs) -> bool:
    """Return whether a deletion counts against the budget.

    Moves do not, even of shares to fewer clusters. Nor does what leaves a draining cluster and runs on elsewhere.
    """
    if inputs.plan.clusters[inputs.cluster].draining and inputs.planned(entry.origin):
        return False
    is_redivided = any(group.decision and group.shares for group in inputs.plan.groups_of(entry.origin))
    return not is_move(entry, inputs) and not is_redivided


def _is_over_budget(going: list[Entry], total: int, inputs: Inputs) -> bool:
    budget = inputs.plan.repo.settings.deletion_budget
    removals = sum(
        _counts_against_budget(entry, inputs) and not inputs.is_approved(entry.uid, entry.held_at_commit)
        for entry in going
    )
    return removals > budget.objects and removals * 100 > budget.percent * total


def _deletion(entry: Entry, over_budget: bool, replacements: Replacements, inputs: Inputs) -> Step:
    reason = Reason.MOVED if is_move(entry, inputs) else Reason.REMOVED
    wait = replacements.wait(entry, reason)
    if not inputs.is_approved(entry.uid, entry.held_at_commit):
        # Data is held only once there is somewhere for a person to copy it to.
        if (entry.held_at_commit or not wait) and (data := _data_step(entry, reason, replacements, inputs)):
            return data
        if entry.held_at_commit or (over_budget and _counts_against_budget(entry, inputs)):
            return _hold(entry, Reason.BUDGET, "over the deletion budget", inputs)
    if wait:
        return wait
    if pause := inputs.pause(entry.id):
        return Step(Action.HOLD, entry.id, Reason.PAUSED, entry, pause)
    return Step(Action.DELETE, entry.id, reason, entry)


def _hold(entry: Entry, reason: Reason, why: str, inputs: Inputs) -> Step:
    held = entry._replace(held_at_commit=entry.held_at_commit or inputs.commit)
    detail = f"{why}; release it with actuator approve"
    return Step(Action.HOLD, entry.id, reason, held, detail, approval_commit=held.held_at_commit)


def _data_step(entry: Entry, reason: Reason, replacements: Replacements, inputs: Inputs) -> Step | None:
    """Return a hold, or a wait, if deleting an obsolete object could lose data that no other cluster has."""
    planned = inputs.planned(entry.origin)
    if not entry.stateful or inputs.cluster in planned:
        return None
    hold = _hold(entry, Reason.STATEFUL, "its group has data here", inputs)
    if not planned:
        return hold if _loses_its_data(entry, replacements, inputs) else None
    # Divided replicas go on elsewhere, even where the clusters get fewer.
    if reason is Reason.MOVED or entry.is_divided:
        return hold
    if not entry.workload:
        return None
    survivors = [name for name in planned if _has_had_it_as_long(name, entry, inputs)]
    if any(inputs.is_ready(name, planned[name]) for name in survivors):
        return None
    undecided = [*survivors, *(name for name in planned if name not in inputs.current_reports)]
    if entry.held_at_commit or not undecided:
        return hold
    if inputs.is_approved(entry.uid, entry.desired_at_commit):
        return None
    not_ready = inputs.describe_wait(undecided, inputs.plan.groups_of(entry.origin))
    detail = f"its group has data here, and the copy that may have it too is {not_ready}; actuator approve releases it"
    step = Step(Action.WAIT, entry.id, Reason.STATEFUL, entry, detail, awaits=tuple(undecided))
    return replace(step, approval_commit=entry.desired_at_commit)


def _has_had_it_as_long(cluster: str, entry: Entry, inputs: Inputs) -> bool:
    """Return whether a cluster's copy is at least as old as this one.

    A copy that was created after this one started empty, however healthy it is.
    """
    report = inputs.current_reports.get(cluster)
    return any(
        item.origin == entry.origin and inputs.history.contains(entry.created_at_commit, item.created_at_commit)
        for item in (report.data if report else ())
    )


def _loses_its_data(entry: Entry, replacements: Replacements, inputs: Inputs) -> bool:
    """Return whether a workload that is placed nowhere takes its data along, or leaves it behind in a rename."""
    live = inputs.live.objects[entry.id]
    if not entry.workload or entry.prune or not is_stateful(Manifest(entry.id, live, Position(""))):
        return False
    if catalog.is_custom(entry.id.group_kind) or dig(live, "spec", "volumeClaimTemplates"):
        return True
    # What it only mounts outlives it. That is lost only to a server that carries on under another name, without it.
    if entry.id.kind in ("CronJob", "DaemonSet", "Job"):
        return False
    claims = [key for key in references(live, entry.id.namespace) if key.group_kind == CLAIM]
    keeps_its_claims = bool(claims) and all(inputs.cluster in inputs.planned(key) for key in claims)
    return not keeps_its_claims and replacements.may_be_renamed(entry)

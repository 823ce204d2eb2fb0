"""Holds the objects that have dropped out of the plan, though no edit removed them or sent them elsewhere.

A mistyped label, path or value makes a plan lose an object just as deleting its manifest does. So for each object that
leaves, `files.py` looks whether git still has its manifest, `renders.py` why its chart no longer renders it, and
`labels.py` why its placement no longer selects this cluster.

A dropped object is not obsolete. Its entry stays as it is, so that mending the slip runs no hook and restarts nothing.
It becomes obsolete, and meets every rule for deletions, once its manifest goes or a person approves.
"""

from collections.abc import Sequence
from dataclasses import replace

from actuator.model.entry import Entry
from actuator.model.helm import release_of
from actuator.model.step import Action, Blocker, Reason, Step
from actuator.steps.dropped.files import StillWritten
from actuator.steps.dropped.labels import MistypedLabels
from actuator.steps.dropped.renders import Renders
from actuator.steps.finished import entry_says_finished
from actuator.steps.inputs import Inputs
from actuator.steps.prune import is_prunable
from actuator.steps.resolver import waiting
from actuator.steps.rules.replacements import is_move


def dropped_steps(staying: Sequence[Step], inputs: Inputs) -> list[Step]:
    """Return a step that changes nothing for each dropped object that has none among `staying`."""
    leaving = [entry for entry in sorted(inputs.entries_but(staying)) if not _is_accounted_for(entry, inputs)]
    # Kept Namespaces and the like gather over the years, and looking for each one's manifest would plan its commit.
    leaving = [entry for entry in leaving if _may_be_lost(entry, inputs)]
    if not leaving:
        return []
    written, renders, labels = StillWritten(inputs), Renders(inputs), MistypedLabels(inputs)
    dropped = []
    for entry in leaving:
        release = release_of(entry.app)
        if release and renders.is_placed_here(release):
            blocker = renders.blocker(entry, release)
        else:
            blocker = written.blocker(entry, release or entry.origin) or labels.blocker(entry)
        if blocker:
            dropped.append((_unchanged(entry, inputs), blocker))
    held = [
        step for entry, blocker in dropped if not _has_run(entry, inputs) and (step := _hold(entry, blocker, inputs))
    ]
    # Forgetting a hook or a finished Job would run it again. It needs no approval, and goes with the rest of its app.
    apps = {step.entry.app for step in held if step.entry}
    runs = [(entry, blocker) for entry, blocker in dropped if _has_run(entry, inputs) and entry.app in apps]
    return held + [Step(Action.KEEP, entry.id, blocker.reason, entry, blocker.why) for entry, blocker in runs]


def _is_accounted_for(entry: Entry, inputs: Inputs) -> bool:
    """Return whether the plan itself says what becomes of an object: it moves, is split anew, or is pending."""
    is_pending = any(group.pending for group in inputs.plan.groups_of(entry.origin))
    has_moved = bool(entry.planned.copies) and is_move(entry, inputs)
    return is_pending or has_moved or inputs.cluster in inputs.planned(entry.origin)


def _may_be_lost(entry: Entry, inputs: Inputs) -> bool:
    """Return whether taking an entry for obsolete could delete an object, or forget a run."""
    return _has_run(entry, inputs) or entry.id.group_kind in inputs.live.unreadable or is_prunable(entry, inputs)


def _has_run(entry: Entry, inputs: Inputs) -> bool:
    """Return whether an entry is mainly the record of a run."""
    return bool(entry.hook) or (entry_says_finished(entry) and entry.id not in inputs.live.objects)


def _unchanged(entry: Entry, inputs: Inputs) -> Entry:
    """Return an entry in no group, since its group must not pass for ready, with the commit that last desired it."""
    return entry._replace(groups=()).with_removal(desired_at_commit=inputs.inventory.last_desired(entry))


def _hold(entry: Entry, blocker: Blocker, inputs: Inputs) -> Step | None:
    """Return the hold of a dropped object, or None if its deletion is approved."""
    if error := inputs.live.unreadable.get(entry.id.group_kind):
        return waiting(entry.id, entry, Blocker(Reason.UNREADABLE, error))
    entry = entry.with_applied(uid=inputs.live.objects[entry.id]["metadata"]["uid"])
    if blocker.reason is Reason.PENDING:
        return waiting(entry.id, entry, blocker)
    if inputs.is_approved(entry.uid, entry.desired_at_commit):
        return None
    return waiting(entry.id, entry, replace(blocker, needs_person=True, approval_commit=entry.desired_at_commit))

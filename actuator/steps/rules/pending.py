"""Whatever is pending stays as it runs, with all that its app has beside it and all that it depends on."""

from actuator.model.entry import Entry
from actuator.model.helm import release_of
from actuator.model.step import Blocker, Reason
from actuator.steps.inputs import Inputs
from actuator.steps.rules.draft import Blocked, Draft


def while_its_app_is_pending(draft: Draft) -> Blocked:
    """Remove nothing of a pending release, nor what a source has in the namespace of a group that is pending here.

    A source may be the whole repo, so its other namespaces go on. So does whatever moves to another cluster.
    """
    inputs = draft.inputs
    if not inputs.plan.pending:
        return
    here = [step.entry for step in draft.staying if step.entry] + [entry for _, entry in draft.remaining]
    pending = {(entry.app, entry.id.namespace): why for entry in here if (why := _why_pending(entry, inputs))}
    for step in draft.writes:
        if (entry := step.entry) is None or inputs.planned(entry.origin):
            continue
        of_release = inputs.plan.groups_of(release) if (release := release_of(entry.app)) else []
        why = next((group.pending for group in of_release if group.pending), None)
        if why := why or pending.get((entry.app, entry.id.namespace)):
            yield step, _kept(f"{entry.app or 'its namespace'} has a pending group here: {why}")


def _why_pending(entry: Entry, inputs: Inputs) -> str | None:
    """Say why an object's group is pending. A supporting object that a placed group shares shows nothing."""
    if entry.groups and not entry.obsolete:
        return None
    groups = (group for group in inputs.plan.groups_of(entry.origin) if group.pending)
    return next((g.pending for g in groups if entry.workload or g.main_members is g.members), None)


def under_pending_dependents(draft: Draft) -> Blocked:
    """Delete nothing of an app while one that depends on it is kept here: as pending, dropped or frozen."""
    kept = (step.entry for step in draft.staying if step.entry and not step.entry.groups)
    dependents = {name: entry for entry in kept for name in entry.membership.depends_on}
    for step in draft.writes if dependents else ():
        if step.entry and (dependent := dependents.get(step.entry.app)):
            why = f"{dependent.app} depends on {step.entry.app}, and {dependent.id} stays here until it is placed"
            yield step, _kept(why)


def _kept(why: str) -> Blocker:
    return Blocker(Reason.PENDING, why, needs_person=True, is_intended=True)

"""Stops the writes that a person has paused, and those for which this commit may be the wrong one."""

from actuator.model.guarded import Guarded
from actuator.model.step import Action, Blocker, Reason, Step
from actuator.steps.inputs import Inputs, Restriction
from actuator.steps.rules.draft import Blocked, Draft


def while_paused(draft: Draft) -> Blocked:
    """Write nothing to a paused cluster, namespace or object. A current object is marked too, so `status` shows it."""
    for step in draft.steps:
        if (pause := draft.inputs.pause(step.id)) and (step.writes or _is_current_object(step)):
            is_put_off = _is_change(step, draft.inputs)  # unlike drift, which is what a pause is for
            yield step, Blocker(Reason.PAUSED, pause, needs_person=is_put_off, is_intended=not is_put_off)


def _is_current_object(step: Step) -> bool:
    return step.action is Action.KEEP and not step.is_obsolete and not step.is_left_for_good and not step.is_hook


def _is_change(step: Step, inputs: Inputs) -> bool:
    """Return whether a step carries out a commit, as opposed to repairing drift or tidying a hook's last run away."""
    if not step.writes or step.entry is None or step.entry.obsolete:
        return step.writes
    if step.entry.hook:
        return bool(step.entry.hook.phases)
    return not inputs.has_applied(step.entry)


def while_restricted(draft: Draft) -> Blocked:
    """Delete nothing under a Restriction. With `create_all_but`, only create, and only what is not in doubt."""
    if (restriction := draft.inputs.restriction) is None:
        return
    blocker = Blocker(Reason.FROZEN, restriction.reason)
    stopped = [step for step in draft.writes if not step.is_hook and _is_restricted(step, restriction, draft.inputs)]
    yield from ((step, blocker) for step in stopped)
    apps = {step.entry.app for step in stopped if step.entry}
    for step in draft.writes:
        if (entry := step.entry) and entry.hook:
            guards_stopped = not apps.isdisjoint(Guarded.by(entry).apps)
            is_in_doubt = guards_stopped or entry.origin in (restriction.create_all_but or ())
            if entry.obsolete or (entry.hook.phases and is_in_doubt):
                yield step, blocker


def _is_restricted(step: Step, restriction: Restriction, inputs: Inputs) -> bool:
    if step.action is Action.DELETE:
        return True
    if restriction.create_all_but is None or step.entry is None:
        return False
    is_created = step.id not in inputs.live.objects and step.entry.origin not in restriction.create_all_but
    return not is_created and not inputs.has_applied(step.entry)

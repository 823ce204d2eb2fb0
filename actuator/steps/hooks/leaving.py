"""Works out which delete hooks are due, and drafts their steps. They run when what they guard leaves the cluster.

Git may no longer have such a hook, so it is taken from the last commit that had it.
"""

from collections.abc import Sequence
from dataclasses import replace

from actuator.model.entry import Entry
from actuator.model.guarded import Guarded
from actuator.model.step import Action, Blocker, Reason, Step
from actuator.steps.apps import Apps
from actuator.steps.handover import sent_release
from actuator.steps.hooks.runs import hook_step, run_of
from actuator.steps.inputs import Inputs
from actuator.steps.recovery import last_manifest
from actuator.steps.renders import as_last_rendered
from actuator.steps.resolver import waiting


def without_leaving_hooks(staying: Sequence[Step], inputs: Inputs) -> list[Step]:
    """Return the steps but for delete hooks that git keeps here while what they guard leaves.

    Such a hook counts as obsolete until it has run, and so runs as if it left too.
    """
    recorded = inputs.inventory.entries
    desired = (step.entry for step in staying if step.entry and _runs_on_delete(step.entry))
    pairs = ((recorded.get(new.id), new) for new in desired)
    hooks = [old for old, new in pairs if old and _runs_on_delete(old) and Guarded.by(old) == Guarded.by(new)]
    if not hooks:
        return list(staying)
    apps = Apps((step.entry for step in staying if step.entry), inputs)
    leaving = {hook.id: hook for hook in hooks if apps.is_leaving(Guarded.by(hook))}
    unfinished = {
        Guarded.by(hook)
        for hook in leaving.values()
        if (hook.obsolete and hook.hook_phases) or not all(e.obsolete for e in apps.recorded_members(Guarded.by(hook)))
    }
    return [step for step in staying if step.id not in leaving or Guarded.by(leaving[step.id]) not in unfinished]


def _runs_on_delete(entry: Entry) -> bool:
    return bool(entry.hook and entry.hook.delete_phases)


def with_delete_phases_due(hook: Entry, apps: Apps, inputs: Inputs) -> Entry:
    """Return an obsolete hook's entry with the delete phases that it has yet to run."""
    assert hook.hook
    if not inputs.inventory.entries[hook.id].obsolete:  # this commit has made it so
        guarded = _leaving_with(hook, apps)
        is_due = hook.planned.prune is not False and apps.is_leaving(guarded) and not sent_release(hook, inputs)
        hook = guarded.recorded_in(hook).with_hook(phases=hook.hook.delete_phases if is_due else (), failure="")
        return _with_run_in_progress(hook, inputs) or hook.with_applied(changed_at_commit=inputs.commit)
    # The hook may be a backup. Whoever passes --allow-deletes has not seen it fail, so only an Approval skips it.
    is_skipped = _has_failed(hook) and inputs.has_approval_file(hook.uid_to_approve, hook.desired_at_commit)
    if hook.hook_phases and (is_skipped or apps.stays(Guarded.by(hook))):
        return hook.with_hook(phases=())._replace(rejection=None)
    return hook


def _with_run_in_progress(hook: Entry, inputs: Inputs) -> Entry | None:
    """Return a rebuilt entry that goes on with the run that the lost inventory had started, if there is one."""
    assert hook.hook
    revision, _, rest = run_of(inputs.live.objects.get(hook.id)).partition("/")
    phase, _, due_at = rest.partition("/")
    if hook.hook.revision or phase not in hook.hook_phases:
        return None
    # A backup from before a revert is no backup of what has happened since.
    last_desired = hook.applied.created_at_commit
    if due_at == last_desired or not inputs.history.contains(due_at, last_desired):
        return None
    phases = hook.hook_phases[hook.hook_phases.index(phase) :]
    return hook.with_hook(revision=revision, phases=phases).with_applied(changed_at_commit=due_at)


def _leaving_with(hook: Entry, apps: Apps) -> Guarded:
    """Return what a hook guards, or where its whole source goes, those of the guarded apps that go along."""
    guarded = Guarded.by(hook)
    if len(guarded.apps) == 1 or apps.stays(Guarded((hook.app,))):
        return guarded
    return guarded._replace(apps=tuple(app for app in guarded.apps if not apps.stays(guarded._replace(apps=(app,)))))


def draft_delete_hooks(hooks: Sequence[Entry], prunes: Sequence[Step], inputs: Inputs) -> list[Step]:
    """Return what each obsolete hook needs next. None runs for a workload that is kept from pruning."""
    recorded, live = inputs.inventory.entries, inputs.live.objects
    running_on = [recorded[s.id] for s in prunes if s.is_left_for_good and s.id in live and recorded[s.id].workload]
    spared = {hook.id for hook in hooks if any(Guarded.by(hook).covers(kept.app, kept.id) for kept in running_on)}
    return [_draft(hook.with_hook(phases=()) if hook.id in spared else hook, inputs) for hook in hooks]


def _draft(hook: Entry, inputs: Inputs) -> Step:
    if not hook.hook_phases:
        return Step(Action.KEEP, hook.id, Reason.CURRENT, hook)
    manifest = last_manifest(hook, inputs)
    if manifest and manifest.hook and (filled := as_last_rendered(manifest, inputs)):
        step = hook_step(filled, hook, inputs)
    else:
        commit = hook.applied.created_at_commit or hook.desired_at_commit
        why = f"this {hook.hook_phases[0]} hook is in commit {commit[:8]}, which cannot be read"
        why = f"the values of this {hook.hook_phases[0]} hook are lost" if manifest and manifest.hook else why
        step = waiting(hook.id, hook.with_hook(failure=why), Blocker(Reason.HOOK, why, needs_person=True))
    if step.entry and step.is_due_hook and _has_failed(step.entry):
        detail = f"{step.detail}; to skip it, run actuator approve"
        return replace(step, detail=detail, approval_commit=hook.desired_at_commit)
    return step


def _has_failed(hook: Entry) -> bool:
    return bool(hook.rejection or (hook.hook and hook.hook.failure))

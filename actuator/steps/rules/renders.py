"""Writes nothing of a release that is rendered at apply, until this cluster has its render."""

from actuator.model.objects import NAMESPACE
from actuator.model.step import Blocker, Reason
from actuator.steps.renders import current_render, releases_here
from actuator.steps.rules.draft import Blocked, Draft

_BEING_RENDERED = Blocker(Reason.RENDER, "its release has yet to be rendered here")


def until_rendered(draft: Draft) -> Blocked:
    """Stop every write of such a release. The reconciler renders it once this is all that one of them waits for."""
    inputs, releases = draft.inputs, releases_here(draft.inputs)
    if not (inputs.renders and inputs.renders.may_render):
        return
    missing = {app for app in releases if current_render(app, inputs) is None}
    # A Namespace's entry names no app, since it waits for none.
    namespaces = {
        key: app
        for app in missing
        for key, manifest in releases[app].preview.items()
        if key.group_kind == NAMESPACE and manifest.has_secrets
    }
    for step in draft.writes if missing else ():
        if (app := namespaces.get(step.id) or (step.entry.app if step.entry else "")) in missing:
            yield step, inputs.renders.failures.get(app, _BEING_RENDERED)


def left_out_of_the_render(draft: Draft) -> Blocked:
    """Hold what the preview has and this cluster's render has lost, as when a Secret with values is emptied."""
    inputs, releases = draft.inputs, releases_here(draft.inputs)
    for step, entry in draft.deletions if releases else ():
        manifest = releases[entry.app].preview.get(entry.origin) if entry.app in releases else None
        if entry.hook or not (manifest and manifest.at_apply) or manifest.at_apply.only_on:
            continue
        kept, since = current_render(entry.app, inputs), entry.desired_at_commit
        if kept and entry.origin in kept.absent and not inputs.is_approved(entry.uid, since):
            why = f"{entry.app} no longer renders it on this cluster"
            remedy = "check the Secrets that it reads, or to delete it, run actuator approve"
            yield step, Blocker(Reason.DROPPED, why, remedy, needs_person=True, approval_commit=since)

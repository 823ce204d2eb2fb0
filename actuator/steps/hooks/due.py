"""Works out which runs each hook owes, and drafts its next step.

A hook's entry holds the revision of its app that it last saw, and the phases that it has yet to run for that revision.
Git no longer has the delete hooks of an app that is leaving, so those are taken from the last commit that had them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from actuator.model import catalog
from actuator.model.entry import Entry
from actuator.model.hooks import Hook, Phase
from actuator.model.objects import Manifest, ObjectId, digest
from actuator.model.plan import Copy, render_groups
from actuator.model.step import Action, Blocker, Reason, Step
from actuator.model.workloads import replicas, with_replicas
from actuator.steps.apps import HOLDERS, Apps
from actuator.steps.hooks.runs import cleanup_step, hook_step, run_of
from actuator.steps.inputs import Inputs
from actuator.steps.resolver import waiting


def draft_hooks(copies: Sequence[Copy], entries: Mapping[ObjectId, Entry], inputs: Inputs) -> dict[ObjectId, Step]:
    """Return a step for each hook among these desired objects, whose entries are given."""
    by_app: dict[str, list[Copy]] = {copy.manifest.app: [] for copy in copies if copy.manifest.hook}
    if not by_app:
        return {}
    for copy in copies:
        if copy.manifest.app in by_app and entries[copy.id].app:
            by_app[copy.manifest.app].append(copy)
    apps, found = Apps(entries.values(), inputs), dict[ObjectId, Step]()
    for app, members in by_app.items():
        revision = _Revision(members, apps.is_installed(app), inputs)
        hooks = [copy.manifest for copy in members if copy.manifest.hook]
        steps = [hook_step(hook, revision.with_phases_due(hook, entries[hook.id]), inputs) for hook in hooks]
        if not any(step.is_due_hook for step in steps):  # until then, one hook may be another's service account
            steps = [cleanup_step(hook, step, inputs) for hook, step in zip(hooks, steps, strict=True)]
        found |= {step.id: step for step in steps}
    return found


class _Revision:
    """What an app asks of one cluster at this commit, and which runs that makes due."""

    def __init__(self, copies: Sequence[Copy], is_installed: bool, inputs: Inputs) -> None:
        self._manifests, self._is_installed, self._inputs = [copy.manifest for copy in copies], is_installed, inputs
        # A new share of replicas is no change of the app.
        self._hash = digest(sorted(_without_share(copy).hash for copy in copies))

    def with_phases_due(self, manifest: Manifest, entry: Entry) -> Entry:
        """Return a hook's entry with the phases that it has yet to run."""
        assert manifest.hook
        old = self._inputs.inventory.entries.get(manifest.id)
        if old and old.hook and old.hook.revision == self._hash and not old.obsolete:
            entry = entry.with_hook(revision=self._hash, phases=old.hook.phases, failure=old.hook.failure)
            created_at, due_at = old.applied.created_at_commit, old.applied.changed_at_commit
            return entry.with_applied(created_at_commit=created_at, changed_at_commit=due_at)
        # An install that a new commit overtakes before its post-install hook has run still owes that run.
        owed = set(old.hook_phases if old else ()) & {*manifest.hook.on_install, *manifest.hook.on_upgrade}
        phases = tuple(phase.value for phase in Phase if phase in owed or phase in self._phases(manifest.hook))
        run, due_at = run_of(self._inputs.live.objects.get(manifest.id)), self._inputs.commit
        if run.startswith(self._hash) and not (old and old.hook):  # the inventory was lost during this run
            due_at = run.rpartition("/")[2]
        return entry.with_hook(revision=self._hash, phases=phases).with_applied(changed_at_commit=due_at)

    def _phases(self, hook: Hook) -> tuple[Phase, ...]:
        if self._was_applied_without_order:
            return ()
        if self._is_installed:
            return hook.on_upgrade
        if not self._is_running():
            return hook.on_install
        # The app is being adopted, or its inventory was lost. Only a run of ours for another revision shows a change.
        runs = [run_of(self._inputs.live.objects.get(item.id)) for item in self._manifests if item.hook]
        return hook.on_upgrade if any(run and not run.startswith(self._hash) for run in runs) else ()

    @cached_property
    def _was_applied_without_order(self) -> bool:
        """Return whether actuator 0.1 applied this very revision, with its hooks as ordinary objects."""
        entries = [self._inputs.inventory.entries.get(manifest.id) for manifest in self._manifests]
        return all(
            entry and not entry.hook and entry.applied.hash == manifest.hash
            for entry, manifest in zip(entries, self._manifests, strict=True)
        )

    def _is_running(self) -> bool:
        ordinary = [item.id for item in self._manifests if not item.hook and item.id.group_kind not in HOLDERS]
        workloads = [key for key in ordinary if key.group_kind in catalog.WORKLOADS]
        return any(key in self._inputs.live.objects for key in workloads or ordinary)


def _without_share(copy: Copy) -> Manifest:
    is_divided = (copy.variant.shares or copy.variant.pools) and replicas(copy.manifest) is not None
    return with_replicas(copy.manifest, 1) if is_divided else copy.manifest


# Delete hooks


def with_delete_phases_due(hook: Entry, apps: Apps, inputs: Inputs) -> Entry:
    """Return an obsolete hook's entry with the delete phases that it has yet to run."""
    assert hook.hook
    if not inputs.inventory.entries[hook.id].obsolete:  # this commit has made it so
        is_due = hook.planned.prune is not False and apps.is_leaving(hook.app)
        hook = hook.with_hook(phases=hook.hook.delete_phases if is_due else (), failure="")
        return hook.with_applied(changed_at_commit=inputs.commit)
    # The hook may be a backup. Whoever passes --allow-deletes has not seen it fail, so only an Approval skips it.
    is_skipped = _has_failed(hook) and inputs.has_approval_file(hook.uid_to_approve, hook.desired_at_commit)
    if hook.hook_phases and (is_skipped or apps.stays(hook.app)):
        return hook.with_hook(phases=())._replace(rejection=None)
    return hook


def draft_delete_hook(entry: Entry, inputs: Inputs) -> Step:
    """Return what an obsolete hook needs next, if its turn has come."""
    desired_at = entry.desired_at_commit
    if not entry.hook_phases:
        return Step(Action.KEEP, entry.id, Reason.CURRENT, entry)
    if manifest := _last_manifest(entry, inputs):
        step = hook_step(manifest, entry, inputs)
    else:
        why = f"this {entry.hook_phases[0]} hook is in commit {desired_at[:8]}, which cannot be read"
        step = waiting(entry.id, entry.with_hook(failure=why), Blocker(Reason.HOOK, why, needs_person=True))
    if step.entry and step.is_due_hook and _has_failed(step.entry):
        return replace(step, detail=f"{step.detail}; to skip it, run actuator approve", approval_commit=desired_at)
    return step


def _last_manifest(hook: Entry, inputs: Inputs) -> Manifest | None:
    """Return a hook as the cluster last had it, even if its group was pending then."""
    plan, cluster = inputs.history.plan_at(hook.desired_at_commit), inputs.cluster
    groups = plan.groups_of(hook.origin) if plan else []
    groups = [group for group in groups if cluster in group.clusters] or [group for group in groups if group.pending]
    return next((c.manifest for c in render_groups(groups, cluster) if c.id == hook.id and c.manifest.hook), None)


def _has_failed(hook: Entry) -> bool:
    return bool(hook.rejection or (hook.hook and hook.hook.failure))

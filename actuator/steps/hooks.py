"""Runs hooks: once for each change of their release or source on a cluster.

A hook's entry holds the revision that it last saw, and the phases that it has yet to run for that. The object of each
run is annotated with the revision, the phase and the commit at which it became due. So after a crash the run is found
again, and after a revert an old run does not pass for the new one.
A finished run is recorded before its object is deleted. `order.py` says when a run may start.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from actuator.health import assess
from actuator.model import catalog, well_known
from actuator.model.health import HealthStatus
from actuator.model.hooks import Phase, hook_of
from actuator.model.inventory import Entry
from actuator.model.objects import (
    CRD,
    JOB,
    NAMESPACE,
    Body,
    Manifest,
    ObjectId,
    dig,
    dig_map,
    dig_maps,
    digest,
    put,
    without,
)
from actuator.model.plan import Copy
from actuator.model.step import Action, Reason, Step
from actuator.model.workloads import RUN_TO_COMPLETION, replicas, with_replicas
from actuator.steps.bodies import apply_step
from actuator.steps.inputs import Inputs
from actuator.steps.ownership import claimant, is_ours, keep_annotation, marked_owner

_TIME_TO_LIVE = ("spec", "ttlSecondsAfterFinished")
HOLDERS = (NAMESPACE, CRD)  # they come before every hook, so they do not show that anything is installed


class Revision:
    """What a release or source asks of one cluster at this commit, and what that means for its hooks."""

    def __init__(self, copies: Sequence[Copy], entries: Iterable[Entry], inputs: Inputs) -> None:
        """Set it up from the app's copies, and the inventory's entries that are, or were, the app's."""
        self._manifests, self._entries, self._inputs = [copy.manifest for copy in copies], list(entries), inputs
        self._copies = copies

    @cached_property
    def hash(self) -> str:
        """Return a hash of the app's manifests. A new share of replicas is no change of the app."""
        return digest(sorted(_without_share(copy).hash for copy in self._copies))

    def with_phases_due(self, manifest: Manifest, entry: Entry) -> Entry:
        """Return a hook's entry with the phases that it has yet to run."""
        old = self._inputs.inventory.entries.get(manifest.id)
        if old and old.hook_revision == self.hash and not old.obsolete:
            state = {name: getattr(old, name) for name in ("hook_phases", "hook_failure", "changed_at_commit")}
            return entry._replace(hook_revision=self.hash, created_at_commit=old.created_at_commit, **state)
        assert manifest.hook
        # An install that never got as far as its last hooks still owes them.
        owed = set(old.hook_phases if old else ()) & {*manifest.hook.on_install, *manifest.hook.on_upgrade}
        phases = tuple(phase.value for phase in Phase if phase in owed or phase in self._phases(manifest))
        run, due_at = _run_of(self._inputs.live.objects.get(manifest.id)), self._inputs.commit
        if run.startswith(self.hash) and not (old and old.hook_revision):  # the inventory was lost during this run
            due_at = run.rpartition("/")[2]
        return entry._replace(hook_revision=self.hash, hook_phases=phases, changed_at_commit=due_at)

    def _phases(self, manifest: Manifest) -> tuple[Phase, ...]:
        assert manifest.hook
        if self._was_applied_without_order:
            return ()
        if self._was_installed_by_us:
            return manifest.hook.on_upgrade
        if not self._is_running():
            return manifest.hook.on_install
        # It is being adopted, or its inventory was lost. Only a run of ours for another revision shows a change.
        runs = [_run_of(self._inputs.live.objects.get(item.id)) for item in self._manifests if item.hook]
        return manifest.hook.on_upgrade if any(run and not run.startswith(self.hash) for run in runs) else ()

    @cached_property
    def _was_applied_without_order(self) -> bool:
        """Return whether version 0.1 applied this very revision, with its hooks as ordinary objects."""
        entries = [self._inputs.inventory.entries.get(manifest.id) for manifest in self._manifests]
        return all(
            entry and not entry.hook_revision and entry.applied_hash == manifest.hash
            for entry, manifest in zip(entries, self._manifests, strict=True)
        )

    @cached_property
    def _was_installed_by_us(self) -> bool:
        if all(manifest.hook or manifest.id.group_kind in HOLDERS for manifest in self._manifests):
            return any(entry.hook_revision and not entry.hook_phases for entry in self._entries)
        live, owner = self._inputs.live.objects, self._inputs.inventory.owner
        # An entry that was rebuilt from the cluster has no count of copies.
        ordinary = (e for e in self._entries if e.copies and not e.hook_revision and e.id.group_kind not in HOLDERS)
        return any(entry.uid or (entry.id in live and is_ours(entry, live[entry.id], owner)) for entry in ordinary)

    def _is_running(self) -> bool:
        ordinary = [item.id for item in self._manifests if not item.hook and item.id.group_kind not in HOLDERS]
        workloads = [key for key in ordinary if key.group_kind in catalog.WORKLOADS]
        return any(key in self._inputs.live.objects for key in workloads or ordinary)


def _without_share(copy: Copy) -> Manifest:
    is_divided = (copy.variant.shares or copy.variant.pools) and replicas(copy.manifest) is not None
    return with_replicas(copy.manifest, 1) if is_divided else copy.manifest


def hook_step(manifest: Manifest, entry: Entry, inputs: Inputs) -> Step:
    """Return what a hook needs next, if its turn has come. The entry has the phases that are still due."""
    if error := inputs.live.unreadable.get(entry.id.group_kind):
        return Step(Action.WAIT, entry.id, Reason.UNREADABLE, entry, error)
    live = inputs.live.objects.get(entry.id)
    is_marked = live is not None and marked_owner(live) == inputs.inventory.owner
    entry = entry._replace(uid=live["metadata"]["uid"] if live and is_marked else "")
    if not entry.hook_phases:
        entry = entry._replace(applied_hash=manifest.hash, error="", rejected_hash="")
        return Step(Action.KEEP, entry.id, Reason.CURRENT, entry)
    run = f"{entry.hook_revision}/{entry.hook_phases[0]}/{entry.changed_at_commit}"
    if live is None:
        return _step_without_object(manifest, entry, run, inputs)
    if live["metadata"].get("deletionTimestamp"):
        return Step(Action.WAIT, entry.id, Reason.TERMINATING, entry, "it is being deleted")
    if is_marked and _run_of(live) == run:
        return _step_for_run(manifest, entry, live, inputs)
    return _step_for_earlier_object(manifest, entry, live, run, inputs)


def _step_without_object(manifest: Manifest, entry: Entry, run: str, inputs: Inputs) -> Step:
    assert manifest.hook
    if entry.hook_failure and manifest.hook.delete_on_failure:
        return _failed(entry, "" if entry.obsolete else f"commit a change to {entry.app}")
    return _start(manifest, entry, run, inputs)


def _start(manifest: Manifest, entry: Entry, run: str, inputs: Inputs) -> Step:
    step = apply_step(manifest, entry._replace(hook_failure=""), Reason.HOOK, inputs, _subject(entry))
    # A Job that expires could vanish unseen, and with it whether it had failed. It is deleted by `cleanup_step`.
    body = without(step.body or {}, *_TIME_TO_LIVE) if entry.id.group_kind == JOB else step.body
    return replace(step, body=put(body, ("metadata", "annotations", well_known.HOOK_RUN), run))


def _step_for_run(manifest: Manifest, entry: Entry, live: Body, inputs: Inputs) -> Step:
    assert manifest.hook
    status, why = _outcome(entry, live)
    if status is HealthStatus.HEALTHY:
        return hook_step(manifest, entry._replace(hook_phases=entry.hook_phases[1:], hook_failure=""), inputs)
    if status is not HealthStatus.FAILED:
        return Step(Action.WAIT, entry.id, Reason.HOOK, entry, f"{_subject(entry)} has not finished")
    entry = entry._replace(hook_failure=why)
    if manifest.hook.delete_on_failure:
        return Step(Action.DELETE, entry.id, Reason.HOOK, entry, "it failed, and its delete policy says so")
    return _failed(entry, f"delete this {entry.id.kind}" + ("" if entry.obsolete else ", or commit a change"))


def _step_for_earlier_object(manifest: Manifest, entry: Entry, live: Body, run: str, inputs: Inputs) -> Step:
    """Return the step where the hook's name is taken: by its last run, or by another tool's object."""
    is_run = entry.id.group_kind in RUN_TO_COMPLETION
    # What Helm or Argo CD leaves of a run is only a record, which they would delete themselves.
    is_their_hook = hook_of(dig_map(live, "metadata", "annotations")) and not marked_owner(live)
    is_record = is_run and is_their_hook and _outcome(entry, live)[0] is not HealthStatus.PROGRESSING
    if (other := claimant(live, inputs.inventory.owner)) and not inputs.approvals.adopt and not is_record:
        detail = f"{other} claims it; to take it over, run sync --adopt"
        return Step(Action.HOLD, entry.id, Reason.CLAIMED, entry, detail)
    if not is_run:  # it may hold data, and an update does as well as a new one
        return _start(manifest, entry, run, inputs)
    if is_at_work(entry.id, live):
        detail = f"an earlier run is still at work; to end that, delete this {entry.id.kind}"
        return Step(Action.WAIT, entry.id, Reason.HOOK, entry, detail)
    entry = entry._replace(uid=live["metadata"]["uid"])
    return Step(Action.DELETE, entry.id, Reason.HOOK, entry, "its earlier run makes way for the next")


def is_at_work(key: ObjectId, live: Body) -> bool:
    """Return whether a run has a pod that is running, unlike one that has ended or cannot start."""
    is_running = dig(live, "status", "ready") or dig(live, "status", "phase") == "Running"
    return key.group_kind in RUN_TO_COMPLETION and bool(is_running)


def cleanup_step(manifest: Manifest, step: Step, inputs: Inputs) -> Step:
    """Return the step for a hook once all of its app's hooks have run: a deletion, if its policy asks for one."""
    assert manifest.hook
    holds_data = manifest.id.group_kind in catalog.KEPT_BY_DEFAULT
    if not step.entry or not step.entry.uid or step.reason is not Reason.CURRENT or holds_data:
        return step
    live = inputs.live.objects[step.id]
    # Version 0.1 applied hooks as ordinary objects, and a revert can leave a run that is no longer due.
    if not _run_of(live) or _outcome(step.entry, live)[0] is not HealthStatus.HEALTHY:
        return step
    if (manifest.hook.delete_on_success or step.entry.expires) and not keep_annotation(manifest.body):
        return Step(Action.DELETE, step.id, Reason.HOOK, step.entry, "it has run, and its delete policy says so")
    return step


def _outcome(entry: Entry, live: Body) -> tuple[HealthStatus, str]:
    """Return whether a run has succeeded, has failed and why, or is going on. Other kinds need only exist."""
    kind = entry.id.group_kind
    if kind not in RUN_TO_COMPLETION:
        return HealthStatus.HEALTHY, ""
    conditions = {item.get("type") for item in dig_maps(live, "status", "conditions") if item.get("status") == "True"}
    phase = dig(live, "status", "phase")
    if phase == "Succeeded" or (kind == JOB and "Complete" in conditions):
        return HealthStatus.HEALTHY, ""
    if phase in ("Failed", "Error") or (kind == JOB and "Failed" in conditions):
        return HealthStatus.FAILED, assess(kind, live).reason or "it failed"
    return HealthStatus.PROGRESSING, ""


def _failed(entry: Entry, remedy: str) -> Step:
    detail = f"{_subject(entry)} failed: {entry.hook_failure}"
    if remedy:
        detail += f"; to run it again, {remedy}"
    return Step(Action.HOLD, entry.id, Reason.HOOK, entry, detail)


def _subject(entry: Entry) -> str:
    return f"the {entry.hook_phases[0]} hook of {entry.app}"


def _run_of(live: Body | None) -> str:
    return str(dig(live, "metadata", "annotations", well_known.HOOK_RUN) or "")

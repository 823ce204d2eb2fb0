"""Keeps each app's record in the inventory: whether it is installing, installed or leaving.

An app is a source or a release, and its members are the entries that name it. A hook may guard only some namespaces of
an app. Those are installed, and leave, with their workloads.

| state | from | so that |
|---|---|---|
| installing | the first commit that puts it here | a change runs install hooks, and a removal runs no hook |
| installed | the first apply of one of its own objects | a change runs upgrade hooks |
| leaving | the commit that takes all of it away | its delete hooks run |

The record goes once only claims and other kept objects are left, so an app that comes back is installed afresh.
An app has no record, or is still installing, after a rename, an upgrade of actuator, or a crash just after its first
apply. Its members then show whether it is installed.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property

from actuator.model import catalog
from actuator.model.entry import Entry
from actuator.model.guarded import ByApp, Guarded
from actuator.model.inventory import AppState
from actuator.model.objects import CRD, NAMESPACE, Body, Manifest, ObjectId, dig_map
from actuator.model.step import Step
from actuator.model.workloads import images
from actuator.steps.inputs import Inputs
from actuator.steps.ownership import is_ours

HOLDERS = (NAMESPACE, CRD)  # they come before every hook, and go after all that is in them


def shows_install(entry: Entry) -> bool:
    """Return whether an object exists only while its app is installed, unlike a hook or what a removal keeps."""
    is_kept = entry.id.group_kind in catalog.KEPT_BY_DEFAULT or entry.planned.prune is False
    return not entry.hook and (entry.workload or not is_kept)


class Apps:
    """The apps of one cluster, as they stand to a commit."""

    def __init__(self, staying: Iterable[Entry], inputs: Inputs) -> None:
        """`staying` has the new entries of the objects that are decided on, and are not obsolete."""
        self._inputs, self._recorded = inputs, inputs.inventory
        self._staying: dict[str, list[Entry]] = {}
        for entry in staying:
            if entry.hook or entry.id.group_kind not in HOLDERS:
                self._staying.setdefault(entry.app, []).append(entry)

    @cached_property
    def _desired(self) -> ByApp[Entry]:
        return ByApp(entry for entries in self._staying.values() for entry in entries)

    @cached_property
    def _known(self) -> ByApp[Entry]:
        return ByApp(self._recorded.entries.values())

    @cached_property
    def _staying_ids(self) -> set[ObjectId]:
        return {entry.id for entries in self._staying.values() for entry in entries}

    def recorded_members(self, part: Guarded) -> list[Entry]:
        """Return the inventory's entries that stand for some apps: all, or of some namespaces only the workloads."""
        if part.namespaces:
            return _workloads(self._known.among(part))
        return [entry for app in part.apps for entry in self._recorded.members.get(app, ())]

    def _desired_members(self, part: Guarded) -> list[Entry]:
        return _workloads(self._desired.among(part)) if part.namespaces else self._desired.among(part)

    def is_installed(self, part: Guarded) -> bool:
        """Return whether we have installed it here, under this name or another."""
        if not part.namespaces and all(self._recorded.apps.get(app) is AppState.INSTALLED for app in part.apps):
            return True
        desired, entries = self._desired_members(part), self._recorded.entries
        members = [*self.recorded_members(part), *(entries[e.id] for e in desired if e.id in entries)]
        if not any(map(shows_install, desired or members)):  # an app of hooks alone
            return any(entry.hook and not entry.hook.phases for entry in members)
        # An entry without copies was rebuilt from the cluster, and nothing tells at which version.
        return any(shows_install(entry) and entry.planned.copies and self._was_applied(entry) for entry in members)

    def _was_applied(self, entry: Entry) -> bool:
        live = self._inputs.live.objects.get(entry.id)
        return bool(entry.uid) or (live is not None and is_ours(entry, live, self._recorded.owner))

    def stays(self, part: Guarded) -> bool:
        """Return whether the cluster is to keep any of it, if only under another name."""
        if self._desired_members(part) or self._has_members_out_of_scope(part):
            return True
        return any(entry.id in self._staying_ids for entry in self.recorded_members(part))

    def _has_members_out_of_scope(self, part: Guarded) -> bool:
        scope = self._inputs.scope
        return scope is not None and any(
            not entry.obsolete and entry.origin not in scope.origins and entry.id.group_kind not in HOLDERS
            for entry in self.recorded_members(part)
        )

    def is_leaving(self, part: Guarded) -> bool:
        """Return whether the commit takes all of it away, where it is installed and is more than hooks."""
        objects = [e for e in self.recorded_members(part) if not e.hook and e.id.group_kind not in HOLDERS]
        if not objects or self.stays(part):
            return False
        return self.is_installed(part) or any(shows_install(entry) and entry.uid for entry in objects)

    def states(self, steps: Sequence[Step]) -> dict[str, AppState]:
        """Return the records to store along with the entries of these steps."""
        states = dict(self._recorded.apps)
        for app in self._staying.keys() - {""}:
            states[app] = AppState.INSTALLED if self.is_installed(Guarded((app,))) else AppState.INSTALLING
        going = {s.entry.app for s in steps if s.entry and s.entry.obsolete and _is_left_of_app(s.entry)}
        leaving = {app for app, state in states.items() if state is AppState.LEAVING}
        for app in (self._judged_afresh(steps, leaving) | going) - self._staying.keys() - {""}:
            whole = Guarded((app,))
            if app in going and ((app in leaving and not self.stays(whole)) or self.is_leaving(whole)):
                states[app] = AppState.LEAVING
            elif not self._has_members_out_of_scope(whole):
                states.pop(app, None)
        return states

    def _judged_afresh(self, steps: Sequence[Step], leaving: set[str]) -> set[str]:
        """Return the recorded apps whose state these steps may change. With a scope, the others are as they were."""
        if self._inputs.scope is None:
            return set(self._recorded.apps)
        entries = self._recorded.entries
        emptied = leaving - {entry.app for entry in self._recorded.obsolete_entries}
        return emptied | {entries[step.id].app for step in steps if step.id in entries}


def _workloads(entries: Iterable[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.workload and not entry.hook]


def _is_left_of_app(entry: Entry) -> bool:
    return bool(entry.hook_phases) or shows_install(entry)


def runs_another_version(manifest: Manifest, live: Body) -> bool:
    """Return whether an object that we have no record of shows another version than its manifest.

    Any other field may differ only because the server, a webhook or another tool has written it differently.
    """
    if "spec" in live and not set(images(manifest.body)) <= set(images(live)):
        return True
    labels = dig_map(live, "metadata", "labels")
    return any(
        _version(labels[key]) != _version(manifest.labels[key])
        for key in ("app.kubernetes.io/version", "helm.sh/chart", "chart")
        if key in labels and key in manifest.labels
    )


def _version(label: str) -> str:
    """Return a label without the build that Flux adds to a chart's version, as in "shop-1.2.0_5f2b8c1"."""
    return label.partition("_")[0]

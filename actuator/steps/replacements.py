"""Make before break: an obsolete object stays until what replaces it is ready.

Where the plan still has the object, its replacements are its copies on other clusters. Where the plan has fewer
copies, or none, it may have been renamed, and git cannot say to what. So it waits for every workload and custom
resource that is new since it was last desired, and for one of its name that has gained a cluster. An approval ends
that wait, unless the other object resembles it and runs elsewhere.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from actuator.model import catalog
from actuator.model.inventory import Entry
from actuator.model.objects import Manifest, ObjectId
from actuator.model.plan import Group
from actuator.model.step import Action, Reason, Step
from actuator.model.tenants import PLATFORM
from actuator.model.workloads import is_workload, traits
from actuator.steps.autoscaling import wait_for_size
from actuator.steps.inputs import Inputs
from actuator.steps.shares import has_share

_MEND_OR_DELETE = "mend or revert that, or delete this one by hand"


class _Arrival(NamedTuple):
    """An object that may replace an obsolete one."""

    id: ObjectId
    traits: frozenset[str]
    clusters: Sequence[str]  # where it is awaited; none if it is pending
    was_pending: bool = False


def is_move(entry: Entry, inputs: Inputs) -> bool:
    """Return whether the plan has an obsolete object on at least as many clusters as it was on."""
    return len(inputs.planned(entry.origin)) >= max(entry.copies, 1)


class Replacements:
    """Finds what each of a cluster's obsolete objects waits for."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        # Obsolete objects that one commit dropped share these answers.
        self._new_since = cache(self._find_new)
        self._spread_since = cache(self._find_spread)
        self._unready = cache(self._find_unready)

    def wait(self, entry: Entry, reason: Reason) -> Step | None:
        """Return the step that keeps an obsolete object until it is replaced, or None if it may go."""
        inputs, planned = self._inputs, self._inputs.planned(entry.origin)
        needed = (entry.copies or len(planned)) if reason is Reason.MOVED else 1
        missing = _awaited_clusters(entry.origin, planned, needed, inputs)
        if not missing and reason is not Reason.MOVED:
            missing = _unready_new_clusters(entry, planned, inputs)
        if missing:
            detail = inputs.describe_wait(missing, inputs.plan.groups_of(entry.origin))
            return Step(Action.WAIT, entry.id, reason, entry, detail, awaits=tuple(missing))
        if not entry.workload and not catalog.is_custom(entry.id.group_kind):
            return None
        if reason is Reason.MOVED:
            return wait_for_size(entry, lambda size: size.origin == entry.origin, inputs)
        return (
            wait_for_size(entry, lambda size: size.origin == entry.origin and size.arriving, inputs)
            or self._wait_for_namesakes(entry)
            or self._wait_for_new_objects(entry, max(1, entry.copies - len(planned)))
        )

    def may_be_renamed(self, entry: Entry) -> bool:
        """Return whether a new object, or one that has gained a cluster, resembles an obsolete one."""
        own, since = traits(entry.id, self._inputs.live.objects[entry.id]), entry.desired_at_commit
        if any(own & traits(key, member.body) for key, member in self._new_since(since)[0].items()):
            return True
        return any(_is_namesake(own, item) for item in self._spread_since(since))

    def _wait_for_namesakes(self, entry: Entry) -> Step | None:
        """Return a wait for an older workload that takes this one's place, as when two overlays are merged."""
        inputs, own = self._inputs, traits(entry.id, self._inputs.live.objects[entry.id])
        for item in self._spread_since(entry.desired_at_commit):
            if item.id != entry.origin and _is_namesake(own, item):
                planned = inputs.planned(item.id)
                if missing := [name for name in item.clusters if not inputs.is_ready(name, planned[name])]:
                    awaited = item._replace(clusters=missing)
                    return self._waiting_for(awaited, entry, [awaited], _MEND_OR_DELETE)
        return None

    def _wait_for_new_objects(self, entry: Entry, needed: int) -> Step | None:
        inputs, since = self._inputs, entry.desired_at_commit
        own, unready = traits(entry.id, inputs.live.objects[entry.id]), self._unready(since, needed)
        # Another tenant's object may take this one's place, as in a handover, only if it resembles it.
        owners, of_namespace = (PLATFORM, inputs.tenant_of(entry)), inputs.plan.repo.settings.tenancy.of_namespace
        unready = [item for item in unready if own & item.traits or of_namespace(item.id.namespace) in owners]
        new, is_exact = self._new_since(since)
        lookalikes = [item for item in unready if own & item.traits]
        alike = min(lookalikes, key=lambda item: list(item.clusters) == [inputs.cluster], default=None)
        if alike:
            if list(alike.clusters) != [inputs.cluster]:
                return self._waiting_for(alike, entry, unready, _MEND_OR_DELETE)
            # It may have the port or the room that the new one needs. A person can tell, and a blanket flag cannot.
            if not inputs.has_approval_file(entry.uid, since):
                step = self._waiting_for(alike, entry, unready, "if this one is in its way, run actuator approve")
                return replace(step, approval_commit=since)
        if unready and not inputs.is_approved(entry.uid, since):
            step = self._waiting_for(unready[0], entry, unready, "if that does not replace it, run actuator approve")
            return replace(step, approval_commit=since)
        if not is_exact:  # everything counts as new, and most of that has no reason to grow
            return None
        return wait_for_size(entry, lambda size: size.origin in new and not own.isdisjoint(size.traits), inputs)

    def _waiting_for(self, new: _Arrival, entry: Entry, unready: Sequence[_Arrival], remedy: str) -> Step:
        groups = self._inputs.plan.groups_of(new.id)
        # All are asked at once, so that a dead cluster costs one deadline.
        awaits = tuple(sorted({name for item in unready for name in item.clusters}))
        if new.clusters:
            state = self._inputs.describe_wait(new.clusters, groups)
            detail = f"it stays until {new.id} is healthy, which is {state}; {remedy}"
            return Step(Action.WAIT, entry.id, Reason.REMOVED, entry, detail, awaits=awaits)
        pending = next(group.pending for group in groups if group.pending)
        detail = f"it stays until {new.id} is placed and healthy: {pending}; {remedy}"
        return Step(Action.KEEP, entry.id, Reason.PENDING, entry, detail, awaits=awaits)

    def _find_new(self, commit: str) -> tuple[dict[ObjectId, Manifest], bool]:
        """Return what can run and was not in a commit's plan, and whether that plan is known."""
        earlier = self._inputs.history.plan_at(commit)
        found = {
            member.id: member
            for group in self._inputs.plan.groups
            for member in group.members
            if not (earlier and earlier.groups_of(member.id)) and _can_run(member)
        }
        return found, earlier is not None

    def _find_spread(self, commit: str) -> list[_Arrival]:
        """Return what can run, was in a commit's plan too, and has gained clusters since."""
        if (earlier := self._inputs.history.plan_at(commit)) is None:
            return []
        found = []
        for group in self._inputs.plan.groups:
            for member in group.main_members:
                before = earlier.groups_of(member.id)
                had = {name for old in before for name in old.clusters_of(member.id)}
                if before and (gained := sorted(set(group.clusters_of(member.id)) - had)) and _can_run(member):
                    found.append(_Arrival(member.id, traits(member.id, member.body), gained, was_pending=not had))
        return found

    def _find_unready(self, commit: str, needed: int) -> list[_Arrival]:
        inputs, found = self._inputs, []
        for key, member in self._new_since(commit)[0].items():
            planned = inputs.planned(key)
            if inputs.cluster in planned and not _shares(key, inputs):
                missing = [] if self._is_ready_here(planned[inputs.cluster], commit) else [inputs.cluster]
            else:
                missing = _awaited_clusters(key, planned, needed, inputs)
            if missing or not planned:
                found.append(_Arrival(key, traits(key, member.body), missing))
        return found

    def _is_ready_here(self, groups: Sequence[Group], commit: str) -> bool:
        """Return whether all that has changed in these groups since a commit is healthy on this cluster.

        A neighbour that has been failing since before the rename is no reason to keep the old name running.
        """
        inputs, keys = self._inputs, {group.key for group in groups}
        if (report := inputs.current_reports.get(inputs.cluster)) is None:
            return False
        unhealthy = [item for item in report.unhealthy if keys.intersection(item.groups)]
        if not unhealthy:
            return inputs.is_ready(inputs.cluster, groups)
        return all(inputs.history.contains(commit, item.since) for item in unhealthy)


def _can_run(manifest: Manifest) -> bool:
    return catalog.is_custom(manifest.id.group_kind) or is_workload(manifest)


def _is_namesake(own: frozenset[str], other: _Arrival) -> bool:
    """Return whether an older object resembles one with these traits. An image counts only if it never ran."""
    return any(other.was_pending or trait.startswith("name=") for trait in own & other.traits)


def _unready_new_clusters(entry: Entry, planned: Mapping[str, list[Group]], inputs: Inputs) -> list[str]:
    """Return the clusters that have gained a copy which is not ready. Fewer copies in all can still include a move."""
    if not planned or _shares(entry.origin, inputs):  # every share is awaited anyway
        return []
    if (earlier := inputs.history.plan_at(entry.desired_at_commit)) is None:
        return []
    before = {name for group in earlier.groups_of(entry.origin) for name in group.clusters}
    return [name for name in sorted(planned.keys() - before) if not inputs.is_ready(name, planned[name])]


def _shares(origin: ObjectId, inputs: Inputs) -> dict[str, int]:
    """Return an object's replicas by cluster. Where another member of its group is divided, that one's clusters."""
    found: dict[str, int] = {}
    for group in inputs.plan.groups_of(origin):
        for key, shares in group.shares.items():
            for name, share in shares.items():
                if share:
                    found[name] = share if key == origin else found.get(name, 0)
    return found


def _awaited_clusters(origin: ObjectId, planned: Mapping[str, list[Group]], needed: int, inputs: Inputs) -> list[str]:
    """Return the clusters on which an object must still become ready, for `needed` of its copies to be."""
    shares = _shares(origin, inputs)
    missing = [
        name for name in sorted(planned) if not has_share(name, origin, shares.get(name, 0), planned[name], inputs)
    ]
    if shares or len(planned) - len(missing) >= needed:
        # Enough copies are ready. But divided replicas all count, and so does what replaces it right here.
        return [name for name in missing if name in shares or name == inputs.cluster]
    return missing

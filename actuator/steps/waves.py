"""Cluster waves: a commit enters a cluster only once the earlier waves have run what it would change there.

An object in an earlier wave is unproven while it is unhealthy, or not yet at this commit. If the canary's Deployment
`web` is unproven, production is blocked from a change to `web`, and from any change made by a commit that also changed
`web` on the canary. A later commit that changes only `api` there goes on.
"""

from collections.abc import Iterable, Mapping, Set
from functools import cached_property, lru_cache
from itertools import groupby
from typing import NamedTuple

from actuator.model.cluster import Cluster
from actuator.model.entry import Entry
from actuator.model.inventory import Inventory
from actuator.model.objects import Manifest, ObjectId
from actuator.model.plan import Copy, Plan
from actuator.model.plan_diff import plan_diff, rendered
from actuator.model.report import Answer, NoReport, Report
from actuator.model.workloads import references, with_replicas
from actuator.steps.apply import desired_copies
from actuator.steps.inputs import History, Restriction
from actuator.steps.tenants import frozen_by

_MOST_COMMITS = 50  # each costs a plan; past this, they count as one


class _Unproven(NamedTuple):
    origin: ObjectId
    why: str  # continues a sentence that starts with its cluster


class WaveGate:
    """Decides whether a commit may enter one cluster."""

    def __init__(
        self, plan: Plan, commit: str, inventory: Inventory, history: History, only: Set[ObjectId] | None = None
    ) -> None:
        """With `only`, the cluster is known to have all other origins as the plan has them."""
        self._plan, self._commit, self._inventory, self._history = plan, commit, inventory, history
        self._cluster, self._only = inventory.cluster, only

    def clusters_to_ask(self) -> list[str]:
        """Return the clusters whose reports `restriction` needs: none if the commit changes nothing here."""
        if self._inventory.commit == self._commit or not self._ahead or not self._edited_here:
            return []
        return [cluster.name for cluster in self._ahead]

    def restriction(self, answers: Mapping[str, Answer]) -> Restriction | None:
        """Return why the commit may not enter the cluster yet, or None if it may."""
        if not self.clusters_to_ask():
            return None
        if reason := self._silent_wave(answers):
            return Restriction(reason)
        in_doubt = [(c, item) for c in self._ahead for item in self._in_doubt(c.name, answers[c.name])]
        if not in_doubt:
            return None
        cluster, first = in_doubt[0]
        reason = f"{cluster.name} in wave {cluster.wave} {first.why}"
        if self._inventory.commit:
            return Restriction(reason, awaits=(cluster.name,))
        # A cluster with no commit has none to fall back on, so it gets all but the groups that are in doubt.
        doubtful = {(item.origin.kind, item.origin.name) for _, item in in_doubt}
        groups = [g for g in self._plan.groups if any((m.id.kind, m.id.name) in doubtful for m in g.members)]
        return Restriction(
            reason, frozenset(member.id for group in groups for member in group.main_members), awaits=(cluster.name,)
        )

    @cached_property
    def _ahead(self) -> list[Cluster]:
        wave = self._plan.clusters[self._cluster].wave
        ahead = [cluster for cluster in self._plan.clusters.values() if cluster.wave < wave and not cluster.paused]
        return sorted(ahead, key=lambda cluster: cluster.wave)

    def _desired(self, only: Set[ObjectId] | None) -> list[Copy]:
        return [copy for copy in desired_copies(self._plan, self._inventory, only) if not copy.is_implicit_namespace]

    @cached_property
    def _edited_here(self) -> set[ObjectId]:
        """Return the origins of what the commit would apply or remove here."""
        entries, copies = self._inventory.entries, self._desired(self._only)
        desired = {copy.id for copy in copies}
        known = entries.values() if self._only is None else self._inventory.entries_from(self._only)
        removed = [entry for entry in known if entry.id not in desired and not entry.obsolete]
        removed = [entry for entry in removed if not frozen_by(entry, self._plan, self._inventory, self._history)]
        changed, apps = {entry.origin for entry in removed}, {entry.app for entry in removed}
        for copy in copies:
            entry = entries.get(copy.id)
            if entry is None or entry.obsolete or entry.applied.hash != copy.manifest.hash:
                changed.add(copy.origin)
                if not (entry and entry.replicas.is_divided and _differs_only_in_count(copy.manifest, entry)):
                    apps.add(copy.manifest.app)
        # A hook runs for every change of its app, even where it is the same itself.
        return changed.union(copy.origin for copy in copies if copy.manifest.hook and copy.manifest.app in apps)

    def _changed_among(self, origins: Iterable[ObjectId]) -> set[ObjectId]:
        """Return those of these origins that the commit would apply or remove here, or that use such an object."""
        asked, edited = set(origins), self._edited_here
        others = self._desired(asked - edited) if asked - edited else []
        users = {c.origin for c in others if edited.intersection(references(c.manifest.body, c.id.namespace))}
        return asked & (edited | users)

    @cached_property
    def _changed_here(self) -> set[ObjectId]:
        """Return the origins that the commit would apply or remove here, and those that use such an object.

        This renders every object, so prefer `_changed_among` where only a few are in question.
        """
        return self._edited_here | self._changed_among(copy.origin for copy in self._desired(None))

    def _silent_wave(self, answers: Mapping[str, Answer]) -> str | None:
        if self._plan.repo.settings.waves.unreachable == "skip":
            return None
        for wave, clusters in groupby(self._ahead, key=lambda cluster: cluster.wave):
            names = [cluster.name for cluster in clusters]
            silent = {name for name in names if isinstance(answer := answers[name], NoReport) and answer.silent}
            if not silent:
                continue
            # An answer from a cluster that has none of the changed objects proves nothing about them.
            concerned = [name for name in names if not self._changed_here.isdisjoint(rendered(self._plan, name))]
            concerned = concerned or names
            if silent.issuperset(concerned):
                return f"no cluster of wave {wave} answers; to go on without {concerned[0]}, pause its SyncTarget"
        return None

    def _in_doubt(self, cluster: str, answer: Answer) -> list[_Unproven]:
        report = answer if isinstance(answer, Report) else answer.stale
        unproven = self._unhealthy(report) if report else []  # a failure stands even when its report is stale
        if isinstance(answer, Report):
            unproven += self._behind(cluster, answer)
        elif not answer.silent:
            unproven += [_Unproven(key, f"is unknown: {answer.error}") for key in rendered(self._plan, cluster)]
        unproven = [item for item in unproven if not self._is_frozen(item.origin)]
        changed = self._changed_among(item.origin for item in unproven)
        if direct := [item for item in unproven if item.origin in changed]:
            return direct
        if not unproven or (report and self._frees_room_on(report)):
            return []
        if not self._inventory.commit:  # only an overlay of the same object, in another namespace, counts as well
            names = {(key.kind, key.name) for key in self._changed_here}
            return [item for item in unproven if (item.origin.kind, item.origin.name) in names]
        together = self._changed_together_on(cluster)
        return [item for item in unproven if together is None or item.origin in together]

    def _is_frozen(self, origin: ObjectId) -> bool:
        """Return whether an object is a frozen tenant's. No cluster gets a change to it, so it holds none back."""
        plan = self._plan
        tenant = plan.repo.settings.tenancy.of_namespace(origin.namespace) if plan.frozen_tenants else None
        return tenant in plan.frozen_tenants and not plan.groups_of(origin)

    def _unhealthy(self, report: Report) -> list[_Unproven]:
        release = "if that lasts, mend or revert it, or pause that SyncTarget"
        return [
            _Unproven(item.origin, f"is not healthy ({item.object}: {item.why}); {release}")
            for item in report.unhealthy
            if not (item.origin in report.old_copies and self._only_gains_replicas(item.origin))
        ]

    def _only_gains_replicas(self, origin: ObjectId) -> bool:
        """Return whether the commit changes only an object's count here.

        When replicas move from an unhealthy canary to here, they run nothing new, and the canary is waiting for them.
        """
        entries = self._inventory.entries
        copies = [(copy.manifest, entries.get(copy.id)) for copy in self._desired({origin}) if copy.origin == origin]
        return bool(copies) and all(entry and _differs_only_in_count(manifest, entry) for manifest, entry in copies)

    def _behind(self, cluster: str, report: Report) -> list[_Unproven]:
        if self._history.contains(report.commit, self._commit):
            return self._dropped_since(cluster, report)
        its_plan = self._history.plan_at(report.commit)
        missing = _changed_on(its_plan, self._plan, cluster)
        return [_Unproven(key, "does not have this commit yet") for key in sorted(missing)]

    def _dropped_since(self, cluster: str, report: Report) -> list[_Unproven]:
        """Return the objects that a cluster at a later commit no longer has.

        A report from a later commit says nothing of the objects that were renamed or removed there meanwhile.
        """
        its_plan = self._history.plan_at(report.commit) if report.commit != self._commit else None
        if its_plan is None or cluster not in its_plan.clusters:
            return []
        only = plan_diff(self._plan, its_plan).origins
        dropped = rendered(self._plan, cluster, only).keys() - rendered(its_plan, cluster, only).keys()
        return [_Unproven(key, f"is at a later commit, which drops {key}; pull the branch") for key in sorted(dropped)]

    def _frees_room_on(self, report: Report) -> bool:
        """Return whether a workload moves here from the cluster of a report, whose unhealthy pods may lack room."""
        arriving = self._changed_among(report.old_copies)
        return any(self._cluster in group.clusters for key in arriving for group in self._plan.groups_of(key))

    def _changed_together_on(self, cluster: str) -> set[ObjectId] | None:
        """Return what changed on another cluster in the commits that change this one, or None if that is not known."""
        previous, found = self._inventory.commit, set[ObjectId]()
        if self._history.plan_at(previous) is None:
            return None
        commits = self._history.commits_between(previous, self._commit)
        for commit in commits if 0 < len(commits) <= _MOST_COMMITS else [self._commit]:
            if (changes := _changes(self._history, previous, commit)) is not None:
                previous = commit
                if changes.get(self._cluster):
                    found |= changes.get(cluster, frozenset())
        return found


def _differs_only_in_count(manifest: Manifest, entry: Entry) -> bool:
    count = entry.replicas.applied
    return count is not None and with_replicas(manifest, count).hash == entry.applied.hash


@lru_cache(maxsize=2 * _MOST_COMMITS)  # every blocked cluster asks, on every pass
def _changes(history: History, old: str, new: str) -> dict[str, frozenset[ObjectId]] | None:
    """Return, by cluster, the origins that differ between two commits. None where the second is invalid."""
    before, after = history.plan_at(old), history.plan_at(new)
    return {name: _changed_on(before, after, name) for name in after.clusters} if after else None


def _changed_on(before: Plan | None, after: Plan, cluster: str) -> frozenset[ObjectId]:
    return frozenset(rendered(after, cluster)) if before is None else plan_diff(before, after).changed_on(cluster)

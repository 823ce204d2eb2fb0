"""Whether a commit gives a cluster anything new to do."""

from weakref import WeakKeyDictionary

from actuator.model.objects import digest
from actuator.model.plan import Group, Plan

# These act only through the manifests and the owner. Every other setting, a new one too, is part of each signature.
_SETTINGS_FOR_LOADING = {"name", "sources", "vars"}
_GROUP_HASHES = WeakKeyDictionary[Group, str]()  # plans share the groups that an edit leaves alone


class Signatures:
    """Hashes of all that a plan asks of each cluster. They are compared in memory, and never stored.

    If a cluster's signature is the same in two plans, the second gives it nothing new to do. The exception is a
    cluster with a wait or a held deletion, whose obsolete objects are judged against the whole plan.
    """

    def __init__(self, plan: Plan, owner: str) -> None:
        self._plan = plan
        self._by_cluster: dict[str, str] = {}
        self._by_wave: dict[int, str] = {}
        settings = plan.repo.settings.model_dump(mode="json", exclude=_SETTINGS_FOR_LOADING)
        approvals = [deletion.dump() for deletion in plan.repo.approved_deletions]
        # A pending group may run on any cluster, and is kept up to date there.
        pending = [_of_group(group) for group in plan.pending]
        self._common = digest([owner, settings, approvals, pending, list(plan.frozen_tenants)])
        self._pending_with_variants = [group for group in plan.pending if group.variants]

    def of(self, name: str) -> str:
        """Return the signature of a cluster."""
        if name not in self._by_cluster:
            cluster = self._plan.clusters[name]
            target = [cluster.contexts, cluster.paused, cluster.draining, self._of_wave(cluster.wave)]
            groups = [
                (_of_group(group), _variant_hashes(group, name))
                for group in (*self._plan.groups_on[name], *self._pending_with_variants)
            ]
            self._by_cluster[name] = digest([self._common, target, groups, self._plan.order.get(name)])
        return self._by_cluster[name]

    def _of_wave(self, wave: int) -> str:
        """Return a hash of a wave and of the clusters that it waits for."""
        if wave not in self._by_wave:
            earlier = [cluster for cluster in self._plan.clusters.values() if cluster.wave < wave]
            self._by_wave[wave] = digest([wave, [(cluster.name, cluster.wave, cluster.paused) for cluster in earlier]])
        return self._by_wave[wave]


def _of_group(group: Group) -> str:
    """Return a hash of what a group's clusters share. It lists them all, since a move needs each one's report."""
    if group not in _GROUP_HASHES:
        hashes = [member.hash for member in (*group.members, *group.namespaces) if member not in group.variants]
        hashes += [member.app + member.tenant for member in group.members]
        hashes += [digest([member.id, group.clusters_of(member.id)]) for member in group.rendered]
        _GROUP_HASHES[group] = digest([group.key, group.clusters, hashes, list(group.shares.values())])
    return _GROUP_HASHES[group]


def _variant_hashes(group: Group, cluster: str) -> list[str]:
    variants = [variant for member in group.variants for variant in group.render(member, cluster)]
    variants += [by_cluster[cluster] for by_cluster in group.releases.values() if cluster in by_cluster]
    return [variant.manifest.hash for variant in variants]

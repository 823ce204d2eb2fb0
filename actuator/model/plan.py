"""The plan: what one commit puts on each cluster, and why."""

from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import filterfalse
from typing import Annotated, NamedTuple

from pydantic import Field

from actuator.model import catalog
from actuator.model.capacity import Taint
from actuator.model.errors import Diagnostic, FieldPath, InvalidRepo, Position, UsageError
from actuator.model.helm import release_app
from actuator.model.kinds import Decision, Location, SyncTarget
from actuator.model.kinds.placement import Placement, PlacementCause, Policy
from actuator.model.objects import NAMESPACE, GroupKind, Labels, Manifest, ObjectId, digest
from actuator.model.quantity import Resources
from actuator.model.repo import Repo
from actuator.model.spec import Spec
from actuator.model.tenants import FrozenTenant
from actuator.model.words import suggest
from actuator.model.workloads import is_stateful, is_workload


class NodeShape(Spec):
    """Nodes that a cluster's autoscaler can add."""

    allocatable: dict[str, str | int | float]
    max: Annotated[int, Field(ge=0, le=5000)]
    labels: Labels = {}
    taints: tuple[Taint, ...] = ()


@dataclass(frozen=True, eq=False)
class Cluster:
    """A SyncTarget, with its Locations and annotations read."""

    name: str
    sync_target: SyncTarget
    labels: Labels  # its own, over those of its Locations
    locations: tuple[Location, ...]
    contexts: tuple[str, ...]  # kubeconfig contexts, in the order to try
    draining: bool
    paused: bool
    wave: int
    cost: float
    allocatable: Resources
    node_shapes: tuple[NodeShape, ...]
    kube_version: str | None  # its own, or else the repo's


class GroupId(NamedTuple):
    """A group's policy, and its name within that policy."""

    kind: str  # of the policy, or "Annotation"
    policy: str
    name: str

    def __str__(self) -> str:
        return f"{self.policy}/{self.name}" if self.name else self.policy


class Finding(NamedTuple):
    """A sentence that is true of some clusters. A part that differs among them is given by cluster."""

    clusters: Set[str]
    words: tuple[str | Mapping[str, str], ...]
    document: Position | Mapping[str, Position]
    path: FieldPath = ()

    def about(self, cluster: str) -> PlacementCause:
        """Return the sentence for one of its clusters."""
        text = "".join(part if isinstance(part, str) else part[cluster] for part in self.words)
        return PlacementCause(
            text, self.document if isinstance(self.document, Position) else self.document[cluster], self.path
        )


class PoolShare(NamedTuple):
    """One node pool's part of a workload that a PlacementPolicy splits."""

    id: ObjectId
    replicas: int


@dataclass(frozen=True)
class Variant:
    """A manifest as one cluster gets it."""

    manifest: Manifest
    shares: Mapping[str, int] = field(default_factory=dict)  # of a divided workload: replicas by cluster
    causes: tuple[PlacementCause, ...] = ()
    pools: Mapping[str, PoolShare] = field(default_factory=dict)  # of a split workload: its parts here, by pool


class Targeting(NamedTuple):
    """What a policy asks of a group that may have several targets."""

    copies: int = 0  # zero where its replicas are divided
    spread_by: str = ""  # a cluster label, whose value no two copies may share
    # Where spreadConstraints divide it: from a count and a seed to their shares, which a Decision may override.
    split: Callable[[int, str], dict[str, int]] | None = None

    @property
    def divides(self) -> bool:
        return not self.copies

    def domain(self, cluster: Cluster) -> str:
        """Return what no two copies may have in common. Clusters without the label all count as one place."""
        return cluster.labels.get(self.spread_by, "") if self.spread_by else cluster.name


@dataclass(frozen=True, eq=False)
class Group:
    """Objects that are placed, and become ready, together."""

    id: GroupId
    members: tuple[Manifest, ...]
    placements: tuple[Placement, ...]  # several only where their groups are merged
    where: Position
    clusters: tuple[str, ...] = ()
    pending: str = ""  # why it has no clusters
    # For a group that a Decision places: where it may go, most preferred tier first.
    candidates: tuple[tuple[str, ...], ...] = ()
    decision: Decision | None = None
    targeting: Targeting | None = None
    namespaces: tuple[Manifest, ...] = ()  # those that come along with its members
    # Only for members that differ among clusters. A missing cluster cannot be rendered for.
    variants: Mapping[Manifest, Mapping[str, tuple[Variant, ...]]] = field(default_factory=dict)
    # While it is pending: its variants by the weights of its outdated Decision, which is how it still runs.
    last_variants: Mapping[Manifest, Mapping[str, tuple[Variant, ...]]] = field(default_factory=dict)
    # The HelmReleases whose objects are among its members, each as the clusters have it.
    releases: Mapping[Manifest, Mapping[str, Variant]] = field(default_factory=dict)
    # Only for members that a chart renders differently among clusters. A missing cluster does not get that member.
    rendered: Mapping[Manifest, Mapping[str, Manifest]] = field(default_factory=dict)

    @property
    def policies(self) -> tuple[Policy, ...]:
        """Return what its placements were compiled from: nothing where an annotation places it."""
        return tuple(placement.policy for placement in self.placements if placement.policy)

    @cached_property
    def key(self) -> str:
        """Return a name for the group with exactly these members, so that a report on others is not taken for it."""
        return f"{self.id}#{digest([self.id, *(member.id for member in self.members)])[:8]}"

    @cached_property
    def stateful(self) -> bool:
        """Return whether any member keeps data."""
        return any(map(is_stateful, self.members))

    @cached_property
    def main_members(self) -> tuple[Manifest, ...]:
        """Return the members that show where the group is: its workloads, or if it has none, all.

        Supporting objects can be in several groups.
        """
        return tuple(filter(is_workload, self.members)) or self.members

    @cached_property
    def _positions(self) -> Mapping[ObjectId | GroupKind, list[int]]:
        """Return where the members of each id, and of each kind, stand among `members`."""
        found: dict[ObjectId | GroupKind, list[int]] = {}
        for position, member in enumerate(self.members):
            found.setdefault(member.id, []).append(position)
            found.setdefault(member.id[:2], []).append(position)
        return found

    def members_among(self, keys: Set[ObjectId | GroupKind]) -> list[Manifest]:
        """Return the members that have any of these ids or kinds, with no look at the others."""
        known = self._positions
        found = [key for key in keys if key in known] if len(keys) < len(known) else [k for k in known if k in keys]
        return [self.members[position] for position in sorted({place for key in found for place in known[key]})]

    @cached_property
    def all_candidates(self) -> tuple[str, ...]:
        """Return the clusters that it may go to, most preferred first."""
        return tuple(name for tier in self.candidates for name in tier)

    @property
    def has_choice(self) -> bool:
        """Return whether it takes a Decision to place it."""
        return len(self.all_candidates) > 1

    @cached_property
    def shares(self) -> dict[ObjectId, dict[str, int]]:
        """Return the replicas of each divided workload, by cluster."""
        found = {}
        for member, by_cluster in self.variants.items():
            first = next((variants[0] for variants in by_cluster.values() if variants), None)
            if first and is_workload(member):
                found[member.id] = dict(first.shares)
        return {key: shares for key, shares in found.items() if shares}

    @cached_property
    def _rendered_by_id(self) -> dict[ObjectId, Mapping[str, Manifest]]:
        return {member.id: by_cluster for member, by_cluster in self.rendered.items()}

    def objects_of(self, release: Manifest) -> list[Manifest]:
        """Return the members that one of its releases renders."""
        app = release_app(release.id)
        return [member for member in self.members if member.app == app]

    def clusters_of(self, origin: ObjectId) -> tuple[str, ...]:
        """Return the clusters that get one of its members: all, except where a chart leaves it out."""
        if origin not in self._rendered_by_id:
            return self.clusters
        return tuple(name for name in self.clusters if name in self._rendered_by_id[origin])

    def render(self, member: Manifest, cluster: str) -> tuple[Variant, ...]:
        """Return a member as a cluster gets it: usually one object, but two if it is split between node pools."""
        if member in self.variants:
            return self.variants[member].get(cluster, ())
        return (Variant(member),)

    def with_edits(self, edits: Mapping[Manifest, Manifest]) -> "Group":
        """Return the group with some manifests exchanged, or itself if it has none of them. See `Plan.with_edits`."""
        if edits.keys().isdisjoint(self.members) and edits.keys().isdisjoint(self.namespaces):
            return self
        group = replace(self, members=_exchanged(self.members, edits), namespaces=_exchanged(self.namespaces, edits))
        _carry_over(self, group, "key", "stateful", "_positions")
        return group

    def with_members(self, removed: Set[Manifest], added: Set[Manifest]) -> "Group":
        """Return the group without some members, and with others. See `Plan.with_members`."""
        group = replace(self, members=_spliced(self.members, removed, added))
        if not any(map(is_stateful, (*removed, *added))):
            _carry_over(self, group, "stateful")
        return group


def _spliced(manifests: tuple[Manifest, ...], removed: Set[Manifest], added: Set[Manifest]) -> tuple[Manifest, ...]:
    """Return manifests that are sorted by id, without some, and with others whose ids are new."""
    result = list(filterfalse(removed.__contains__, manifests) if removed else manifests)
    for manifest in added:
        insort(result, manifest, key=lambda item: item.id)
    return tuple(result)


def _exchanged(manifests: tuple[Manifest, ...], edits: Mapping[Manifest, Manifest]) -> tuple[Manifest, ...]:
    return tuple(map(edits.get, manifests, manifests))


def _carry_over(old: object, new: object, *names: str) -> None:
    """Give a copy those of the named cached properties that the original has worked out."""
    vars(new).update({name: vars(old)[name] for name in names if name in vars(old)})


IMPLICIT = Position("", 0)  # the place of a Namespace that no file declares


@dataclass(frozen=True)
class Copy:
    """One object on one cluster."""

    variant: Variant
    origin: ObjectId  # its id before any split
    groups: tuple[Group, ...]  # none for a Namespace that only comes along

    @property
    def manifest(self) -> Manifest:
        return self.variant.manifest

    @property
    def id(self) -> ObjectId:
        return self.variant.manifest.id

    @property
    def is_implicit_namespace(self) -> bool:
        """Return whether it is a Namespace that no file declares, which is created but never owned."""
        return self.manifest.where is IMPLICIT


class AppOrder(NamedTuple):
    """How a release or source is ordered on one cluster."""

    depends_on: tuple[str, ...] = ()  # other apps there, directly or not
    waits_for_health: bool = True  # before its post hooks run


Order = Mapping[str, AppOrder]  # by `Manifest.app`; only for apps that have dependencies, dependents or options


@dataclass(frozen=True, eq=False)
class Plan:
    """The groups of one commit, and the clusters that each goes to."""

    repo: Repo
    clusters: Mapping[str, Cluster]
    placements: tuple[Placement, ...]
    groups: tuple[Group, ...]
    unplaced: tuple[Manifest, ...]
    stale_decisions: tuple[Decision, ...]  # their groups are gone
    warnings: tuple[Diagnostic, ...]
    release_files: frozenset[str] = frozenset()  # the releases, with their sources, values and charts
    order: Mapping[str, Order] = field(default_factory=dict)  # by cluster
    frozen_tenants: Mapping[str, FrozenTenant] = field(default_factory=dict)  # left out of all the above

    def complete(self) -> "Plan":
        """Return the plan, unless it leaves out a tenant. Raises InvalidRepo, with the errors of those tenants."""
        if self.frozen_tenants:
            raise InvalidRepo(*(error for tenant in self.frozen_tenants.values() for error in tenant.errors))
        return self

    @cached_property
    def manifests(self) -> tuple[Manifest, ...]:
        """Return the repo's manifests, and then those that its releases render."""
        rendered = (member for group in self.groups if group.releases for member in group.members)
        return tuple(dict.fromkeys((*self.repo.manifests, *rendered)))

    def may_use(self, tenant: str, cluster: str) -> bool:
        """Return whether a tenant's objects may be on a cluster. The platform's may be anywhere."""
        return not tenant or self.repo.settings.tenants[tenant].cluster_selector.matches(self.clusters[cluster].labels)

    def cluster(self, name: str) -> Cluster:
        """Return the cluster that a user has named. Raises UsageError."""
        if name not in self.clusters:
            raise UsageError(f"there is no SyncTarget {name}; {suggest(name, self.clusters)}")
        return self.clusters[name]

    @cached_property
    def pending(self) -> tuple[Group, ...]:
        """Return the groups that have no cluster."""
        return tuple(group for group in self.groups if group.pending)

    @cached_property
    def groups_on(self) -> Mapping[str, list[Group]]:
        """Return the groups of each cluster."""
        found: dict[str, list[Group]] = {name: [] for name in self.clusters}
        for group in self.groups:
            for name in group.clusters:
                found[name].append(group)
        return found

    @cached_property
    def _group_numbers(self) -> Mapping[ObjectId, list[int]]:
        found = defaultdict(list)
        for number, group in enumerate(self.groups):
            for member_id in dict.fromkeys(member.id for member in (*group.members, *group.releases)):
                found[member_id].append(number)
        return found

    def groups_of(self, origin: ObjectId) -> list[Group]:
        """Return the groups that an object is a member of, or that a release renders into."""
        return [self.groups[number] for number in self._group_numbers.get(origin, ())]

    def with_edits(self, edits: Mapping[Manifest, Manifest]) -> "Plan":
        """Return the plan with some manifests exchanged. `plan/edits.py` checks that nothing else follows from it."""
        if not edits:
            return self
        repo = replace(self.repo, manifests=_exchanged(self.repo.manifests, edits))
        plan = replace(self, repo=repo, groups=tuple(group.with_edits(edits) for group in self.groups))
        _carry_over(self, plan, "_group_numbers")
        return plan

    def with_members(
        self, removed: Set[Manifest], added: Set[Manifest], groups_of: Mapping[Manifest, Sequence[Group]]
    ) -> "Plan":
        """Return the plan without some manifests, and with others. `plan/twins.py` checks that nothing else follows."""
        numbers = {group: number for number, group in enumerate(self.groups)}
        changed: dict[Group, set[Manifest]] = defaultdict(set)
        for manifest, its_groups in groups_of.items():
            for group in its_groups:
                changed[group].add(manifest)
        groups = list(self.groups)
        for group, manifests in changed.items():
            groups[numbers[group]] = group.with_members(manifests & removed, manifests & added)
        repo = replace(self.repo, manifests=_spliced(self.repo.manifests, removed, added))
        plan = replace(self, repo=repo, groups=tuple(groups))
        index = vars(plan)["_group_numbers"] = dict(self._group_numbers)
        for manifest in removed:
            del index[manifest.id]
        index.update({manifest.id: [numbers[group] for group in groups_of[manifest]] for manifest in added})
        return plan

    def render(self, cluster: str, only: Set[ObjectId] | None = None) -> list[Copy]:
        """Return what a cluster should have, or `only` these origins and their Namespaces, in the order to apply it."""
        return render_groups(self.groups_on[cluster], cluster, only)


def render_groups(groups: list[Group], cluster: str, only: Set[ObjectId] | None = None) -> list[Copy]:
    """Return these groups' objects and their Namespaces as a cluster gets them, in the order to apply them."""
    copies: dict[ObjectId, Copy] = {}
    narrowed: Set[ObjectId | GroupKind] = {NAMESPACE, *(only or ())}
    for group in groups:
        members = group.members if only is None else group.members_among(narrowed)
        for member in members:
            for variant in group.render(member, cluster):
                if known := copies.get(variant.manifest.id):
                    # An autoscaler supports every group in its namespace, but follows the one that divides its target.
                    chosen = variant if variant.shares and not known.variant.shares else known.variant
                    copies[known.id] = Copy(chosen, known.origin, (*known.groups, group))
                else:
                    copies[variant.manifest.id] = Copy(variant, member.id, (group,))
    for group in groups:
        for namespace in group.namespaces:
            if namespace.id not in copies:
                copies.update({v.manifest.id: Copy(v, namespace.id, ()) for v in group.render(namespace, cluster)})
    return in_apply_order(copies.values())


def in_apply_order(copies: Iterable[Copy]) -> list[Copy]:
    """Return the copies sorted so that each comes after what it needs."""
    return sorted(copies, key=lambda copy: (catalog.stage(copy.id), copy.id))

"""Lists what a plan asks to have checked: each distinct object once for each Kubernetes version and CRD it meets."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from actuator.model.group import Group, Variant
from actuator.model.helm import DEFAULT_KUBE_VERSION
from actuator.model.objects import CRD, GroupKind, Manifest, defined_kind
from actuator.model.plan import Plan

Clusters = frozenset[str]


class ObjectForm(NamedTuple):
    """An object, and the clusters that get it in just this form."""

    member: Manifest  # as it was before any override
    variant: Variant
    clusters: Clusters  # for a pending group, its candidates; perhaps none
    is_placed: bool


class Case(NamedTuple):
    """An object, with all that its verdict depends on."""

    rendered: ObjectForm
    minor: int  # of the Kubernetes version
    crds: tuple[Manifest, ...]  # several only where git does not say which one the clusters have
    clusters: Clusters  # those of `rendered` that have this version and CRD

    @property
    def key(self) -> object:
        """Return what is equal for two cases, of any plans, that differ at most in their clusters."""
        hashes = tuple(crd.hash for crd in self.crds)
        return self.rendered.variant.manifest.hash, self.rendered.is_placed, self.minor, hashes


def cases(plan: Plan) -> list[Case]:
    """Return the cases of all that a plan places, would place once it is decided, or leaves unplaced."""
    objects = [item for item in _rendered(plan) if not item.variant.manifest.is_release]
    minors = {name: _minor(cluster.kube_version) for name, cluster in plan.clusters.items()}
    repo_version = plan.repo.settings.kube_version
    without_cluster = _minor(repo_version) if repo_version or not minors else max(minors.values())
    crds = _crds(objects)

    @cache  # most objects share their clusters with many others
    def divided(clusters: Clusters, kind: GroupKind | None) -> dict[tuple[int, tuple[Manifest, ...]], Clusters]:
        known = crds[kind] if kind else {}
        if not clusters:
            return {(without_cluster, tuple(known)): clusters}
        parts = defaultdict(set)
        for name in sorted(clusters):
            own = tuple(crd for crd, having in known.items() if name in having)
            parts[minors[name], own or tuple(known)].add(name)
        return {key: frozenset(names) for key, names in parts.items()}

    found = []
    for item in objects:
        kind = item.variant.manifest.id.group_kind
        for (minor, its_crds), clusters in divided(item.clusters, kind if kind in crds else None).items():
            found.append(Case(item, minor, its_crds, clusters))
    return found


def touched(head: list[Case], base: Iterable[Case]) -> list[Case]:
    """Return the cases that a change brings: a new or changed object, cluster, Kubernetes version or CRD."""
    before = defaultdict(list)
    for case in base:
        before[case.key].append(case.clusters)
    return [case for case in head if case.key not in before or case.clusters.difference(*before[case.key])]


def _minor(version: str | None) -> int:
    return int((version or DEFAULT_KUBE_VERSION).split(".")[1])


def _rendered(plan: Plan) -> Iterable[ObjectForm]:
    """Return each distinct form of each manifest once, although it may be in many groups."""
    found: dict[tuple[Manifest, str, bool], ObjectForm] = {}
    for group in plan.groups:
        for item in _of_group(group):
            manifest = item.variant.manifest
            key = (item.member, "" if manifest is item.member else manifest.hash, item.is_placed)
            if key not in found:
                found[key] = item
            elif not item.clusters <= found[key].clusters:
                found[key] = item._replace(clusters=found[key].clusters | item.clusters)
    unplaced = (ObjectForm(manifest, Variant(manifest), frozenset(), False) for manifest in plan.unplaced)
    return [*found.values(), *unplaced]


def _of_group(group: Group) -> Iterator[ObjectForm]:
    clusters, is_placed = frozenset(group.clusters or group.all_candidates), bool(group.clusters)
    for member in (*group.members, *group.namespaces):
        by_cluster = group.variants.get(member)
        if not by_cluster:
            yield ObjectForm(member, Variant(member), clusters, is_placed)
            continue
        alike: dict[str, tuple[Variant, list[str]]] = {}
        for name, variants in by_cluster.items():
            if clusters and name not in clusters:
                continue
            for variant in variants:
                alike.setdefault(variant.manifest.hash, (variant, []))[1].append(name)
        for variant, names in alike.values():
            yield ObjectForm(member, variant, clusters.intersection(names), is_placed)


def _crds(objects: Iterable[ObjectForm]) -> dict[GroupKind, dict[Manifest, Clusters]]:
    """Return the distinct CRDs of each kind, each with the clusters that it is placed on."""
    found: dict[GroupKind, dict[Manifest, Clusters]] = {}
    by_hash: dict[str, Manifest] = {}
    for item in objects:
        if item.variant.manifest.id.group_kind == CRD:
            crd = by_hash.setdefault(item.variant.manifest.hash, item.variant.manifest)
            of_kind = found.setdefault(defined_kind(crd.body), {})
            of_kind[crd] = of_kind.get(crd, frozenset()).union(item.clusters if item.is_placed else ())
    return found

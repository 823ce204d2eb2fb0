"""Reads SyncTargets and Locations into clusters, and finds those that a selector matches."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TypeVar

from actuator.model import well_known
from actuator.model.errors import Diagnostics, InvalidValue
from actuator.model.kinds import Kind, Location, SyncTarget
from actuator.model.kinds.own import parse_kube_version
from actuator.model.objects import Labels, dig_map
from actuator.model.plan import Cluster, NodeShape
from actuator.model.quantity import Resources, parse_resources
from actuator.model.repo import Repo
from actuator.model.selectors import LabelIndex, Selector

T = TypeVar("T")


class ClusterIndex:
    """The repo's clusters and Locations, indexed for selectors."""

    def __init__(self, repo: Repo, diagnostics: Diagnostics) -> None:
        targets = repo.all(SyncTarget)
        by_own_labels = LabelIndex({target.name: _own_labels(target) for target in targets})
        locations = repo.all(Location)
        self._locations = LabelIndex({location.name: location.metadata.labels for location in locations})
        self._clusters_at: dict[str, set[str]] = {}
        locations_of = defaultdict(list)
        for location in locations:
            names = by_own_labels.select(location.selector) if location.selector else set()
            self._clusters_at[location.name] = names
            for name in names:
                locations_of[name].append(location)
            if not names:
                path = ("spec", "instanceSelector")
                diagnostics.warn(location.where, path, "it selects no SyncTarget", "compare it with their labels")
        version = repo.settings.kube_version
        self.by_name = {item.name: _cluster(item, locations_of[item.name], version, diagnostics) for item in targets}
        self._by_labels = LabelIndex({name: cluster.labels for name, cluster in self.by_name.items()})
        self.draining = {name for name, cluster in self.by_name.items() if cluster.draining}
        # The clusters that each tenant may use, including draining ones.
        self.of_tenant = {name: self.select(item.cluster_selector) for name, item in repo.settings.tenants.items()}

    def select_locations(self, selector: Selector) -> set[str]:
        """Return the names of the matching Locations."""
        return self._locations.select(selector)

    def at_locations(self, locations: Iterable[str]) -> set[str]:
        """Return the names of the clusters at these Locations, without draining ones."""
        return self.all_at_locations(locations) - self.draining

    def all_at_locations(self, locations: Iterable[str]) -> set[str]:
        """Return the names of the clusters at these Locations, including draining ones."""
        return set().union(*(self._clusters_at[name] for name in locations))

    def select(self, selector: Selector) -> set[str]:
        """Return the names of the matching clusters, including draining ones."""
        return self._by_labels.select(selector)


def _own_labels(target: SyncTarget) -> Labels:
    return {**target.metadata.labels, well_known.NAME: target.name}


def read_annotation(
    item: Kind, key: str, read: Callable[[str], T], default: T, remedy: str, diagnostics: Diagnostics
) -> T:
    """Return an annotation's value as `read` parses it, or the default. A value that `read` refuses is an error."""
    if key in item.annotations:
        try:
            return read(item.annotations[key])
        except (ValueError, TypeError, RecursionError):
            diagnostics.error(item.where, ("metadata", "annotations", key), "this value is not valid", remedy)
    return default


def _cluster(target: SyncTarget, locations: list[Location], version: str | None, diagnostics: Diagnostics) -> Cluster:
    inherited: Labels = {}
    for location in reversed(locations):  # where Locations disagree, the first by name wins
        inherited |= location.metadata.labels
    context = target.annotations.get(well_known.CONTEXT)
    shapes = 'write JSON like [{"allocatable": {"cpu": "4", "memory": "16Gi"}, "max": 10}]'
    return Cluster(
        name=target.name,
        sync_target=target,
        labels=inherited | _own_labels(target),
        locations=tuple(locations),
        contexts=(context,) if context else (target.name, f"kind-{target.name}"),
        draining=well_known.is_set(target.annotations.get(well_known.DRAINING)),
        paused=well_known.is_set(target.annotations.get(well_known.PAUSED)),
        wave=read_annotation(target, well_known.WAVE, int, 0, 'write a whole number, like "1"', diagnostics),
        cost=read_annotation(target, well_known.COST, _cost, 1.0, 'write a number from 0 up, like "2.5"', diagnostics),
        allocatable=_allocatable(target, diagnostics),
        node_shapes=read_annotation(target, well_known.NODE_SHAPES, _node_shapes, (), shapes, diagnostics),
        kube_version=read_annotation(
            target, well_known.KUBE_VERSION, parse_kube_version, version, 'write it like "1.34"', diagnostics
        ),
    )


def _cost(text: str) -> float:
    if not 0 <= (cost := float(text)) < math.inf:
        raise ValueError(text)
    return cost


def _node_shapes(text: str) -> tuple[NodeShape, ...]:
    shapes = tuple(map(NodeShape.model_validate, json.loads(text)))
    for shape in shapes:
        parse_resources(shape.allocatable)
    return shapes


def _allocatable(target: SyncTarget, diagnostics: Diagnostics) -> Resources:
    try:
        return parse_resources(dig_map(target.status, "allocatable"))
    except InvalidValue as error:
        diagnostics.error(target.where, ("status", "allocatable"), error.problem, error.remedy)
        return {}

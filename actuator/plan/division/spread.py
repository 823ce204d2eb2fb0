"""Spreads a group over clusters, and gives each its share of a number."""

from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass, replace

from actuator.model.errors import Diagnostics, Position
from actuator.model.kinds.placement import Placement, SpreadRule
from actuator.model.shares import webster
from actuator.model.words import listing
from actuator.plan.clusters import ClusterIndex


@dataclass(frozen=True)
class ClusterSpread:
    """The clusters that a group is copied to or divided among, with their weights."""

    where: Position
    divides: bool
    clusters_by_value: Mapping[str, list[str]]  # by topology value
    weights: Mapping[str, int]  # by topology value
    is_of_policy: bool = False  # and not of an annotation, or of a Decision alone

    @property
    def clusters(self) -> tuple[str, ...]:
        """Return the clusters that get the group: none if every weight is zero."""
        if not any(self.weights.values()):
            return ()
        return tuple(sorted(name for names in self.clusters_by_value.values() for name in names))

    def among(self, clusters: Container[str]) -> "ClusterSpread":
        """Return the spread over just these clusters. If none of them has weight, they share evenly."""
        kept = {value: [name for name in names if name in clusters] for value, names in self.clusters_by_value.items()}
        weights = {value: self.weights[value] for value, names in kept.items() if names}
        weights = weights if any(weights.values()) else dict.fromkeys(weights, 1)
        return replace(self, clusters_by_value={value: kept[value] for value in weights}, weights=weights)

    def divide(self, total: int, seed: str) -> dict[str, int]:
        """Return each cluster's share: by weight among topology values, then evenly inside each value."""
        shares: dict[str, int] = {}
        for value, share in webster(total, self.weights, seed).items():
            shares |= webster(share, dict.fromkeys(self.clusters_by_value[value], 1), seed)
        return shares


def spread_of(
    placement: Placement, selected: set[str], clusters: ClusterIndex, diagnostics: Diagnostics
) -> ClusterSpread | None:
    """Return how a Placement spreads over the selected clusters, or None if it does not."""
    if (rule := placement.spread) is None:
        return None
    key = rule.topology_key
    unlabelled = {name for name in selected if rule.divides and key not in clusters.by_name[name].labels}
    if unlabelled:
        problem = f"{listing(sorted(unlabelled))} gets nothing, having no label {key}"
        diagnostics.warn(placement.where, rule.key_path, problem, "label it, or narrow clusterSelector")
    clusters_by_value = defaultdict(list)
    for name in sorted(selected - unlabelled):
        clusters_by_value[clusters.by_name[name].labels.get(key, "")].append(name)
    weights = {value: rule.percentages.get(value, 0) if rule.percentages else 1 for value in clusters_by_value}
    _check_values(placement.where, rule, selected, clusters, diagnostics)
    return ClusterSpread(placement.where, rule.divides, clusters_by_value, weights, is_of_policy=bool(placement.policy))


def _check_values(
    where: Position, rule: SpreadRule, selected: set[str], clusters: ClusterIndex, diagnostics: Diagnostics
) -> None:
    """Report each topology value that no selected cluster has.

    It is refused if no cluster at all has it, and a selected one is left out of its list. That one was probably meant,
    and would lose its share or its overrides.
    """
    key = rule.topology_key
    value_of = {name: cluster.labels.get(key) for name, cluster in clusters.by_name.items()} if rule.values else {}
    known = {value_of.get(name) for name in (*selected, *clusters.draining)}
    for path, value in ((path, value) for path, value in rule.values.items() if value not in known):
        listed = {other for place, other in rule.values.items() if place[:-1] == path[:-1]}
        left_out = sorted(name for name in selected if value_of[name] not in listed)
        problem = f"no selected cluster has {key}={value}"
        if left_out and value not in value_of.values():
            remedy = "correct it or the cluster's label, or remove it if its cluster is gone"
            diagnostics.refuse(where, path, f"{problem}, and nothing here is for {listing(left_out)}", remedy)
        else:
            diagnostics.warn(where, path, problem, "correct or remove it")

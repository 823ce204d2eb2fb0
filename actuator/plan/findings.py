"""Says how clusters fare with a group's placements.

The page needs that for every group on every cluster, which is too many sentences to write out. So a Finding is one
sentence for all the clusters that fare alike, with blanks for their names and labels. `explain` asks about one cluster.
"""

from collections.abc import Iterable, Iterator, Mapping, Set

from actuator.model import well_known
from actuator.model.cluster import Cluster
from actuator.model.errors import FieldPath
from actuator.model.group import Finding, Group
from actuator.model.kinds import Location
from actuator.model.kinds.placement import Placement
from actuator.model.objects import Labels
from actuator.model.selectors import LabelIndex


class _Holders:
    """What selectors are matched against, one for each cluster: the cluster itself, or one of its Locations."""

    def __init__(self, names: Mapping[str, str], labels: Mapping[str, Labels]) -> None:
        self._names, self._labels, self.index = names, labels, LabelIndex(labels)
        self._clusters = set(labels)
        self._values: dict[str, dict[str, str]] = {}

    def verdicts(self, placement: Placement, path: FieldPath, asked: Set[str], failing: Set[str]) -> Iterator[Finding]:
        """Yield which `asked` clusters match a selector and, for those among `failing`, the label that they fail on."""
        selector = placement.clusters.selectors[path]
        left, text = asked & self._clusters, str(selector)
        for requirement in selector.requirements:
            meeting = self.index.meeting(requirement)
            words = text, " does not match ", self._names, ", which has ", self._label(requirement.key)
            yield Finding((left - meeting) & failing, words, placement.where, path)
            left &= meeting
        yield Finding(left, (text, " matches ", self._names), placement.where, path)

    def _label(self, key: str) -> Mapping[str, str]:
        if key not in self._values:
            self._values[key] = {
                name: f"{key}={labels[key]}" if key in labels else f"no {key}" for name, labels in self._labels.items()
            }
        return self._values[key]


class _Locations(_Holders):
    """The first Location of each cluster, or the second of each that has two, and so on."""

    def __init__(self, locations: Mapping[str, Location]) -> None:
        names = {name: str(location) for name, location in locations.items()}
        super().__init__(names, {name: location.metadata.labels for name, location in locations.items()})
        self._holds = {name: f"{item} holds {name}, by {item.selector}" for name, item in locations.items()}
        self._documents = {name: location.where for name, location in locations.items()}

    def holds(self, clusters: Set[str]) -> Finding:
        """Return why the Location of each of these clusters holds it."""
        return Finding(clusters, (self._holds,), self._documents, ("spec", "instanceSelector"))


class ClusterFindings:
    """Explains groups for some clusters at once. Its findings share their blanks, which are worked out once."""

    def __init__(self, clusters: Iterable[Cluster]) -> None:
        by_name = {cluster.name: cluster for cluster in clusters}
        self.names = {name: name for name in by_name}  # the blank for a cluster's name
        self._documents = {name: cluster.sync_target.where for name, cluster in by_name.items()}
        self._draining = {name for name, cluster in by_name.items() if cluster.draining}
        self._open = by_name.keys() - self._draining
        self._without_location = {name for name, cluster in by_name.items() if not cluster.locations}
        self._clusters = _Holders(self.names, {name: cluster.labels for name, cluster in by_name.items()})
        self._locations = [
            _Locations({name: item.locations[number] for name, item in by_name.items() if number < len(item.locations)})
            for number in range(max((len(cluster.locations) for cluster in by_name.values()), default=0))
        ]

    def of(self, group: Group) -> list[Finding]:
        """Return why a group is, or is not, on each cluster, in the order in which to say it."""
        draining = ("metadata", "annotations", well_known.DRAINING)
        found = [Finding(self._draining, (self.names, " is draining"), self._documents, draining)]
        for placement in group.placements:
            found += self._of_selectors(placement, group)
            found += self._of_remarks(placement, group)
        return [finding for finding in found if finding.clusters]

    def _of_selectors(self, placement: Placement, group: Group) -> Iterator[Finding]:
        rule, excluded = placement.clusters, self._open.difference(group.clusters, group.all_candidates)
        # Where one selector is enough, those that fail are no news about a cluster that the group may go to.
        failing = self._open if rule.needs_all else excluded
        if not rule.of_locations:
            for path in rule.selectors:
                yield from self._clusters.verdicts(placement, path, self._open, failing)
            return
        yield Finding(excluded & self._without_location, ("no Location selects ", self.names), self._documents)
        for locations in self._locations:
            for path in rule.selectors:
                verdicts = list(locations.verdicts(placement, path, self._open, failing))
                yield from verdicts
                yield locations.holds(set().union(*(verdict.clusters for verdict in verdicts)))

    def _of_remarks(self, placement: Placement, group: Group) -> Iterator[Finding]:
        for remark in placement.remarks:
            clusters = self._open & self._clusters.index.meeting(remark.among) if remark.among else self._open
            if remark.if_passed_over:
                clusters = (
                    clusters.intersection(group.all_candidates).difference(group.clusters) if group.clusters else set()
                )
            words = tuple(part if isinstance(part, str) else self.names for part in remark.words)
            yield Finding(clusters, words, placement.where, remark.path)

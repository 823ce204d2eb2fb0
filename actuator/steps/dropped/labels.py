"""Tells whether a typo has taken an object off this cluster, while it is still placed on others.

Narrowing a selector and relabelling a cluster are the usual ways to take an app off a cluster, so they count as intent.
They do not where the edit brings in a label that matches nothing, as `region: ue` in a selector, or `region: EU` on a
cluster, or where a placement is left with no object.
"""

from collections.abc import Iterable, Set
from functools import cache, cached_property

from actuator.model import well_known
from actuator.model.cluster import Cluster
from actuator.model.entry import Entry
from actuator.model.kinds import Location
from actuator.model.kinds.placement import Placement
from actuator.model.plan import Plan
from actuator.model.step import Blocker, Reason
from actuator.model.words import is_slip
from actuator.steps.inputs import Inputs
from actuator.steps.rules.replacements import is_move

_REMEDY = "correct that, or to delete it here, run actuator approve"

_Label = tuple[str, str]


class MistypedLabels:
    """Compares the labels, and the selectors, with those of the plan that last desired an object here."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs, self._plan = inputs, inputs.plan
        self._typo = cache(self._find_typo)

    def blocker(self, entry: Entry) -> Blocker | None:
        """Return why an object that is still placed on other clusters is dropped here, or None if that was meant."""
        inputs = self._inputs
        if self._plan.clusters[inputs.cluster].draining or not inputs.planned(entry.origin):
            return None
        earlier = inputs.history.plan_at(inputs.inventory.last_desired(entry))
        typo = next(filter(None, (self._typo(old, earlier) for old in self._placed_by(entry, earlier))), None)
        if typo:
            return Blocker(Reason.DROPPED, typo, _REMEDY)
        return self.emptied_placement(entry, if_edited=is_move(entry, inputs))

    def emptied_placement(self, entry: Entry, if_edited: bool) -> Blocker | None:
        """Return a Blocker if the placement that put an object here now selects no object at all.

        Relabelling an object is a way to move it, which may leave its old placement empty. So for a move, pass
        `if_edited`: then only a change to that placement's own selectors counts.
        """
        inputs = self._inputs
        if not self._empty or self._plan.clusters[inputs.cluster].draining:
            return None
        earlier = inputs.history.plan_at(inputs.inventory.last_desired(entry))
        if earlier is None or _sources(entry, earlier, inputs.cluster).isdisjoint(_sources(entry, self._plan)):
            return None  # this cluster's overlay was removed, and others have the same id
        for old in self._placed_by(entry, earlier):
            new = self._empty.get((old.kind, old.name))
            if new and not (if_edited and new.objects == old.objects):
                remedy = "correct that, or to delete it here, remove that placement or run actuator approve"
                return Blocker(Reason.DROPPED, f"{new} ({new.where}) selects no object any more", remedy)
        return None

    def _placed_by(self, entry: Entry, plan: Plan | None) -> list[Placement]:
        groups = plan.groups_of(entry.origin) if plan else []
        return [item for group in groups if self._inputs.cluster in group.clusters for item in group.placements]

    @cached_property
    def _empty(self) -> dict[tuple[str, str], Placement]:
        # An unchanged group is shared with earlier plans, and has their placements, so these go by name.
        used = {(item.kind, item.name) for group in self._plan.groups for item in group.placements}
        return {(p.kind, p.name): p for p in self._plan.placements if not p.pools and (p.kind, p.name) not in used}

    def _find_typo(self, old: Placement, earlier: Plan) -> str | None:
        plan, name = self._plan, self._inputs.cluster
        was, now = earlier.clusters[name], plan.clusters[name]
        locations = {location.name for location in was.locations}
        same = [new for new in plan.placements if (new.kind, new.name) == (old.kind, old.name)]
        asked_before, asked = _asked_for([old], earlier, locations), _asked_for(same, plan, locations)
        elsewhere = {label for other in plan.clusters.values() if other is not now for label in _labels_of(other)}
        if unmatched := asked - asked_before - elsewhere - _labels_of(now) - _on_locations(plan):
            return f"{old} no longer selects {name}, and no cluster has the label {'='.join(min(unmatched))}"
        lost = (_labels_of(was) - _labels_of(now)) & asked_before
        for label in sorted(_labels_of(now) - _labels_of(was) - elsewhere - _asked_for(plan.placements, plan, set())):
            if any(_is_near(label, other) for other in lost):
                return f"{old} no longer selects {name}, whose label {'='.join(label)} matches no selector"
        return None


def _sources(entry: Entry, plan: Plan, cluster: str | None = None) -> set[str]:
    groups = (group for group in plan.groups_of(entry.origin) if cluster in (None, *group.clusters))
    return {member.source for group in groups for member in group.members_among({entry.origin})}


def _asked_for(placements: Iterable[Placement], plan: Plan, locations: Set[str]) -> set[_Label]:
    """Return the labels that some placements select clusters by, and those that some Locations do."""
    selectors = [item.selector for item in plan.repo.all(Location) if item.name in locations and item.selector]
    found = set()
    for placement in placements:
        selectors += placement.clusters.selectors.values()
        found |= {(well_known.NAME, name) for name in placement.clusters.names or ()}
    requirements = (item for selector in selectors for item in selector.requirements if item.operator == "In")
    return found | {(item.key, value) for item in requirements for value in item.values}


def _labels_of(cluster: Cluster) -> set[_Label]:
    of_locations = (label for location in cluster.locations for label in location.metadata.labels.items())
    return {*cluster.labels.items(), *of_locations}


def _on_locations(plan: Plan) -> set[_Label]:
    return {label for location in plan.repo.all(Location) for label in location.metadata.labels.items()}


def _is_near(label: _Label, other: _Label) -> bool:
    return all(one == two or is_slip(one, two) for one, two in zip(label, other, strict=True))

"""Tells whether a typo has taken this cluster out of a placement that still has others.

Narrowing a selector and relabelling a cluster are the usual ways to take an app off a cluster, so they count as intent.
They do not where the edit brings in a label that matches nothing, as `region: ue` in a selector, or `region: EU` on a
cluster.
"""

from collections.abc import Iterable, Set
from difflib import get_close_matches
from functools import cache

from actuator.model import well_known
from actuator.model.cluster import Cluster
from actuator.model.entry import Entry
from actuator.model.kinds import Location
from actuator.model.kinds.placement import Placement
from actuator.model.plan import Plan
from actuator.model.step import Blocker, Reason
from actuator.steps.inputs import Inputs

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
        groups = earlier.groups_of(entry.origin) if earlier else []
        placements = (
            placement for group in groups if inputs.cluster in group.clusters for placement in group.placements
        )
        typo = next(filter(None, (self._typo(placement, earlier) for placement in placements)), None)
        return Blocker(Reason.DROPPED, typo, _REMEDY) if typo else None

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
    """Return whether two labels differ only in case, or by about a letter in a longer word."""
    pairs = zip(label, other, strict=True)
    return all(get_close_matches(one.lower(), [two.lower()], cutoff=0.75) for one, two in pairs)

"""Reads the annotations with which a policy asks for several copies, or for replicas divided by capacity."""

from actuator.model import well_known
from actuator.model.errors import Diagnostics
from actuator.model.group import Targeting
from actuator.model.kinds.placement import Placement, Policy

_ANNOTATIONS = ("metadata", "annotations")


def read_targeting(placement: Placement, diagnostics: Diagnostics) -> Targeting | None:
    """Return what a Placement's policy asks for, or None where a Decision gives each of its groups one cluster."""
    targeting = _read(placement.policy, diagnostics) if placement.policy else None
    if targeting and placement.spread:
        problem = f"it cannot go with {well_known.DIVIDE} or {well_known.PICK}, which leave the choice to a brain"
        diagnostics.error(placement.where, placement.spread.path, problem, "remove one of them")
    return targeting


def _read(policy: Policy, diagnostics: Diagnostics) -> Targeting | None:
    remedy = 'write "one", or a number of copies like "2"'
    copies = policy.read_annotation(well_known.PICK, _parse_pick, 1, remedy, diagnostics)
    spread_by = policy.annotations.get(well_known.SPREAD_BY, "")
    if well_known.DIVIDE in policy.annotations and well_known.PICK in policy.annotations:
        problem = f"it cannot go with {well_known.PICK}, which asks for full copies"
        diagnostics.error(policy.where, (*_ANNOTATIONS, well_known.DIVIDE), problem, "remove one of them")
    if spread_by and copies == 1:
        remedy = f'add {well_known.PICK}: "2", or remove it'
        diagnostics.error(policy.where, (*_ANNOTATIONS, well_known.SPREAD_BY), "there are no copies to spread", remedy)
    if well_known.DIVIDE in policy.annotations:
        return Targeting()
    return Targeting(copies, spread_by) if copies > 1 else None


def _parse_pick(text: str) -> int:
    if text == "one":
        return 1
    if not (text.isascii() and text.isdigit() and int(text)):
        raise ValueError(text)
    return int(text)

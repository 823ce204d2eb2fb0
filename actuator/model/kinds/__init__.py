"""The kinds that steer placement."""

from actuator.model.kinds.azure import PlacementPolicy
from actuator.model.kinds.base import Kind
from actuator.model.kinds.kubestellar import Customizer, EdgePlacement, Location, SyncTarget
from actuator.model.kinds.nova import SchedulePolicy
from actuator.model.kinds.own import Approval, Decision, Settings
from actuator.model.objects import api_group_of

__all__ = [
    "API_GROUPS",
    "KINDS",
    "Approval",
    "Customizer",
    "Decision",
    "EdgePlacement",
    "Kind",
    "Location",
    "PlacementPolicy",
    "SchedulePolicy",
    "Settings",
    "SyncTarget",
]

KINDS: dict[str, type[Kind]] = {
    kind.__name__: kind
    for kind in (Approval, Customizer, Decision, EdgePlacement, Location, PlacementPolicy, SchedulePolicy, SyncTarget)
}

API_GROUPS = frozenset(api_group_of(version) for kind in KINDS.values() for version in kind.api_versions)

"""The ways of writing a placement. Each is one module, with its schema and what that compiles to.

To add one, subclass `placement.Policy` in a new module, and list the class here. `annotations.py` has no kind to list.
"""

from actuator.model.kinds.dialects import azure, binding, edge, schedule
from actuator.model.kinds.placement import Policy

DIALECTS: tuple[type[Policy], ...] = (
    schedule.SchedulePolicy,
    edge.EdgePlacement,
    binding.BindingPolicy,
    azure.PlacementPolicy,
)

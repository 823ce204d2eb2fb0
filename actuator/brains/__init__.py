"""Brains choose clusters for groups: a Problem in, a Proposal out. They touch no cluster and no file."""

from collections.abc import Callable

from actuator.brains.fill_and_spill import fill_and_spill as _fill_and_spill
from actuator.brains.resource_fit import resource_fit as _resource_fit
from actuator.brains.targets import with_several_targets
from actuator.model.capacity import Node
from actuator.model.pods import PodSet
from actuator.model.problem import (
    Assignment,
    MultiTargetGroup,
    Problem,
    ProblemCluster,
    ProblemGroup,
    Proposal,
    TargetsAssignment,
)

__all__ = [
    "BUILT_IN",
    "Assignment",
    "Brain",
    "MultiTargetGroup",
    "Node",
    "PodSet",
    "Problem",
    "ProblemCluster",
    "ProblemGroup",
    "Proposal",
    "TargetsAssignment",
    "fill_and_spill",
    "resource_fit",
]

Brain = Callable[[Problem], Proposal]

fill_and_spill = with_several_targets(_fill_and_spill)
resource_fit = with_several_targets(_resource_fit)

BUILT_IN: dict[str, Brain] = {"resource-fit": resource_fit, "fill-and-spill": fill_and_spill}

"""A cluster's room, and what this repo's objects take of it."""

from actuator.model.objects import Labels, ObjectId
from actuator.model.plan import Taint
from actuator.model.quantity import Resources
from actuator.model.spec import Spec


class Node(Spec):
    name: str
    allocatable: Resources
    free: Resources
    """Allocatable, less the requests of pods that no brain can move."""
    labels: Labels | None = None
    """None stands for a whole cluster of which only totals are known: every selector matches it."""
    taints: tuple[Taint, ...] = ()
    exists: bool = True
    """False for a node that an autoscaler could add."""


class Running(Spec):
    """The pods of one of this repo's objects."""

    origin: ObjectId
    nodes: dict[str, Resources] = {}
    """Their requests, by node."""
    unschedulable: int = 0
    usage: Resources = {}


class Capacity(Spec):
    nodes: tuple[Node, ...] = ()
    """Ready, uncordoned nodes. Here `free` is allocatable less other people's pods."""
    running: tuple[Running, ...] = ()
    usage: Resources | None = None
    """Measured on all nodes, where metrics.k8s.io is served."""

"""A report: how one cluster is doing. It is the same whether read live or published by a pull agent."""

from typing import Literal

from pydantic import AwareDatetime

from actuator.model.capacity import Capacity
from actuator.model.objects import ObjectId
from actuator.model.spec import Spec
from actuator.model.step import Action, Reason


class Unhealthy(Spec):
    object: str
    why: str
    since: str  # the commit that last changed the object
    groups: tuple[str, ...] = ()


class Notice(Spec):
    """A step that is not simply "keep, it is current"."""

    action: Action
    object: ObjectId
    reason: Reason
    detail: str = ""
    uid: str = ""
    held_since: str = ""


class Report(Spec):
    version: Literal[1] = 1
    cluster: str
    commit: str
    time: AwareDatetime
    objects: int = 0
    ready: tuple[str, ...] = ()  # keys of the groups whose members are all applied and healthy
    unhealthy: tuple[Unhealthy, ...] = ()
    notices: tuple[Notice, ...] = ()
    capacity: Capacity | None = None

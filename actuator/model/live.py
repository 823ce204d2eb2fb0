"""What was read from a cluster."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from actuator.model.objects import Body, GroupKind, ObjectId


@dataclass(frozen=True)
class Live:
    """An object that is not here does not exist, unless its kind is `unreadable`."""

    # Kinds that have no health rule come with their metadata only.
    objects: Mapping[ObjectId, Body] = field(default_factory=dict)
    unreadable: Mapping[GroupKind, str] = field(default_factory=dict)  # with the error
    autoscalers: Mapping[ObjectId, ObjectId] = field(default_factory=dict)  # anyone's, with their targets
    with_status: frozenset[GroupKind] = frozenset()  # kinds that have a status subresource
    time: float = 0  # by the cluster's clock

"""The result of checking objects against their schemas."""

from dataclasses import dataclass, field

from actuator.model.errors import Diagnostic


@dataclass(frozen=True)
class Validation:
    """What the schemas say of a plan, or of the part that a change touches."""

    errors: list[Diagnostic] = field(default_factory=list)
    checked: int = 0  # objects that have a schema
    without_schema: dict[tuple[str, str], int] = field(default_factory=dict)  # objects, by apiVersion and kind
    versions: dict[str, str] = field(default_factory=dict)  # for each Kubernetes version, whose schemas were used

"""What all the kinds that steer placement have in common."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import Field, InstanceOf
from pydantic.json_schema import SkipJsonSchema

from actuator.model.errors import Diagnostics, FieldPath, Position
from actuator.model.objects import Labels
from actuator.model.spec import Spec

T = TypeVar("T")

# Names end up in file names and git refs, so Kubernetes' own rule for them is enforced.
Name = Annotated[str, Field(pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$", max_length=253)]


class Metadata(Spec):
    """An object's name, labels and annotations."""

    name: Name
    namespace: str = ""
    labels: Labels = {}
    annotations: Labels = {}


class Kind(Spec):
    """An object that the actuator reads, and never sends to a cluster."""

    api_versions: ClassVar[tuple[str, ...]]
    namespaced: ClassVar[bool] = False
    # Upstream fields that are accepted and have no effect here.
    inert_fields: ClassVar[tuple[FieldPath, ...]] = ()

    api_version: str
    kind: str
    metadata: Metadata
    status: Any = None
    where: SkipJsonSchema[InstanceOf[Position]] = Field(default=Position(""), exclude=True)
    _tenant: str = ""  # no field, so that no file can set it

    @property
    def tenant(self) -> str:
        """Return the tenant whose source it is in, or "" for the platform."""
        return self._tenant

    def of_tenant(self, tenant: str) -> Self:
        """Return a copy that belongs to a tenant."""
        copy = self.model_copy()
        copy._tenant = tenant
        return copy

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def annotations(self) -> Labels:
        return self.metadata.annotations

    def read_annotation(
        self, key: str, read: Callable[[str], T], default: T, remedy: str, diagnostics: Diagnostics
    ) -> T:
        """Return an annotation's value as `read` parses it, or the default. A value that `read` refuses is an error."""
        if key in self.annotations:
            try:
                return read(self.annotations[key])
            except (ValueError, TypeError, RecursionError):
                diagnostics.error(self.where, ("metadata", "annotations", key), "this value is not valid", remedy)
        return default

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"

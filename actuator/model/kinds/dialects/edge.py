"""KubeStellar's EdgePlacement, up to v0.15: every selected object goes to every cluster of every selected Location."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field, StrictBool

from actuator.model.errors import Diagnostics
from actuator.model.kinds.kubestellar import EDGE_VERSIONS
from actuator.model.kinds.placement import ClusterRule, Grouping, ObjectRule, Placement, PlacementCause, Policy
from actuator.model.objects import NAMESPACE
from actuator.model.selectors import Selector
from actuator.model.spec import Spec

_LOCATIONS = ("spec", "locationSelectors")
_NON_NAMESPACED = ("spec", "nonNamespacedObjects")


class NonNamespacedObjects(Spec):
    """Cluster-scoped objects with one of these names, or that match one of these selectors."""

    api_group: str = ""
    resources: tuple[str, ...]
    resource_names: tuple[str, ...] = ()
    label_selectors: tuple[Selector, ...] = ()


class Downsync(Spec):
    """Objects that pass every field given."""

    api_group: str | None = None
    resources: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    namespace_selectors: tuple[Selector, ...] = ()
    object_names: tuple[str, ...] = ()
    label_selectors: tuple[Selector, ...] = ()


class EdgePlacementSpec(Spec):
    """Which objects go to which Locations."""

    location_selectors: tuple[Selector, ...] = ()
    """Locations that match any of these."""
    namespace_selector: Selector | None = None
    """Everything in the namespaces that match."""
    non_namespaced_objects: tuple[NonNamespacedObjects, ...] = ()
    downsync: tuple[Downsync, ...] | None = None
    """Objects that match any of these."""
    upsync: Any = None
    want_singleton_reported_state: StrictBool = False


class EdgePlacement(Policy):
    """Sends the selected objects to every cluster of the selected Locations."""

    api_versions = EDGE_VERSIONS
    inert_fields = (("spec", "upsync"), ("spec", "wantSingletonReportedState"))

    spec: EdgePlacementSpec = Field(default_factory=EdgePlacementSpec)

    def compile(self, diagnostics: Diagnostics) -> Placement:
        selectors = self.spec.location_selectors
        wanted = " or ".join(map(str, selectors)) or "an empty list of selectors"
        return Placement(
            *self.origin,
            objects=tuple(self._object_rules(f"{self} selects it")),
            cluster_scoped_path=_NON_NAMESPACED if self.spec.non_namespaced_objects else (),
            clusters=ClusterRule({(*_LOCATIONS, n): item for n, item in enumerate(selectors)}, of_locations=True),
            grouping=Grouping.WHOLE if self.asks_for_decision else Grouping.MERGED,
            causes_of_no_cluster=(
                PlacementCause(f"no cluster is at a Location with {wanted}", self.where, _LOCATIONS),
            ),
        )

    @property
    def _namespace_selector(self) -> Selector | None:
        """Return the selector of whole namespaces. In the v1alpha1 form an absent one selects them all."""
        older_form = self.api_version.endswith("/v1alpha1") and self.spec.downsync is None
        return self.spec.namespace_selector or (Selector() if older_form else None)

    def _object_rules(self, says: str) -> Iterator[ObjectRule]:
        if selector := self._namespace_selector:
            path = ("spec", "namespaceSelector")
            yield ObjectRule(path, says, namespace_selectors=(selector,), cluster_scoped=False)
            yield ObjectRule(path, says, kinds=(NAMESPACE,), label_selectors=(selector,), namespaced=False)
        for number, entry in enumerate(self.spec.non_namespaced_objects):
            # Here an empty list passes nothing.
            rule = ObjectRule((*_NON_NAMESPACED, number), says, entry.api_group, namespaced=False)
            if entry.resources and entry.resource_names:
                yield rule._replace(resources=entry.resources, names=entry.resource_names)
            if entry.resources and entry.label_selectors:
                yield rule._replace(resources=entry.resources, label_selectors=entry.label_selectors)
        for number, clause in enumerate(self.spec.downsync or ()):
            selectors = clause.namespace_selectors
            yield ObjectRule(
                ("spec", "downsync", number),
                says,
                clause.api_group,
                resources=clause.resources,
                names=clause.object_names,
                namespaces=clause.namespaces,
                namespace_selectors=selectors,
                label_selectors=clause.label_selectors,
                cluster_scoped=not selectors or any(selector.matches({}) for selector in selectors),
            )

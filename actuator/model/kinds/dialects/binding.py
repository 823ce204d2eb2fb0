"""KubeStellar's BindingPolicy, from v0.20: every selected object goes to every selected cluster.

The fields are those of api/control/v1alpha1/types.go in https://github.com/kubestellar/kubestellar, and objects are
matched as by `testObject` in pkg/binding/selectors.go there.
"""

from collections.abc import Mapping
from typing import ClassVar

from pydantic import Field, StrictBool

from actuator.model import well_known
from actuator.model.errors import Diagnostics
from actuator.model.kinds.placement import (
    ClusterRule,
    Grouping,
    ObjectRule,
    Placement,
    PlacementCause,
    Policy,
    RefusedAnnotation,
)
from actuator.model.selectors import Selector
from actuator.model.spec import Spec

_CLUSTERS = ("spec", "clusterSelectors")
_USE_STATUS = "remove it; actuator status shows the health of every copy"
_TEMPLATES = RefusedAnnotation(
    "control.kubestellar.io/expand-templates",
    "true",
    "Go templates are not expanded here, so clusters would get them as they are written",
    f'write each as %(name), a label of the Location, and replace this annotation with {well_known.EXPAND[0]}: "true"',
)


class DownsyncClause(Spec):
    """Objects that pass every field given. An empty list passes all."""

    api_group: str | None = None
    """The core group is ""."""
    resources: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    namespace_selectors: tuple[Selector, ...] = ()
    """A cluster-scoped object passes only if one of these is {}."""
    object_selectors: tuple[Selector, ...] = ()
    object_names: tuple[str, ...] = ()
    create_only: StrictBool = False
    """Create them where they are missing, and never change one that exists."""
    status_collectors: tuple[str, ...] = ()
    want_singleton_reported_state: StrictBool = False
    want_multi_wec_reported_state: StrictBool = Field(default=False, alias="wantMultiWECReportedState")


class BindingPolicySpec(Spec):
    """Which objects go to which clusters."""

    cluster_selectors: tuple[Selector, ...] = ()
    """Clusters that match any of these."""
    downsync: tuple[DownsyncClause, ...] = ()
    """Objects that match any of these."""
    want_singleton_reported_state: StrictBool = False
    """Where earlier releases had it, under the same apiVersion."""


class BindingPolicy(Policy):
    """Sends the selected objects to every selected cluster."""

    api_versions = ("control.kubestellar.io/v1alpha1",)
    inert_fields = (("spec", "wantSingletonReportedState"),)
    inert_kinds: ClassVar[Mapping[str, str]] = {
        "Binding": "remove it; actuator plan shows what each BindingPolicy selects",
        "CustomTransform": "take the fields that it lists out of the manifests, and then remove it",
        **dict.fromkeys(("CombinedStatus", "StatusCollector", "WorkStatus"), _USE_STATUS),
    }

    spec: BindingPolicySpec = Field(default_factory=BindingPolicySpec)

    def compile(self, diagnostics: Diagnostics) -> Placement:
        self._warn_of_status_fields(diagnostics)
        selectors = self.spec.cluster_selectors
        wanted = " or ".join(map(str, selectors)) or "an empty list of selectors"
        return Placement(
            *self.origin,
            objects=tuple(self._object_rule(*item) for item in enumerate(self.spec.downsync)),
            refusals=(_TEMPLATES,),
            clusters=ClusterRule({(*_CLUSTERS, number): selector for number, selector in enumerate(selectors)}),
            grouping=Grouping.WHOLE if self.asks_for_decision else Grouping.MERGED,
            causes_of_no_cluster=(
                PlacementCause(f"a cluster must match {wanted}, and not be draining", self.where, _CLUSTERS),
            ),
        )

    def _object_rule(self, number: int, clause: DownsyncClause) -> ObjectRule:
        selectors = clause.namespace_selectors
        return ObjectRule(
            ("spec", "downsync", number),
            f"{self} selects it{', with createOnly' if clause.create_only else ''}",
            clause.api_group,
            resources=clause.resources,
            names=clause.object_names,
            namespaces=clause.namespaces,
            namespace_selectors=selectors,
            label_selectors=clause.object_selectors,
            cluster_scoped=not selectors or any(selector.is_empty for selector in selectors),
            create_only=clause.create_only,
        )

    def _warn_of_status_fields(self, diagnostics: Diagnostics) -> None:
        for number, clause in enumerate(self.spec.downsync):
            asked = {
                "statusCollectors": clause.status_collectors,
                "wantSingletonReportedState": clause.want_singleton_reported_state,
                "wantMultiWECReportedState": clause.want_multi_wec_reported_state,
            }
            for field in filter(asked.get, asked):
                problem = "it has no effect here, since no status is copied back from clusters"
                diagnostics.warn(self.where, ("spec", "downsync", number, field), problem, _USE_STATUS)

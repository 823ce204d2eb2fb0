"""Elotl Nova's SchedulePolicy."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AliasChoices, Field, StrictBool, StrictInt, field_validator, model_validator

from actuator.model import well_known
from actuator.model.errors import Diagnostics, FieldPath, InvalidValue
from actuator.model.kinds.placement import (
    ClusterRule,
    FieldSetting,
    Grouping,
    ObjectRule,
    OverrideRule,
    Placement,
    PlacementCause,
    Policy,
    Remark,
    SpreadRule,
)
from actuator.model.objects import api_group_of
from actuator.model.selectors import Requirement, Selector
from actuator.model.spec import Spec

Percentage = Annotated[StrictInt, Field(ge=0, le=100)]

_RESOURCES = ("spec", "resourceSelectors")
_ASSIGNMENT = ("spec", "assignment")
_SPREAD = ("spec", "spreadConstraints")


class KindFilter(Spec):
    """Selects objects of one kind."""

    kind: str
    version: str = ""
    group: str | None = None
    """The core group is "" or "core"."""


class ResourceSelectors(Spec):
    """Which objects the policy places."""

    label_selectors: tuple[Selector, ...] = ()
    """Objects that match any of these."""
    kinds: tuple[KindFilter, ...] = ()
    """Only objects of these kinds."""


class GroupBy(Spec):
    """The label whose values name the groups."""

    label_key: str = ""


class Share(Spec):
    """The percentage of replicas for one topology value."""

    topology_value: str
    percentage: Percentage


class OverrideValue(Spec):
    """The value that an override sets."""

    static_value: Any


class FieldOverride(Spec):
    """One field to set."""

    field_path: str
    """Like spec.containers[0].image or metadata.labels['a.b/c']."""
    value: OverrideValue


class ResourceOverride(Spec):
    """The fields to set in one object."""

    kind: str
    api_version: str
    name: str
    namespace: str = ""
    override: tuple[FieldOverride, ...]


class Override(Spec):
    """The objects to change for one topology value."""

    topology_value: str
    resources: tuple[ResourceOverride, ...] = ()


class SpreadConstraints(Spec):
    """How objects are copied to, or divided among, all the selected clusters."""

    topology_key: str = "kubernetes.io/metadata.name"
    """The cluster label whose values share the replicas."""
    spread_mode: Literal["Divide", "Duplicate"] = "Divide"
    percentage_split: tuple[Share, ...] = ()
    overrides: tuple[Override, ...] = ()

    @field_validator(
        "percentage_split", mode="before", json_schema_input_type=tuple[Share, ...] | dict[str, Percentage]
    )
    @classmethod
    def _map_as_list(cls, split: Any) -> Any:
        if isinstance(split, dict):
            return [{"topologyValue": value, "percentage": share} for value, share in split.items()]
        return split

    @field_validator("percentage_split")
    @classmethod
    def _adds_up(cls, split: tuple[Share, ...]) -> tuple[Share, ...]:
        if len({share.topology_value for share in split}) < len(split):
            raise InvalidValue("a topologyValue is listed twice", "list each once")
        if split and (total := sum(share.percentage for share in split)) != 100:
            raise InvalidValue(f"the percentages add up to {total}", "make them add up to 100")
        return split


class ClusterAssignment(Spec):
    """The one cluster that is a candidate."""

    single_cluster: str = Field(default="", validation_alias=AliasChoices("singleCluster", "SingleCluster"))


class SchedulePolicySpec(Spec):
    """Which objects go to which clusters, and in what groups."""

    namespace_selector: Selector = Field(default_factory=Selector)
    resource_selectors: ResourceSelectors
    cluster_selector: Selector = Field(default_factory=Selector)
    ordered_cluster_selector: Selector | None = Field(
        default=None, validation_alias=AliasChoices("orderedClusterSelector", "OrderedClusterSelector")
    )
    """A selector whose In values are in order of preference."""
    group_by: GroupBy = Field(default_factory=GroupBy)
    spread_constraints: SpreadConstraints | None = None
    group_scheduling: StrictBool = False
    """The older way to make all the selected objects one group."""
    assignment: ClusterAssignment = Field(default_factory=ClusterAssignment)

    @model_validator(mode="after")
    def _selects_something(self) -> Self:
        if not self.resource_selectors.label_selectors and not self.resource_selectors.kinds:
            raise InvalidValue("resourceSelectors is empty", "for every object write labelSelectors: [{}]")
        return self


class SchedulePolicy(Policy):
    """Spreads the selected objects over clusters, or places each group of them on one."""

    api_versions = ("policy.elotl.co/v1alpha1",)
    own_annotations: ClassVar[Mapping[str, tuple[str, ...]]] = {well_known.PRIORITY: (), **Policy.own_annotations}

    spec: SchedulePolicySpec

    def compile(self, diagnostics: Diagnostics) -> Placement:
        clusters = self._cluster_rule()
        return Placement(
            *self.origin,
            objects=tuple(self._object_rules()),
            priority=self.read_annotation(well_known.PRIORITY, int, 0, 'write a whole number, like "10"', diagnostics),
            objects_path=_RESOURCES,
            clusters=clusters,
            grouping=self._grouping(diagnostics),
            group_label=self.spec.group_by.label_key,
            spread=self._spread_rule(diagnostics),
            causes=tuple(self._causes()),
            causes_of_no_cluster=tuple(
                PlacementCause(f"a cluster must have {selector}, and not be draining", self.where, path)
                for path, selector in clusters.selectors.items()
            ),
            remarks=tuple(self._remarks(clusters)),
        )

    def _object_rules(self) -> Iterator[ObjectRule]:
        labels = self.spec.resource_selectors.label_selectors
        kinds = tuple(("" if k.group == "core" else k.group, k.kind) for k in self.spec.resource_selectors.kinds)
        yield ObjectRule(
            ("spec", "namespaceSelector"),
            kinds=kinds,
            namespace_selectors=(self.spec.namespace_selector,),
            label_selectors=labels,
            cluster_scoped=False,
        )
        # Only a selector that names a label claims cluster-scoped objects, or "everything in my namespace" would.
        if naming := tuple(selector for selector in labels if not selector.is_empty):
            yield ObjectRule(_RESOURCES, kinds=kinds, label_selectors=naming, namespaced=False)

    def _cluster_rule(self) -> ClusterRule:
        spec, single = self.spec, self.spec.assignment.single_cluster
        ordered = spec.ordered_cluster_selector or Selector()
        both = {"clusterSelector": spec.cluster_selector, "orderedClusterSelector": ordered}
        return ClusterRule(
            {("spec", field): selector for field, selector in both.items() if not selector.is_empty},
            needs_all=True,
            names=(single,) if single else None,
            names_path=_ASSIGNMENT,
            preference=tuple(item for item in ordered.match_expressions if item.operator == "In"),
        )

    def _grouping(self, diagnostics: Diagnostics) -> Grouping:
        if self.spec.group_scheduling and not self.spec.group_by.label_key:
            problem = "this older form makes all its objects one group"
            remedy = "give them all the same label, and name its key in groupBy.labelKey"
            diagnostics.warn(self.where, ("spec", "groupScheduling"), problem, remedy)
            return Grouping.WHOLE
        return Grouping.BY_NAMESPACE if self.spec.spread_constraints else Grouping.BY_WORKLOAD

    def _spread_rule(self, diagnostics: Diagnostics) -> SpreadRule | None:
        if (constraints := self.spec.spread_constraints) is None:
            return None
        divides, split = constraints.spread_mode == "Divide", constraints.percentage_split
        if split and not divides:
            diagnostics.warn(
                self.where, (*_SPREAD, "percentageSplit"), "Duplicate ignores it", "use Divide, or remove it"
            )
        values: dict[FieldPath, str] = {(*_SPREAD, "percentageSplit", n): s.topology_value for n, s in enumerate(split)}
        values |= {(*_SPREAD, "overrides", n): item.topology_value for n, item in enumerate(constraints.overrides)}
        return SpreadRule(
            _SPREAD,
            divides,
            constraints.topology_key,
            (*_SPREAD, "topologyKey"),
            {share.topology_value: share.percentage for share in split if divides},
            values,
            tuple(_override_rules(constraints)),
        )

    def _causes(self) -> Iterator[PlacementCause]:
        spec = self.spec
        labels = " or ".join(map(str, spec.resource_selectors.label_selectors)) or "{}"
        text = f"{self} selects it: labels {labels}, in namespaces {spec.namespace_selector}"
        yield PlacementCause(text, self.where, _RESOURCES)
        if spec.group_by.label_key:
            yield PlacementCause(f"groups form by the label {spec.group_by.label_key}", self.where, ("spec", "groupBy"))

    def _remarks(self, clusters: ClusterRule) -> Iterator[Remark]:
        if clusters.names:
            yield Remark((f"{clusters.names[0]} is its only candidate",), _ASSIGNMENT)
        elif not clusters.selectors:
            yield Remark(("it has no cluster selector, so every cluster is selected",))
        if (constraints := self.spec.spread_constraints) is None:
            yield Remark((..., " is a candidate, but was not chosen"), if_passed_over=True)
            return
        key = constraints.topology_key
        text = f"{constraints.spread_mode} spreads it by {key}"
        if constraints.spread_mode == "Duplicate":
            yield Remark((text,), _SPREAD)
        else:
            yield Remark((text,), _SPREAD, Requirement(key=key, operator="Exists"))
            yield Remark(
                (text, ", a label that ", ..., " lacks"), _SPREAD, Requirement(key=key, operator="DoesNotExist")
            )


def _override_rules(constraints: SpreadConstraints) -> Iterator[OverrideRule]:
    for i, override in enumerate(constraints.overrides):
        for j, resource in enumerate(override.resources):
            path = (*_SPREAD, "overrides", i, "resources", j)
            fields = tuple(
                FieldSetting(
                    (*path, "override", n),
                    item.field_path,
                    (*path, "override", n, "fieldPath"),
                    item.value.static_value,
                )
                for n, item in enumerate(resource.override)
            )
            kind = api_group_of(resource.api_version), resource.kind
            yield OverrideRule(path, override.topology_value, kind, resource.name, resource.namespace, fields)

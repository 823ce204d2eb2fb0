"""The Placement: what every dialect compiles to, and all that the planner knows of one.

A Placement is plain data. It names objects and clusters by rules, and `plan/` applies the rules to a repo. Each rule
has the path of the field that it came from, and the dialect's own words for `explain`.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from types import EllipsisType
from typing import Any, ClassVar, NamedTuple

from actuator.model import well_known
from actuator.model.errors import Diagnostics, FieldPath, Position
from actuator.model.kinds.base import Kind
from actuator.model.objects import GroupKind
from actuator.model.selectors import Requirement, Selector


class PlacementCause(NamedTuple):
    """One link in the chain from a file to a placement."""

    text: str
    document: Position
    path: FieldPath = ()
    sets: str = ""  # the path in the object that an override or a replacement sets

    @property
    def where(self) -> Position:
        return self.document.at(*self.path)


class Mark(NamedTuple):
    """An annotation that objects of one namespace have. A Namespace counts as being in itself."""

    key: str
    value: str
    namespace: str


class ObjectRule(NamedTuple):
    """Selects the objects that pass every field. An empty list passes all, and so does "*" in a list of names."""

    path: FieldPath
    says: str = ""  # what `explain` says of an object that the rule selects
    api_group: str | None = None
    kinds: tuple[tuple[str | None, str], ...] = ()  # each with its API group, or None for any
    resources: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    namespace_selectors: tuple[Selector, ...] = ()  # a cluster-scoped object is not held to these
    label_selectors: tuple[Selector, ...] = ()
    mark: Mark | None = None
    namespaced: bool = True  # whether such objects pass
    cluster_scoped: bool = True
    create_only: bool = False  # what the rule selects is created where it is missing, and never changed


class ClusterRule(NamedTuple):
    """Selects the clusters that match any of the selectors, which with no selector is none, or else all of them."""

    selectors: Mapping[FieldPath, Selector] = {}
    needs_all: bool = False
    of_locations: bool = False  # the selectors match Locations, and select the clusters there
    names: tuple[str, ...] | None = None  # no other cluster is selected
    names_path: FieldPath = ()
    preference: tuple[Requirement, ...] = ()  # among the selectors' own, with their values in order of preference


class Grouping(Enum):
    """How the objects of a Placement form groups.

    Groups go to every selected cluster if they are MERGED or have a SpreadRule. Otherwise a Decision chooses.
    """

    MERGED = auto()  # a namespace's objects that go to the same clusters, whichever placements send them
    WHOLE = auto()  # all in one
    BY_NAMESPACE = auto()  # by the group label, or else by namespace
    BY_WORKLOAD = auto()  # by the group label, or else each workload with the supporting objects of its namespace


class FieldSetting(NamedTuple):
    """One field that an override sets."""

    path: FieldPath
    target: str  # like spec.containers[0].image
    target_path: FieldPath
    value: Any


class OverrideRule(NamedTuple):
    """Sets fields of one object, on the clusters that have one topology value."""

    path: FieldPath
    topology_value: str
    group_kind: GroupKind
    name: str
    namespace: str  # empty for any
    fields: tuple[FieldSetting, ...]


class SpreadRule(NamedTuple):
    """Sends each group to every selected cluster, as a full copy or with its replicas divided."""

    path: FieldPath
    divides: bool
    topology_key: str = well_known.NAME
    key_path: FieldPath = ()
    percentages: Mapping[str, int] = {}  # by topology value; without any, the values share evenly
    values: Mapping[FieldPath, str] = {}  # every topology value that is written out
    overrides: tuple[OverrideRule, ...] = ()


class PoolRule(NamedTuple):
    """Splits a namespace's workloads between two node pools, on whichever clusters other placements give them."""

    namespace: str
    pod_selector: Selector
    pod_selector_path: FieldPath
    node_selector: Selector
    is_strict: bool
    weight: int  # of several rules that match a workload, the highest wins
    on_matching_nodes: Callable[[int], int]  # from a number of pods
    size_path: FieldPath
    scheduler: str  # the schedulerName that the split takes the place of


class Remark(NamedTuple):
    """What `explain` says of a cluster, after how it fares with the selectors."""

    words: tuple[str | EllipsisType, ...]  # `...` stands for the cluster's name
    path: FieldPath = ()
    among: Requirement | None = None  # only of the clusters whose labels meet it
    if_passed_over: bool = False  # only of the candidates that a Decision did not choose


class RefusedAnnotation(NamedTuple):
    """An annotation that a selected object must not have, because it would not do what it does upstream."""

    key: str
    value: str
    problem: str
    remedy: str


@dataclass(frozen=True, eq=False)
class Placement:
    """Which objects go to which clusters, in what groups."""

    kind: str
    name: str
    where: Position
    title: str  # its name in a sentence
    policy: "Policy | None" = None  # what it was compiled from, unless that is an annotation

    objects: tuple[ObjectRule, ...] = ()  # an object needs to pass one
    # An object goes to the one placement with the highest priority, or else to all that have none.
    priority: float | None = None
    objects_path: FieldPath = ("spec",)  # the field to narrow after a tie
    cluster_scoped_path: FieldPath = ()  # a field that is only for objects outside namespaces, which no tenant has
    refusals: tuple[RefusedAnnotation, ...] = ()

    clusters: ClusterRule = field(default_factory=ClusterRule)
    grouping: Grouping = Grouping.MERGED
    group_label: str = ""
    group_name: str = ""  # of the one group, where the objects stay whole
    spread: SpreadRule | None = None
    pools: PoolRule | None = None

    # For `explain`.
    causes: tuple[PlacementCause, ...] = ()  # of every group
    causes_of_no_cluster: tuple[PlacementCause, ...] = ()
    remarks: tuple[Remark, ...] = ()

    @property
    def tenant(self) -> str:
        """Return the tenant to whose objects and clusters it is confined, or "" for the platform."""
        return self.policy.tenant if self.policy else ""

    def __str__(self) -> str:
        return self.title


class Policy(Kind):
    """A kind that compiles to a Placement. Each is a dialect, with its module in `dialects/`."""

    # The actuator's annotations that it takes, with their values where these are few.
    own_annotations: ClassVar[Mapping[str, tuple[str, ...]]] = {
        well_known.DIVIDE: ("capacity",),
        well_known.PICK: (),
        well_known.SPREAD_BY: (),
    }
    has_groups: ClassVar[bool] = True  # which a Decision can name
    # Other kinds of its API group, which have no effect here, each with what to do instead.
    inert_kinds: ClassVar[Mapping[str, str]] = {}

    @abstractmethod
    def compile(self, diagnostics: Diagnostics) -> Placement:
        """Return what it asks for, and report what is wrong with it."""

    @property
    def origin(self) -> tuple[str, str, Position, str, "Policy"]:
        """Return the first fields of its Placement, which say where that comes from."""
        return self.kind, self.name, self.where, str(self), self

    @property
    def asks_for_decision(self) -> bool:
        """Return whether an annotation leaves the choice among its clusters to a Decision."""
        return well_known.PICK in self.annotations or well_known.DIVIDE in self.annotations

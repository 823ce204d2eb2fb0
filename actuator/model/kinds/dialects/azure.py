"""Azure's PlacementPolicy."""

import re
from typing import Literal

from pydantic import StrictInt, field_validator

from actuator.model import well_known
from actuator.model.errors import Diagnostics, InvalidValue
from actuator.model.kinds.placement import Placement, Policy, PoolRule
from actuator.model.selectors import Selector
from actuator.model.spec import Spec


class PoolTarget(Spec):
    """How many pods must, or must not, run on the matching nodes."""

    action: Literal["Must", "MustNot"] = "Must"
    target_size: int | str
    """A number of pods, or a percentage like "40%"."""

    @field_validator("target_size", mode="before")
    @classmethod
    def _number_or_percentage(cls, size: object) -> object:
        if (type(size) is int and size >= 0) or re.fullmatch(r"(100|\d\d?)%", str(size)):
            return size
        raise InvalidValue(f"{size!r} is no size", "write a number of pods, or a percentage from 0% to 100%")

    def on_matching_nodes(self, total: int) -> int:
        """Return how many of this many pods go on the matching nodes."""
        size = self.target_size
        target = min(size, total) if isinstance(size, int) else total * int(size[:-1]) // 100
        return target if self.action == "Must" else total - target


class PlacementPolicySpec(Spec):
    """Which pods are split between which nodes."""

    weight: StrictInt = 0
    """Of several policies that match a workload, the highest wins."""
    enforcement_mode: Literal["BestEffort", "Strict"] = "BestEffort"
    pod_selector: Selector
    node_selector: Selector
    policy: PoolTarget

    @field_validator("node_selector")
    @classmethod
    def _leaves_other_nodes(cls, selector: Selector) -> Selector:
        if selector.is_empty:
            raise InvalidValue("it matches every node", "name a label that tells the pools apart")
        return selector


class PlacementPolicy(Policy):
    """Splits a workload between two node pools inside each cluster."""

    api_versions = ("placement-policy.scheduling.x-k8s.io/v1alpha1",)
    namespaced = True
    own_annotations = well_known.MANIFEST_ANNOTATIONS
    has_groups = False

    spec: PlacementPolicySpec

    def compile(self, diagnostics: Diagnostics) -> Placement:
        rule = PoolRule(
            namespace=self.metadata.namespace,
            pod_selector=self.spec.pod_selector,
            pod_selector_path=("spec", "podSelector"),
            node_selector=self.spec.node_selector,
            is_strict=self.spec.enforcement_mode == "Strict",
            weight=self.spec.weight,
            on_matching_nodes=self.spec.policy.on_matching_nodes,
            size_path=("spec", "policy", "targetSize"),
            scheduler="placement-policy-plugins-scheduler",
        )
        return Placement(*self.origin, pools=rule)

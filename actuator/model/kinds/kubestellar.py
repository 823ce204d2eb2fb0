"""Clusters, Locations and Customizers, as kcp and KubeStellar wrote them up to KubeStellar v0.15."""

from typing import Any

from pydantic import AwareDatetime, Field, StrictBool

from actuator.model.kinds.base import Kind
from actuator.model.objects import Labels
from actuator.model.selectors import Selector
from actuator.model.spec import Spec

EDGE_VERSIONS = ("edge.kubestellar.io/v2alpha1", "edge.kubestellar.io/v1alpha1", "edge.kcp.io/v1alpha1")
_KCP_SCHEDULING = ("scheduling.kcp.io/v1alpha1", "scheduling.kcp.dev/v1alpha1")


class SyncTargetSpec(Spec):
    """Whether brains may use the cluster."""

    unschedulable: StrictBool = False
    """No brain places a new group here."""
    evict_after: AwareDatetime | None = None
    """After this time, brains move groups away."""
    cells: Labels = {}
    supported_api_exports: Any = Field(default=None, alias="supportedAPIExports")


class SyncTarget(Kind):
    """One cluster."""

    api_versions = (*EDGE_VERSIONS, "workload.kcp.io/v1alpha1", "workload.kcp.dev/v1alpha1")
    inert_fields = (("spec", "cells"), ("spec", "supportedAPIExports"))

    spec: SyncTargetSpec = Field(default_factory=SyncTargetSpec)


class LocationSpec(Spec):
    """Which clusters are at the Location."""

    instance_selector: Selector | None = None
    """The SyncTargets at this Location."""
    resource: Any = None
    description: str = ""
    available_selector_labels: Any = None


class Location(Kind):
    """A labelled set of clusters."""

    api_versions = (*EDGE_VERSIONS, *_KCP_SCHEDULING)

    spec: LocationSpec = Field(default_factory=LocationSpec)

    @property
    def selector(self) -> Selector | None:
        """Return the selector of its SyncTargets, or None if it selects nothing.

        kcp's CRD defaults an absent selector to everything; KubeStellar's leaves it selecting nothing.
        """
        if self.spec.instance_selector is None and self.api_version in _KCP_SCHEDULING:
            return Selector()
        return self.spec.instance_selector


class Replacement(Spec):
    """One field to set."""

    path: str
    """A JSONPath that starts with $."""
    value: str
    """JSON text, so a string needs inner quotes."""


class Customizer(Kind):
    """Changes the objects that name it, for each Location."""

    api_versions = EDGE_VERSIONS
    namespaced = True

    replacements: tuple[Replacement, ...] = ()

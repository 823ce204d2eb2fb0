"""Works out what a chart finds in `.Capabilities.APIVersions`, without asking a cluster.

Charts use it to choose a version, or to leave out a ServiceMonitor where nothing would accept it. Besides Kubernetes'
own kinds, a cluster is taken to serve those of the CRDs that this commit sends there.
"""

from collections import defaultdict
from collections.abc import Iterable

from actuator.model.group import Group
from actuator.model.objects import CRD, Manifest, ObjectId, defined_kind, dig_maps

# Away from a cluster, helm knows no kinds, nor the group of APIService. Charts that ask for these would fall back to
# versions that are long gone.
SERVED_EVERYWHERE = (
    "apiextensions.k8s.io/v1/CustomResourceDefinition",
    "apiregistration.k8s.io/v1",
    "apiregistration.k8s.io/v1/APIService",
    "apps/v1/DaemonSet",
    "apps/v1/Deployment",
    "apps/v1/StatefulSet",
    "autoscaling/v2/HorizontalPodAutoscaler",
    "batch/v1/CronJob",
    "discovery.k8s.io/v1/EndpointSlice",
    "networking.k8s.io/v1/Ingress",
    "networking.k8s.io/v1/IngressClass",
    "networking.k8s.io/v1/NetworkPolicy",
    "policy/v1/PodDisruptionBudget",
    "scheduling.k8s.io/v1/PriorityClass",
    "storage.k8s.io/v1/CSIDriver",
)

_Versions = dict[ObjectId, set[str]]  # what each CRD serves


class Capabilities:
    """The API versions that the repo's CRDs add to each cluster."""

    def __init__(self) -> None:
        self._on_cluster: dict[str, _Versions] = defaultdict(dict)
        self._if_moved: dict[tuple[Group, str], _Versions] = defaultdict(dict)  # what a group would take along
        self._own: dict[Manifest, set[ObjectId]] = defaultdict(set)  # by release

    def add(
        self, objects: Iterable[Manifest], group: Group, clusters: Iterable[str], release: Manifest | None = None
    ) -> None:
        """Take note of the CRDs among the objects that a group has on these clusters, or would have there."""
        found = {item.id: _served_by(item) for item in objects if item.id.group_kind == CRD and not item.tenant}
        if not found:
            return
        for cluster in clusters:
            known = self._on_cluster[cluster] if cluster in group.clusters else self._if_moved[group, cluster]
            known |= found
        if release:
            self._own[release].update(found)

    def seen_by(self, release: Manifest, group: Group, cluster: str) -> tuple[str, ...]:
        """Return the versions that a release is told of on a cluster.

        Those of its own CRDs are left out, because a chart may render a CRD only where it is missing.
        """
        crds = self._on_cluster[cluster] | self._if_moved[group, cluster]
        return tuple(sorted({version for key in crds.keys() - self._own[release] for version in crds[key]}))


def _served_by(crd: Manifest) -> set[str]:
    """Return a CRD's API versions, each also with its kind, as helm lists them."""
    api_group, kind = defined_kind(crd.body)
    names = [version.get("name") for version in dig_maps(crd.body, "spec", "versions") if version.get("served")]
    return {text for name in names for text in (f"{api_group}/{name}", f"{api_group}/{name}/{kind}")}

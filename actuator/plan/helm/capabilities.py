"""Works out what a chart finds in `.Capabilities.APIVersions`, without asking a cluster.

Charts use it to choose a version, or to leave out a ServiceMonitor where nothing would accept it. Besides Kubernetes'
own kinds, a cluster is taken to serve those of the CRDs that this commit sends there.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from actuator.model.group import Group
from actuator.model.objects import CRD, Manifest, ObjectId, defined_kind, dig_maps

_Versions = dict[ObjectId, set[str]]  # what each CRD serves

OLDEST_MINOR, NEWEST_MINOR = 25, 37  # the versions of Kubernetes that `_BUILT_IN` describes


class _Served(NamedTuple):
    """Kinds that Kubernetes serves under one API version, from one minor version to another, both included."""

    api_version: str
    kinds: str
    since: int = OLDEST_MINOR
    until: int = NEWEST_MINOR


# What an API server serves when no flag switches an API on: the stable APIs, and the last few beta APIs that were on by
# default. Helm also lists the kind of each subresource, such as Scale, under the API version of its parent.
_BUILT_IN = (
    _Served("v1", "Binding ComponentStatus ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume"),
    _Served("v1", "PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota Secret Service"),
    _Served("v1", "ServiceAccount Eviction Scale TokenRequest NodeProxyOptions ServiceProxyOptions"),
    _Served("v1", "PodAttachOptions PodExecOptions PodPortForwardOptions PodProxyOptions"),
    _Served("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration ValidatingWebhookConfiguration"),
    _Served("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding", since=30),
    _Served("admissionregistration.k8s.io/v1", "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding", since=36),
    _Served("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    _Served("apiregistration.k8s.io/v1", "APIService"),
    _Served("apps/v1", "ControllerRevision DaemonSet Deployment ReplicaSet Scale StatefulSet"),
    _Served("authentication.k8s.io/v1", "TokenReview"),
    _Served("authentication.k8s.io/v1", "SelfSubjectReview", since=28),
    _Served("authorization.k8s.io/v1", "LocalSubjectAccessReview SubjectAccessReview"),
    _Served("authorization.k8s.io/v1", "SelfSubjectAccessReview SelfSubjectRulesReview"),
    _Served("autoscaling/v1", "HorizontalPodAutoscaler"),
    _Served("autoscaling/v2", "HorizontalPodAutoscaler"),
    _Served("autoscaling/v2beta2", "HorizontalPodAutoscaler", until=25),
    _Served("batch/v1", "CronJob Job"),
    _Served("certificates.k8s.io/v1", "CertificateSigningRequest"),
    _Served("certificates.k8s.io/v1", "ClusterTrustBundle PodCertificateRequest", since=37),
    _Served("coordination.k8s.io/v1", "Lease"),
    _Served("discovery.k8s.io/v1", "EndpointSlice"),
    _Served("events.k8s.io/v1", "Event"),
    _Served("flowcontrol.apiserver.k8s.io/v1", "FlowSchema PriorityLevelConfiguration", since=29),
    _Served("flowcontrol.apiserver.k8s.io/v1beta1", "FlowSchema PriorityLevelConfiguration", until=25),
    _Served("flowcontrol.apiserver.k8s.io/v1beta2", "FlowSchema PriorityLevelConfiguration", until=28),
    _Served("flowcontrol.apiserver.k8s.io/v1beta3", "FlowSchema PriorityLevelConfiguration", since=26, until=31),
    _Served("networking.k8s.io/v1", "Ingress IngressClass NetworkPolicy"),
    _Served("networking.k8s.io/v1", "IPAddress ServiceCIDR", since=33),
    _Served("node.k8s.io/v1", "RuntimeClass"),
    _Served("policy/v1", "PodDisruptionBudget"),
    _Served("rbac.authorization.k8s.io/v1", "ClusterRole ClusterRoleBinding Role RoleBinding"),
    _Served("resource.k8s.io/v1", "DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice", since=34),
    _Served("resource.k8s.io/v1", "DeviceTaintRule", since=37),
    _Served("scheduling.k8s.io/v1", "PriorityClass"),
    _Served("storage.k8s.io/v1", "CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttachment"),
    _Served("storage.k8s.io/v1", "VolumeAttributesClass", since=34),
    _Served("storage.k8s.io/v1beta1", "CSIStorageCapacity", until=26),
    _Served("storagemigration.k8s.io/v1", "StorageVersionMigration", since=37),
)


@cache
def served_by_kubernetes(kube_version: str) -> tuple[str, ...]:
    """Return, sorted, what Helm lists for a default API server of a version such as 1.34, or of the nearest known one.

    That is each API version, as in `batch/v1`, and each of its kinds, as in `batch/v1/Job`.
    """
    minor = min(max(int(kube_version.split(".")[1]), OLDEST_MINOR), NEWEST_MINOR)
    rows = [row for row in _BUILT_IN if row.since <= minor <= row.until]
    kinds = {f"{row.api_version}/{kind}" for row in rows for kind in row.kinds.split()}
    return tuple(sorted(kinds | {row.api_version for row in rows}))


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

"""Takes out what an API server filled in, from manifests that were saved from a cluster."""

from actuator.model import well_known
from actuator.model.objects import Body, dig, dig_map, dig_maps, put, without

_SERVER_METADATA = {
    "clusterName",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
}
_SERVER_ANNOTATIONS = (
    "kubectl.kubernetes.io/last-applied-configuration",
    "batch.kubernetes.io/job-tracking",
    "deployment.kubernetes.io/",
    "deprecated.daemonset.template.generation",
    "pv.kubernetes.io/",
    "volume.beta.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/",
)
_JOB_LABELS = ("controller-uid", "batch.kubernetes.io/controller-uid")
_SERVER_SPEC = {
    "Namespace": ("finalizers",),
    "PersistentVolume": ("claimRef",),
    "PersistentVolumeClaim": ("volumeName",),
    "Pod": ("nodeName",),
}


def without_server_fields(body: Body) -> Body:
    """Return a manifest without what an API server filled in, so that `kubectl get -o yaml` gives a usable one."""
    metadata = body["metadata"]
    if "status" in body or _SERVER_METADATA & metadata.keys():
        kept = {key: value for key, value in metadata.items() if key not in _SERVER_METADATA}
        body = {**without(body, "status"), "metadata": kept}
    # The fields below can also be written by hand, and are then meant.
    if "uid" not in metadata and "resourceVersion" not in metadata:
        return body
    for name in ("ownerReferences", "finalizers", "generateName"):
        body = without(body, "metadata", name)
    for name in dig_map(metadata, "annotations"):
        if name.startswith(_SERVER_ANNOTATIONS):
            body = without(body, "metadata", "annotations", name)
    if body["apiVersion"] == "v1":
        for name in _SERVER_SPEC.get(body["kind"], ()):
            body = without(body, "spec", name)
    body = without(body, "metadata", "labels", well_known.OWNER)
    match body["apiVersion"], body["kind"]:
        case "v1", "Service":
            return _service(body)
        case "batch/v1", "Job" if not dig(body, "spec", "manualSelector"):
            return _job(body)
    return body


def _service(body: Body) -> Body:
    if dig(body, "spec", "clusterIP") != "None":
        body = without(body, "spec", "clusterIP")
    for name in ("clusterIPs", "ipFamilies", "healthCheckNodePort"):
        body = without(body, "spec", name)
    if dig(body, "spec", "type") == "LoadBalancer":
        body = put(body, ("spec", "ports"), [without(p, "nodePort") for p in dig_maps(body, "spec", "ports")])
    return body


def _job(body: Body) -> Body:
    for label in _JOB_LABELS:
        body = without(body, "metadata", "labels", label)
        body = without(body, "spec", "template", "metadata", "labels", label)
    return without(body, "spec", "selector")

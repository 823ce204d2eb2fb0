"""What a cluster's live pods and DaemonSets mean for the pods that may join them."""

import json
from collections import defaultdict
from collections.abc import Iterable

from actuator.model import pod_constraints as constraints
from actuator.model.demand import pod_sets
from actuator.model.errors import Position
from actuator.model.objects import Body, Manifest, ObjectId, dig, dig_map, dig_maps
from actuator.model.pods import PodSet

# These differ for each pod or run, so that keeping them would keep the pods from being listed together.
_UNIQUE_LABELS = (
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-completion-index",
    "controller-uid",
    "statefulset.kubernetes.io/pod-name",
)


def neighbours(pods: Iterable[Body]) -> tuple[PodSet, ...]:
    """Return the bound pods as other pods' constraints see them, with like pods in one set."""
    alike: dict[str, list[Body]] = defaultdict(list)
    for pod in pods:
        if (spec := pod["spec"]).get("nodeName"):
            ports = [port.dump() for port in constraints.host_ports(spec)]
            traits = pod["metadata"]["namespace"], _labels(pod), dig(spec, "affinity", "podAntiAffinity"), ports
            alike[json.dumps(traits, sort_keys=True)].append(pod)
    return tuple(_as_one_set(alike[key]) for key in sorted(alike))


def _labels(pod: Body) -> dict[str, str]:
    return {key: value for key, value in dig_map(pod, "metadata", "labels").items() if key not in _UNIQUE_LABELS}


def _as_one_set(pods: list[Body]) -> PodSet:
    spec, namespace, labels = pods[0]["spec"], pods[0]["metadata"]["namespace"], _labels(pods[0])
    return PodSet(
        count=len(pods),
        requests={},
        running_on=tuple(sorted(pod["spec"]["nodeName"] for pod in pods)),
        namespace=namespace,
        labels=labels,
        pod_anti_affinity=constraints.pod_terms(spec, "podAntiAffinity", namespace, labels),
        host_ports=constraints.host_ports(spec),
    )


def daemon_sets(controllers: Iterable[Body]) -> tuple[PodSet, ...]:
    """Return the pods of those controllers that are DaemonSets. The items of a list do not say their kind."""
    found = []
    for body in controllers:
        if "desiredNumberScheduled" in dig_map(body, "status"):
            object_id = ObjectId("apps", "DaemonSet", body["metadata"]["namespace"], body["metadata"]["name"])
            found += pod_sets(Manifest(object_id, body, Position("")))
    return tuple(found)


def shows_added_tolerations(pods: Iterable[Body], controllers: Iterable[Body]) -> bool:
    """Return whether a pod tolerates the taint of a resource that it asks for, though its template does not.

    That is the work of ExtendedResourceToleration, which is off by default and which no API tells of.
    """
    by_uid = {item["metadata"]["uid"]: item for item in controllers}
    for pod in pods:
        asked = {name for item in dig_maps(pod, "spec", "containers") for name in dig_map(item, "resources", "limits")}
        tolerated = asked & _tolerated(pod["spec"])
        if tolerated and not dig(pod, "spec", "runtimeClassName"):  # a RuntimeClass adds tolerations too
            owner = by_uid.get(dig(pod, "metadata", "ownerReferences", 0, "uid"), {})
            if "spec" not in owner:  # a ReplicaSet, of which only the metadata was read
                owner = by_uid.get(dig(owner, "metadata", "ownerReferences", 0, "uid"), {})
            if "spec" in owner and tolerated - _tolerated(dig_map(owner, "spec", "template", "spec")):
                return True
    return False


def _tolerated(spec: Body) -> set[str]:
    return {str(item.get("key")) for item in dig_maps(spec, "tolerations")}

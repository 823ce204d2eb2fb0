"""Which objects run pods, keep data, or scale."""

from actuator.model import catalog, marks
from actuator.model.errors import FieldPath
from actuator.model.objects import (
    AUTOSCALER,
    CLAIM,
    JOB,
    VOLUME,
    Body,
    Manifest,
    ObjectId,
    api_group_of,
    dig,
    dig_map,
    walk,
)

REPLICAS: FieldPath = ("spec", "replicas")
_REPLICATED = {"Deployment", "ReplicaSet", "ReplicationController", "StatefulSet"}
_VOLUMES = {"persistentVolumeClaim", "volumeClaimTemplate", "volumeClaimTemplates", "hostPath"}
_STORAGE_WORDS = ("storage", "volumeclaim", "persistence", "persistentvolume")


def is_workload(manifest: Manifest) -> bool:
    """Whether it runs pods. Every other object is a supporting one."""
    if not catalog.is_custom(manifest.id.group_kind):
        return manifest.id.group_kind in catalog.WORKLOADS
    return is_stateful(manifest) or any(
        isinstance(part.get("replicas"), int) or _runs_containers(part) for part in walk(manifest.body.get("spec"))
    )


def _runs_containers(part: Body) -> bool:
    return isinstance(dig(part, "containers", 0, "name"), str)


def is_stateful(manifest: Manifest) -> bool:
    """Whether moving it would leave data behind."""
    if marks.STATEFUL in manifest.annotations:
        return marks.is_set(manifest.annotations[marks.STATEFUL])
    kind = manifest.id.group_kind
    if catalog.is_custom(kind):
        return any(_asks_for_storage(part) for part in walk(manifest.body.get("spec")))
    if kind in catalog.WORKLOADS:
        return any(part[key] for part in walk(manifest.body.get("spec")) for key in _VOLUMES & part.keys())
    return kind in (CLAIM, VOLUME)


def _asks_for_storage(part: Body) -> bool:
    return any(
        value
        and (key == "hostPath" or any(word in key.lower() for word in _STORAGE_WORDS))
        and key != "ephemeral-storage"
        and "emptyDir" not in dig_map(value)
        for key, value in part.items()
    )


def replicas_field(manifest: Manifest) -> FieldPath | None:
    """The field that says how many pods it runs, if it has one."""
    kind = manifest.id.group_kind
    if kind == JOB:
        return ("spec", "parallelism")
    if catalog.is_custom(kind):
        return REPLICAS if isinstance(dig(manifest.body, *REPLICAS), int) else None
    return REPLICAS if manifest.id.kind in _REPLICATED else None


def replicas(manifest: Manifest) -> int | None:
    """How many pods it runs; for an autoscaler, how many it allows."""
    path = ("spec", "maxReplicas") if manifest.id.group_kind == AUTOSCALER else replicas_field(manifest)
    if path is None:
        return None
    count = dig(manifest.body, *path)
    return count if isinstance(count, int) else 1


def scale_target(autoscaler: Body) -> ObjectId:
    """The workload that an autoscaler scales."""
    ref = dig_map(autoscaler, "spec", "scaleTargetRef")
    return ObjectId(
        api_group_of(str(ref.get("apiVersion", "apps/v1"))),
        str(ref.get("kind")),
        autoscaler["metadata"].get("namespace", ""),
        str(ref.get("name")),
    )

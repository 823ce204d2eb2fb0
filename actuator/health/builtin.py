"""The health of Kubernetes' own kinds. The counts follow `kubectl rollout status`.

A kind that is not listed is healthy by existing. That includes Service, Ingress, HorizontalPodAutoscaler,
PodDisruptionBudget and CronJob: their status depends on a load balancer, metrics, other objects or the hour.
In a move, `evidence.py` still compares the first three with their old copies.
"""

from collections.abc import Callable

from actuator.health.causes import pod_problem
from actuator.health.status import (
    HEALTHY,
    NOT_REPORTED,
    condition,
    count,
    describe,
    failed,
    healthy,
    is_queued,
    is_true,
    number,
    progressing,
    text,
    truth,
    with_message,
)
from actuator.model.health import Health
from actuator.model.objects import CLAIM, CRD, JOB, VOLUME, Body, GroupKind, dig, dig_map
from actuator.model.words import counted

# A claim gets one of these as soon as something tries to provision its volume.
_PROVISIONING = {
    "volume.beta.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/selected-node",
    "volume.kubernetes.io/storage-provisioner",
}


def _desired_replicas(live: Body) -> int:
    """Return spec.replicas, or its default."""
    replicas = number(live, "spec", "replicas")
    return 1 if replicas is None else replicas


def rollout_gap(live: Body) -> str | None:
    """Return what a Deployment, or a kind with the same counts, lacks until only new pods run and all are available."""
    desired = _desired_replicas(live)
    if gap := _shortfall(live, desired, updated="updatedReplicas", available="availableReplicas"):
        return gap
    # The count of available pods includes the old ones, which stay until the new ones are available.
    old = count(live, "replicas") - count(live, "updatedReplicas")
    new_available = max(count(live, "availableReplicas") - old, 0)
    if old > 0 and new_available < desired:
        return f"{new_available} of {desired} new pods available"
    return _surplus(live)


def _shortfall(live: Body, desired: int, **fields: str) -> str | None:
    """Return the first count that is too low. Each keyword is the word for a field of the status."""
    for word, field in fields.items():
        if count(live, field) < desired:
            return f"{count(live, field)} of {desired} pods {word}"
    return None


def _surplus(live: Body) -> str | None:
    extra = count(live, "replicas") - _desired_replicas(live)
    return f"{counted(extra, 'old pod')} still running" if extra > 0 else None


def _by_counts(live: Body, gap: str | None) -> Health:
    if dig(live, "status", "observedGeneration") is None:
        return NOT_REPORTED
    return progressing(gap) if gap else HEALTHY


def _deployment(live: Body) -> Health:
    gap = rollout_gap(live)
    if condition(live, "Progressing").get("reason") == "ProgressDeadlineExceeded":
        return failed(f"{gap}, past the progress deadline" if gap else "its rollout passed the progress deadline")
    if dig(live, "spec", "paused") and count(live, "updatedReplicas") < _desired_replicas(live):
        return progressing(f"{gap}, and its rollout is paused until spec.paused is unset")
    return _by_counts(live, gap)


def _replica_set(live: Body) -> Health:
    return _by_counts(live, _shortfall(live, _desired_replicas(live), available="availableReplicas") or _surplus(live))


def _stateful_set(live: Body) -> Health:
    desired = _desired_replicas(live)
    partition = number(live, "spec", "updateStrategy", "rollingUpdate", "partition") or 0
    to_update = 0 if _updates_on_delete(live) else desired - partition
    gap = _shortfall(live, desired, ready="readyReplicas") or _shortfall(live, to_update, updated="updatedReplicas")
    if number(live, "spec", "minReadySeconds"):
        gap = gap or _shortfall(live, desired, available="availableReplicas")
    return _by_counts(live, gap or _surplus(live))


def _daemon_set(live: Body) -> Health:
    desired = count(live, "desiredNumberScheduled")
    to_update = 0 if _updates_on_delete(live) else desired
    gap = _shortfall(live, to_update, updated="updatedNumberScheduled")
    return _by_counts(live, gap or _shortfall(live, desired, available="numberAvailable"))


def _updates_on_delete(live: Body) -> bool:
    return text(live, "spec", "updateStrategy", "type") == "OnDelete"


def _job(live: Body) -> Health:
    for name in ("Failed", "FailureTarget"):
        if is_true(live, name):
            return failed(describe(condition(live, name)))
    if is_true(live, "Complete") or count(live, "ready"):
        return HEALTHY
    if dig(live, "spec", "suspend") and is_queued(live):
        return progressing("it waits for Kueue to admit it")
    if dig(live, "spec", "suspend") or number(live, "spec", "parallelism") == 0:
        return healthy("it is suspended")
    return progressing("none of its pods is ready")


def _pod(live: Body) -> Health:
    phase = text(live, "status", "phase")
    if phase == "Succeeded" or (phase != "Failed" and is_true(live, "Ready")):
        return HEALTHY
    problem = pod_problem(live)
    return Health(problem.status, f"it {problem.reason}")


def _claim(live: Body) -> Health:
    phase = text(live, "status", "phase")
    if phase == "Bound":
        return HEALTHY
    if phase == "Lost":
        return failed("it has lost its volume")
    # With WaitForFirstConsumer, nothing happens until a pod uses the claim. That pod's workload then shows any fault.
    untouched = not _PROVISIONING & dig_map(live, "metadata", "annotations").keys()
    if (
        phase == "Pending"
        and untouched
        and text(live, "spec", "storageClassName")
        and not text(live, "spec", "volumeName")
    ):
        return healthy("it waits for its first consumer")
    return progressing("it is not bound")


def _volume(live: Body) -> Health:
    if text(live, "status", "phase") == "Failed":
        return failed(with_message("its phase is Failed", live["status"]))
    return HEALTHY


def _definition(live: Body) -> Health:
    names = condition(live, "NamesAccepted")
    if truth(names) is False:
        return failed(describe(names))
    return HEALTHY if is_true(live, "Established") else progressing("it is not established")


def _api_service(live: Body) -> Health:
    available = condition(live, "Available")
    if not available:
        return NOT_REPORTED
    # Every reason that the aggregator gives also occurs while the service behind it starts.
    return HEALTHY if truth(available) else progressing(describe(available))


RULES: dict[GroupKind, Callable[[Body], Health]] = {
    ("apiregistration.k8s.io", "APIService"): _api_service,
    ("apps", "DaemonSet"): _daemon_set,
    ("apps", "Deployment"): _deployment,
    ("apps", "ReplicaSet"): _replica_set,
    ("apps", "StatefulSet"): _stateful_set,
    ("", "Pod"): _pod,
    ("", "ReplicationController"): _replica_set,
    CLAIM: _claim,
    CRD: _definition,
    JOB: _job,
    VOLUME: _volume,
}

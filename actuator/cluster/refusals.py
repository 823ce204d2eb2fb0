"""Finds the cluster's last word on a workload: why it does not schedule, create or accept its pods, and since when."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from actuator.model.capacity import PodRefusal
from actuator.model.entry import Entry
from actuator.model.objects import Body, dig, dig_map, dig_maps

_LONGEST_REASON = 300
# Each attempt names another pod, which would make every report differ from the last.
_POD_NAME = re.compile(r'^.*?pods "[^"]*" is forbidden: ')
# Admission's answers. An invalid object fails everywhere, and missing rights or an outage say nothing of the workload.
_BY_ADMISSION = re.compile(r"is forbidden: (?!User |unable to create new content)|denied (the )?request")


def earliest(refusals: Iterable[PodRefusal]) -> PodRefusal | None:
    """Return the refusal that has lasted longest."""
    return min(refusals, key=lambda refusal: (refusal.since, refusal.reason), default=None)


def of_pod(pod: Body) -> Iterator[PodRefusal]:
    """Yield the scheduler's refusal of a pod. One for which it is preempting others is about to run."""
    for condition in dig_maps(pod, "status", "conditions"):
        if condition.get("reason") == "Unschedulable" and not dig(pod, "status", "nominatedNodeName"):
            since = condition.get("lastTransitionTime") or pod["metadata"]["creationTimestamp"]
            yield _refusal("pods are unschedulable", str(condition.get("message", "")).split(". ")[0], since)


def of_controller(controller: Body, events: Sequence[Body], newest_pod: str) -> Iterator[PodRefusal]:
    """Yield why a Deployment, Job or the like cannot create pods, given its FailedCreate events.

    An event outlives its cause by an hour, so it counts only while pods are missing and none was created after it.
    """
    for condition in dig_maps(controller, "status", "conditions"):
        if (condition.get("type"), condition.get("status")) == ("ReplicaFailure", "True"):
            since = condition.get("lastTransitionTime") or controller["metadata"]["creationTimestamp"]
            yield _refusal("pods cannot be created", condition.get("message", ""), since)
    for event in events if lacks_pods(controller) else ():
        first = event.get("firstTimestamp") or event["metadata"]["creationTimestamp"]
        if (event.get("lastTimestamp") or first) >= newest_pod:
            yield _refusal("pods cannot be created", event.get("message", ""), first)


def of_entry(entry: Entry) -> Iterator[PodRefusal]:
    """Yield the API server's rejection of an apply, if it came from a quota or another part of admission."""
    rejection = entry.rejection
    if rejection and rejection.since and not entry.obsolete and _BY_ADMISSION.search(rejection.error):
        yield _refusal("it is rejected", rejection.error, datetime.fromtimestamp(rejection.since, UTC).isoformat())


def lacks_pods(controller: Body) -> bool:
    """Return whether a controller has created fewer pods than it wants."""
    spec, status = dig_map(controller, "spec"), dig_map(controller, "status")
    if "desiredNumberScheduled" in status:
        return bool(status.get("currentNumberScheduled", 0) < status["desiredNumberScheduled"])
    if "parallelism" not in spec:
        return bool(status.get("replicas", 0) < spec.get("replicas", 0))
    if any(condition.get("status") == "True" for condition in dig_maps(status, "conditions")):  # ended or suspended
        return False
    remaining = spec.get("completions", spec["parallelism"]) - status.get("succeeded", 0)
    return bool(status.get("active", 0) < min(spec["parallelism"], remaining))


def _refusal(what: str, message: str, since: str) -> PodRefusal:
    cause = " ".join(_POD_NAME.sub("", message).split())
    reason = f"{what}: {cause}" if cause else what
    return PodRefusal(reason=reason[:_LONGEST_REASON], since=datetime.fromisoformat(since))

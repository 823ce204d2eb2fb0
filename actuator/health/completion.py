"""Whether a Job, a Pod or a Workflow has come to its end, and whether its cluster then deletes it."""

from enum import Enum, auto

from actuator.health.status import is_true, text
from actuator.model.objects import JOB, Body, GroupKind, dig
from actuator.model.workloads import RUN_TO_COMPLETION


class Completion(Enum):
    """How something that runs once has ended."""

    SUCCEEDED = auto()
    FAILED = auto()


_PHASES = {"Succeeded": Completion.SUCCEEDED, "Failed": Completion.FAILED, "Error": Completion.FAILED}


def can_finish(kind: GroupKind, body: Body) -> bool:
    """Return whether a manifest runs to an end. A Pod does not by default, since its containers are started again."""
    return kind in RUN_TO_COMPLETION and (kind[1] != "Pod" or text(body, "spec", "restartPolicy") not in ("", "Always"))


def completion_of(kind: GroupKind, live: Body) -> Completion | None:
    """Return how a live object of a kind that runs to completion has ended, or None if it has not."""
    if kind != JOB:
        return _PHASES.get(text(live, "status", "phase"))
    if is_true(live, "Complete") or is_true(live, "SuccessCriteriaMet"):
        return Completion.SUCCEEDED
    return Completion.FAILED if is_true(live, "Failed") or is_true(live, "FailureTarget") else None


def expires(kind: GroupKind, body: Body) -> bool:
    """Return whether a manifest asks the cluster to delete the object once it has finished."""
    field = "ttlSecondsAfterFinished" if kind == JOB else "ttlStrategy"
    return kind in RUN_TO_COMPLETION and dig(body, "spec", field) is not None

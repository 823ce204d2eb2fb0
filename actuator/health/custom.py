"""The general rule for custom resources, which knows no kind.

Each part of a status gives signs: its conditions, phases, flags and replica counts. The worst sign decides,
so one sign of trouble outweighs any number of good ones. Two things soften that:

- A controller that says Ready has summed up its details, so those are not weighed again.
- An object that was told to stop, and says that it has, is not expected to be ready.

A workload is healthy only on a sign that shows work being done. That its controller accepted it is not enough.
"""

from collections.abc import Iterator
from typing import NamedTuple

from actuator.health.status import (
    HEALTHY,
    NOT_OBSERVED,
    NOT_REPORTED,
    describe,
    failed,
    healthy,
    is_behind,
    is_queued,
    is_true,
    number,
    progressing,
    text,
    truth,
    unknown,
    with_message,
)
from actuator.health.vocabulary import Meaning, is_good, meaning, words
from actuator.model.health import Health
from actuator.model.objects import Body, dig_map, dig_maps
from actuator.model.words import one_line

_REMEDY = "add a `health` rule for its kind to actuator.yaml"
NO_STATUS = unknown(f"it has no status; check that its controller runs, or {_REMEDY}")

# Conditions that must hold even beside Ready, and those that sum up an object that has no Ready.
_ESSENTIAL = ("Ready", "Available", "Healthy", "Synced", "Reconciled")
_SUMMARIES = ("Ready", "Available", "Succeeded", "Complete", "Completed")
# Words in the reason of a false condition which say that nobody asked for it to be true.
_NOT_ASKED_FOR = {"disabled", "skipped", "unused", "unmanaged"}

_PHASE_FIELDS = ("phase", "state", "status", "health")
_ERROR_FIELDS = ("error", "errorMessage", "failureMessage", "failureReason")
_FLAG_FIELDS = ("ready", "healthy", "available", "readyToUse")
_PAST = {"last", "previous", "history", "desired", "target"}
_DEPTH = 2

_SIZE_FIELDS = ("replicas", "instances", "size")
_DESIRED_FIELDS = ("desiredReplicas", "desiredNumberScheduled", "replicas")
_READY_FIELDS = ("availableReplicas", "readyReplicas", "readyInstances", "numberAvailable", "numberReady", "ready")
_STOP_WORDS = {"suspend", "pause", "hibernate", "hibernation", "stop", "shutdown"}


class Sign(NamedTuple):
    """One sign in a status. A meaning of None is a phase that we cannot read."""

    meaning: Meaning | None
    reason: str


def judge(live: Body, workload: bool, expects_status: bool) -> Health:
    """Return the health of a custom resource."""
    status = _status(live)
    if not has_status(live):
        if expects_status:
            return NOT_REPORTED
        return NO_STATUS if workload else HEALTHY
    if _conditions_are_behind(live, status):
        return NOT_OBSERVED

    found: dict[Meaning | None, str] = {}
    for sign in _signs(live, status):
        found.setdefault(sign.meaning, sign.reason)
    return _weigh(live, found, workload, expects_status)


def has_status(live: Body) -> bool:
    """Return whether anything has been reported on a custom resource."""
    return any(value not in (None, "", [], {}) for value in _status(live).values())


def meanings(live: Body) -> set[Meaning | None]:
    """Return all that the signs in a custom resource's status mean."""
    return {sign.meaning for sign in _signs(live, _status(live))}


def _status(live: Body) -> Body:
    return {"phase": live["status"]} if text(live, "status") else dig_map(live, "status")


def _weigh(live: Body, found: dict[Meaning | None, str], workload: bool, expects_status: bool) -> Health:
    """Return the health that follows from the first sign of each meaning."""
    if Meaning.BAD in found:
        return failed(found[Meaning.BAD])
    if Meaning.STOPPED in found and _is_told_to_stop(live):
        return healthy(found[Meaning.STOPPED])
    if Meaning.BUSY in found:
        return progressing(found[Meaning.BUSY])
    if Meaning.WORKING in found and Meaning.STOPPED not in found:
        return HEALTHY
    if Meaning.PAUSED in found and _is_told_to_stop(live) and not workload:
        return healthy(found[Meaning.PAUSED])
    for unclear in (Meaning.STOPPED, Meaning.PAUSED, None):
        if unclear in found:
            return unknown(f"{found[unclear]}, which may or may not be healthy; {_REMEDY}")
    if not workload:
        return HEALTHY
    return NOT_REPORTED if expects_status else unknown(f"its status does not say whether it works; {_REMEDY}")


def _signs(live: Body, status: Body) -> Iterator[Sign]:
    yield from _replica_signs(live, status)
    yield from _condition_signs(status)
    yield from _phase_signs(status, "status")
    yield from _health_table_signs(status)
    for field in _FLAG_FIELDS:
        if isinstance(flag := status.get(field), bool):
            yield Sign(Meaning.WORKING if flag else Meaning.BUSY, f"status.{field} is {str(flag).lower()}")
    if is_true(live, "Ready"):
        return
    for field in _ERROR_FIELDS:
        if message := text(status, field) or text(status, field, "message"):
            yield Sign(Meaning.BAD, f"status.{field}: {one_line(message)}")
    for path, part in _parts(status, "status", _DEPTH):
        yield from _part_signs(live, path, part)


def _conditions_are_behind(live: Body, reported: Body) -> bool:
    """Return whether the conditions describe an earlier generation. A minor one may lag for ever."""
    dated = [found for found in dig_maps(reported, "conditions") if number(found, "observedGeneration")]
    behind = [found for found in dated if is_behind(live, found)]
    return bool(behind) and (len(behind) == len(dated) or any(found.get("type") == "Ready" for found in behind))


def _condition_signs(reported: Body) -> Iterator[Sign]:
    conditions = dig_maps(reported, "conditions")
    summed_up = any(found.get("type") in _SUMMARIES and truth(found) for found in conditions)
    # Ready comes first, because its message is the one written for people.
    for found in sorted(conditions, key=lambda found: found.get("type") != "Ready"):
        sense = _meaning_if_true(found) if truth(found) else _meaning_if_not_true(found, summed_up)
        if sense:
            yield Sign(sense, describe(found))
        if sense is Meaning.BUSY and meaning(text(found, "reason")) is Meaning.STOPPED:
            yield Sign(Meaning.STOPPED, describe(found))


def _meaning_if_true(found: Body) -> Meaning | None:
    name, reason = text(found, "type"), text(found, "reason")
    sense = meaning(name)
    if sense is Meaning.BUSY and meaning(reason) is Meaning.WORKING:
        return None  # like a Deployment, many kinds leave Progressing true when they are done
    if sense is Meaning.BAD and {"warn", "warning"} & set(words(name)):
        return None  # advice, such as of a deprecated field
    if sense is Meaning.WORKING and len(words(name)) > 1 and not {"ready", "available", "healthy"} & set(words(name)):
        return Meaning.ACCEPTED  # one step is done, as in ReconcileSuccess
    return sense


def _meaning_if_not_true(found: Body, summed_up: bool) -> Meaning | None:
    name, reason = text(found, "type"), text(found, "reason")
    has_bad_reason = truth(found) is False and (meaning(reason) is Meaning.BAD or found.get("severity") == "Error")
    if name in _ESSENTIAL:
        return Meaning.BAD if has_bad_reason else Meaning.BUSY
    if name == "Progressing":
        return Meaning.BAD if has_bad_reason else None
    if summed_up or found.get("severity") == "Info" or _NOT_ASKED_FOR & set(words(reason)):
        return None
    if is_good(name):
        return Meaning.BAD if has_bad_reason else Meaning.BUSY
    return Meaning.BAD if has_bad_reason and meaning(name) is None else None


def _phase_signs(reported: Body, path: str) -> Iterator[Sign]:
    """Yield what `phase`, `state`, `status` and `health` say, and fields that end in those words."""
    for field, value in reported.items():
        name = words(field)
        if not name or name[-1] not in _PHASE_FIELDS or type(value) not in (str, int) or value == "":
            continue
        if name[0] in _PAST:
            continue
        sense = meaning(str(value))
        if sense is None and len(name) > 1 and name[0] != "current":
            continue
        summary = f"{path}.{field} is {one_line(str(value))}"
        yield Sign(sense, with_message(summary, reported) if sense else summary)


def _health_table_signs(status: Body) -> Iterator[Sign]:
    """Yield what a map of names to their health says, as in `serviceHealth: {shop.example.com: Unhealthy}`."""
    for field, table in status.items():
        if isinstance(table, dict) and len(name := words(field)) > 1 and name[-1] == "health" and name[0] not in _PAST:
            for key, value in table.items():
                if isinstance(value, str) and len(words(value)) == 1 and (sense := meaning(value)):
                    yield Sign(sense, f"status.{field}: {one_line(key)} is {value}")


def _parts(reported: Body, path: str, depth: int) -> Iterator[tuple[str, Body]]:
    """Yield the maps inside a status with their paths, except those that tell of the past."""
    for field, value in reported.items():
        if field == "conditions" or not isinstance(value, dict | list) or not _PAST.isdisjoint(words(field)):
            continue
        for part in value if isinstance(value, list) else [value]:
            if isinstance(part, dict):
                yield f"{path}.{field}", part
                if depth > 1:
                    yield from _parts(part, f"{path}.{field}", depth - 1)


def _part_signs(live: Body, path: str, part: Body) -> Iterator[Sign]:
    """Yield what a part of the status says, such as a route's parent, a listener or a component."""
    if "conditions" in part:
        if _conditions_are_behind(live, part):
            yield Sign(Meaning.BUSY, NOT_OBSERVED.reason)
        for sense, reason in _condition_signs(part):
            # One part that works does not show that the whole does.
            yield Sign(Meaning.ACCEPTED if sense is Meaning.WORKING else sense, f"{path}: {reason}")
    if "health" in part or {"status", "statuses", "state", "health"} & set(words(path.split(".")[1])):
        yield from (sign for sign in _phase_signs(part, path) if sign.meaning)


def _replica_signs(live: Body, status: Body) -> Iterator[Sign]:
    in_spec = _first_number(dig_map(live, "spec"), _SIZE_FIELDS)
    desired = _first_number(status, _DESIRED_FIELDS) if in_spec is None else in_spec
    if in_spec == 0 and not _first_number(status, ("replicas", *_READY_FIELDS)):
        yield Sign(Meaning.STOPPED, "it is scaled to zero")
    if not desired:
        return
    ready, updated = _ready_count(live, status, desired), number(status, "updatedReplicas")
    to_update = max(desired, number(status, "replicas") or 0)
    if ready is not None and ready < desired:
        yield Sign(Meaning.BUSY, f"{ready} of {desired} pods ready")
    elif updated is not None and updated < to_update:
        yield Sign(Meaning.BUSY, f"{updated} of {to_update} pods updated")
    elif ready is not None:
        yield Sign(Meaning.WORKING, f"{ready} of {desired} pods ready")


def _ready_count(live: Body, status: Body, desired: int) -> int | None:
    """Return how many pods are ready, or None if the kind does not count them."""
    if (ready := _first_number(status, _READY_FIELDS)) is not None:
        return ready
    if unavailable := number(status, "unavailableReplicas"):
        return max(desired - unavailable, 0)
    if is_true(live, "Ready") or is_true(live, "Available"):
        return None
    # A count of zero is often left out, and a kind that counts updated pods also counts ready ones.
    return 0 if "updatedReplicas" in status or number(status, "replicas") == 0 else None


def _first_number(part: Body, fields: tuple[str, ...]) -> int | None:
    return next((found for field in fields if (found := number(part, field)) is not None), None)


def _is_told_to_stop(live: Body) -> bool:
    """Return whether the spec asks it to be idle, as with `replicas: 0`, `suspend: true` or `runStrategy: Halted`."""
    spec = dig_map(live, "spec")
    if is_queued(live):
        return False
    if _first_number(spec, _SIZE_FIELDS) == 0 or spec.get("running") is False:
        return True
    idle = (Meaning.STOPPED, Meaning.PAUSED)
    for part in (spec, *(value for value in spec.values() if isinstance(value, dict))):
        for field, value in part.items():
            is_switch = meaning(field) in idle or not _STOP_WORDS.isdisjoint(words(field))
            if is_switch and (value is True or dig_map(value).get("enabled") is True):
                return True
            if isinstance(value, str) and len(words(value)) == 1 and meaning(value) in idle:
                return True
    return False

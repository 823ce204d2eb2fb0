"""Readers for the parts of a status that many kinds share. Any field may be absent, or of any type."""

from actuator.model.health import Health, HealthStatus
from actuator.model.objects import Body, dig, dig_maps
from actuator.model.words import one_line

HEALTHY = Health(HealthStatus.HEALTHY)
NOT_OBSERVED = Health(HealthStatus.PROGRESSING, "its controller has not seen the latest change")
NOT_REPORTED = Health(HealthStatus.PROGRESSING, "its controller has not reported on it")

# Reasons are stored in reports, and some controllers put a whole stack trace in a message.
_MESSAGE_CHARACTERS = 400


def healthy(reason: str) -> Health:
    return Health(HealthStatus.HEALTHY, reason)


def progressing(reason: str) -> Health:
    return Health(HealthStatus.PROGRESSING, reason)


def failed(reason: str) -> Health:
    return Health(HealthStatus.FAILED, reason)


def unknown(reason: str) -> Health:
    return Health(HealthStatus.UNKNOWN, reason)


def text(value: object, *path: str) -> str:
    """Return the string at a path, or an empty one."""
    found = dig(value, *path)
    return found if isinstance(found, str) else ""


def number(value: object, *path: str) -> int | None:
    """Return the whole number at a path, which some controllers write as a string."""
    found = dig(value, *path)
    if isinstance(found, str) and found.isdecimal() and len(found) < 20:
        return int(found)
    return found if type(found) is int else None


def count(live: Body, field: str) -> int:
    """Return a count in the status. Controllers leave out those that are zero."""
    return number(live, "status", field) or 0


def is_behind(live: Body, reported: object) -> bool:
    """Return whether a status or a condition describes an earlier generation of the object."""
    observed = number(reported, "observedGeneration")
    generation = number(live, "metadata", "generation")
    return observed is not None and generation is not None and observed < generation


def condition(live: Body, name: str) -> Body:
    """Return the condition of this type, or an empty map."""
    return next((found for found in dig_maps(live, "status", "conditions") if found.get("type") == name), {})


def truth(found: Body) -> bool | None:
    """Return a condition's status, where None is Unknown."""
    return {"true": True, "false": False}.get(str(found.get("status")).lower())


def is_true(live: Body, name: str) -> bool:
    return truth(condition(live, name)) is True


def is_queued(live: Body) -> bool:
    """Return whether Kueue manages it. Kueue suspends what waits for quota, so that is not idle on purpose."""
    return bool(text(live, "metadata", "labels", "kueue.x-k8s.io/queue-name"))


def describe(found: Body) -> str:
    """Return a condition in words, like "Ready is False (NoQuorum): 1 of 3 members are up"."""
    state = {True: "True", False: "False", None: "Unknown"}[truth(found)]
    summary = f"{text(found, 'type')} is {state}"
    if reason := text(found, "reason"):
        summary += f" ({one_line(reason)})"
    return with_message(summary, found)


def with_message(summary: str, reported: object) -> str:
    """Return a summary, followed by the `message` of a condition, a status or an event if it has one."""
    message = one_line(text(reported, "message"), _MESSAGE_CHARACTERS)
    return f"{summary}: {message}" if message else summary

"""Says why an object is not healthy without quoting its controllers, whose words may repeat a secret value."""

from collections.abc import Sequence
from typing import Any

from actuator.health import assess
from actuator.model import catalog
from actuator.model.health import Health
from actuator.model.objects import Body, GroupKind
from actuator.model.secrecy import HIDDEN

_WHERE_TO_LOOK = "kubectl describe has its messages, which may quote a secret value"


def discreet_reason(
    kind: GroupKind, live: Body, health: Health, pods: Sequence[Body] = (), events: Sequence[Body] = ()
) -> str:
    """Return a reason in the place of that of `health`. Any field of a custom resource's status may be free text."""
    if not catalog.is_custom(kind):
        again = assess(kind, without_words(live), pods=without_words(list(pods)), events=without_words(list(events)))
        if again.status is health.status:  # otherwise a user's rule has judged it
            return f"{again.reason}; {_WHERE_TO_LOOK}"
    return f"it is judged {health.status}; {_WHERE_TO_LOOK}"


def without_words(value: Any) -> Any:
    """Return live objects without their messages and images. The reasons of Kubernetes' own kinds are fixed words."""
    if isinstance(value, dict):
        return {
            key: HIDDEN if key == "image" else without_words(item) for key, item in value.items() if key != "message"
        }
    return list(map(without_words, value)) if isinstance(value, list) else value

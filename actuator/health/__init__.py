"""Judges the health of live objects.

The first of these that knows an object's kind decides: the user's rules in CEL (`expressions`), the rules for
Kubernetes' own kinds (`builtin`), those for popular custom kinds (`popular`), and the general rule (`custom`).
For a workload that is not healthy, `causes` then looks for the reason in its pods.
"""

from collections import defaultdict
from collections.abc import Sequence

from actuator.health import builtin, custom, expressions, popular
from actuator.health.causes import find_cause
from actuator.health.status import HEALTHY, NOT_OBSERVED, is_behind, progressing
from actuator.model import catalog
from actuator.model.health import Health, HealthRule
from actuator.model.objects import Body, GroupKind, Manifest, ObjectId, dig
from actuator.model.workloads import is_workload


def has_health(kind: GroupKind, rules: Sequence[HealthRule] = ()) -> bool:
    """Return whether objects of this kind are judged by their status. Others are healthy by existing."""
    return kind in builtin.RULES or catalog.is_custom(kind) or any(rule.group_kind == kind for rule in rules)


def assess(
    kind: GroupKind,
    live: Body,
    rules: Sequence[HealthRule] = (),
    *,
    workload: bool = False,
    expects_status: bool = False,
    pods: Sequence[Body] = (),
    events: Sequence[Body] = (),
) -> Health:
    """Return the health of a live object.

    `workload` says that it runs pods, and `expects_status` that a controller may still write its first status.
    `pods` and `events` are those of its namespace, and only make the reason more exact.
    """
    if dig(live, "metadata", "deletionTimestamp"):
        return progressing("it is terminating")
    if not has_health(kind, rules):
        return HEALTHY
    if is_behind(live, live.get("status")):
        return NOT_OBSERVED
    health = _judge(kind, live, rules, workload, expects_status)
    has_pods = (workload or kind in catalog.WORKLOADS) and kind != ("", "Pod")
    if has_pods and not health.is_healthy and (cause := find_cause(live, pods, events)):
        return Health(health.status, f"{health.reason}: {cause}")
    return health


def assess_saved(objects: Sequence[Manifest], rules: Sequence[HealthRule] = ()) -> list[tuple[ObjectId, Health]]:
    """Return the health of each saved object, in order. Pods and Events among them make the reasons more exact."""
    bodies: dict[tuple[GroupKind, str], list[Body]] = defaultdict(list)
    for item in objects:
        bodies[item.id.group_kind, item.id.namespace].append(item.body)
    results = []
    for item in objects:
        pods, events = bodies[("", "Pod"), item.id.namespace], bodies[("", "Event"), item.id.namespace]
        health = assess(item.id.group_kind, item.body, rules, workload=is_workload(item), pods=pods, events=events)
        results.append((item.id, health))
    return results


def _judge(kind: GroupKind, live: Body, rules: Sequence[HealthRule], workload: bool, expects_status: bool) -> Health:
    for rule in rules:
        if rule.group_kind == kind:
            return expressions.judge(rule, live, expects_status)
    if kind in builtin.RULES:
        return builtin.RULES[kind](live)
    if kind in popular.RULES and (health := popular.RULES[kind](live)):
        return health
    return custom.judge(live, workload, expects_status)

"""Short ways to write statuses and events."""

from datetime import UTC, datetime

from actuator.model.events import ClusterEvent, ClusterStatus, Condition, Involved
from actuator.model.objects import ObjectId
from actuator.service.rollout import Member

OLD, NEW, LATER = "a" * 40, "b" * 40, "c" * 40
NOW = datetime(2026, 1, 1, tzinfo=UTC)


def key(namespace="shop", name="web"):
    return ObjectId("apps", "Deployment", namespace, name)


def condition(kind, since=NEW, message="why", name="web"):
    return Condition(type=kind, object=key(name=name), message=message, since=since)


def member(*conditions, name="one", wave=0, paused=False, **fields):
    usual = {"cluster": name, "time": NOW, "commit": NEW, "desired": NEW, "is_current": True, "state": "healthy"}
    return Member(name, ClusterStatus(**usual | fields, conditions=conditions), wave, paused)


def event(kind, *keys, cluster="one", message="why", images=()):
    objects = [Involved(object=each, message=message, images=images) for each in keys]
    return ClusterEvent(time=NOW, cluster=cluster, commit=NEW, type=kind, message=message, objects=objects)

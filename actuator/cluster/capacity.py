"""Reads a cluster's nodes, pods and metrics."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from typing import Any

from actuator.cluster import refusals
from actuator.cluster.api import Api
from actuator.cluster.errors import ApiError
from actuator.cluster.live_pods import daemon_sets, neighbours, shows_added_tolerations
from actuator.cluster.offers import read_attachment_limits, read_rules_and_offers
from actuator.model import catalog
from actuator.model.capacity import Capacity, Node, Pod, PodRefusal, Running, Taint
from actuator.model.demand import pod_requests
from actuator.model.entry import Entry
from actuator.model.inventory import Inventory
from actuator.model.objects import NAMESPACE, Body, ObjectId, dig, dig_map, dig_maps
from actuator.model.quantity import Resources, add, parse_resources, subtract

_ACTIVE = {"fieldSelector": "status.phase!=Succeeded,status.phase!=Failed"}
_METRICS = "/apis/metrics.k8s.io/v1beta1"
_REPLICA_SETS = "apps/v1/replicasets"
# What can stand between a pod and the object of ours that it comes from.
_CONTROLLERS = (_REPLICA_SETS, "apps/v1/deployments", "apps/v1/statefulsets", "apps/v1/daemonsets", "batch/v1/jobs")


class _Owners:
    """Finds the workload of ours that a pod or a controller comes from. It follows UIDs, since labels get copied."""

    def __init__(self, entries: Iterable[Entry], controllers: list[Body]) -> None:
        self._ours = {entry.uid: entry.id for entry in entries if entry.uid}
        self._parents = {item["metadata"]["uid"]: _parent(item) for item in controllers}

    def of(self, item: Body) -> ObjectId | None:
        uids = [item["metadata"]["uid"], _parent(item)]
        while uids[-1] and len(uids) < 6:
            uids.append(self._parents.get(uids[-1]))
        return next((self._ours[uid] for uid in uids if uid in self._ours), None)


def _parent(item: Body) -> Any:
    return dig(item, "metadata", "ownerReferences", 0, "uid")


async def read_capacity(api: Api, inventory: Inventory) -> Capacity:
    """Return a cluster's schedulable nodes, and the pods, usage and refusals of this repo's objects."""
    all_nodes = await api.list("/api/v1/nodes")
    nodes = [node for node in all_nodes if _takes_pods(node)]
    controllers = await _controllers(api, inventory)
    owners = _Owners((entry for entry in inventory.entries.values() if entry.workload), controllers)
    node_usage, pod_usage = await _usage(api)
    pods = await api.list("/api/v1/pods", _ACTIVE)
    taken: dict[str, Resources] = defaultdict(dict)
    pods_of: dict[ObjectId | None, list[Body]] = defaultdict(list)
    for pod in pods:
        owner = None
        if not pod["metadata"].get("deletionTimestamp"):
            owner = owners.of(pod)
            pods_of[owner].append(pod)
        if not owner and (node := pod["spec"].get("nodeName")):
            taken[node] = add(taken[node], pod_requests(pod["spec"]))
    uncreated = await _creation_refusals(api, controllers, owners, pods_of)
    desired = {item["metadata"]["uid"]: dig(item, "spec", "replicas") for item in controllers}
    measured = [node_usage[name] for node in nodes if (name := node["metadata"]["name"]) in node_usage]
    rules, offers = await read_rules_and_offers(api)
    limits = await read_attachment_limits(api)
    running = [
        _running(entry, pods_of[entry.id], pod_usage, uncreated[entry.id], desired.get(entry.uid))
        for entry in _locating_entries(inventory)
    ]
    hooks = await _refused_hooks(api, inventory, controllers, pods)
    return Capacity(
        nodes=tuple(_node(node, taken, limits) for node in nodes),
        running=(*(each for each in running if each.object not in hooks), *hooks.values()),
        usage=add(*measured) if measured else None,
        closed_nodes=tuple(_node(node, {}, {}) for node in all_nodes if not _takes_pods(node)),
        neighbours=neighbours(pods_of[None]),
        daemon_sets=daemon_sets(item for item in controllers if not owners.of(item)),
        rules=rules.model_copy(update={"tolerates_extended_resources": shows_added_tolerations(pods, controllers)}),
        offers=offers,
    )


def _running(
    entry: Entry,
    pods: list[Body],
    usage: dict[tuple[str, str], Resources],
    uncreated: list[PodRefusal],
    desired: int | None,
) -> Running:
    bound = [pod for pod in pods if pod["spec"].get("nodeName")]
    waiting = [pod for pod in pods if not pod["spec"].get("nodeName")]
    conditions = [condition for pod in waiting for condition in dig_maps(pod, "status", "conditions")]
    # A workload that has all its replicas is refused only the surge of a rollout, which is no reason to move it.
    of_pods = [] if desired is not None and len(bound) >= desired else chain(uncreated, *map(refusals.of_pod, waiting))
    return Running(
        object=entry.id,
        origin=entry.origin,
        pods=tuple(Pod(node=pod["spec"]["nodeName"], requests=pod_requests(pod["spec"])) for pod in bound),
        unschedulable=sum(condition.get("reason") == "Unschedulable" for condition in conditions),
        usage=add(*(usage.get((pod["metadata"]["namespace"], pod["metadata"]["name"]), {}) for pod in bound)),
        refusal=refusals.earliest(chain(of_pods, refusals.of_entry(entry))),
        created=bool(entry.uid),
        waiting=len(waiting),
        neighbours=neighbours(bound),
    )


async def _refused_hooks(
    api: Api, inventory: Inventory, controllers: list[Body], pods: list[Body]
) -> dict[ObjectId, Running]:
    """Return the hooks that keep a group from starting, because their pods are not scheduled or created.

    A group that already has a workload here stays. Elsewhere it would be installed, and so skip its upgrade's hook.
    """
    entries = inventory.entries.values()
    started = {key for entry in entries if entry.workload and entry.uid for key in entry.groups}
    hooks = [
        entry for entry in entries if entry.hook_phases and not entry.obsolete and started.isdisjoint(entry.groups)
    ]
    if not hooks:
        return {}
    owners = _Owners(hooks, controllers)
    pods_of: dict[ObjectId | None, list[Body]] = defaultdict(list)
    for pod in pods:
        pods_of[owners.of(pod)].append(pod)
    uncreated = await _creation_refusals(api, controllers, owners, pods_of)
    found = {}
    for entry in hooks:
        # Its bound pods are short-lived, and count among other people's.
        waiting = [pod for pod in pods_of[entry.id] if not pod["spec"].get("nodeName")]
        if (running := _running(entry, waiting, {}, uncreated[entry.id], None)).refusal:
            found[entry.id] = running
    return found


def _locating_entries(inventory: Inventory) -> list[Entry]:
    """Return the entries that show where each group is: its workloads, or all of a group that has none."""
    entries = [
        entry
        for _, entry in sorted(inventory.entries.items())
        if (entry.uid or (entry.workload and any(refusals.of_entry(entry)))) and entry.id.group_kind != NAMESPACE
    ]
    with_workloads = {key for entry in entries if entry.workload for key in entry.groups}
    return [
        entry
        for entry in entries
        if entry.workload or entry.planned.stateful or with_workloads.isdisjoint(entry.groups)
    ]


async def _controllers(api: Api, inventory: Inventory) -> list[Body]:
    """Return the objects that make pods. ReplicaSets are many, and their Deployments speak for them."""
    kinds = {entry.id.group_kind for entry in inventory.entries.values() if entry.workload and entry.uid}
    other_parents = any(catalog.is_custom(kind) or kind == ("apps", "ReplicaSet") for kind in kinds)
    found = []
    for path in _CONTROLLERS:
        try:
            found += await api.list(f"/apis/{path}", metadata_only=path == _REPLICA_SETS and not other_parents)
        except ApiError:
            if kinds:  # our own pods would pass for other people's
                raise
    return found


async def _creation_refusals(
    api: Api, controllers: list[Body], owners: _Owners, own_pods: dict[ObjectId | None, list[Body]]
) -> dict[ObjectId, list[PodRefusal]]:
    """Return why our workloads' controllers cannot create pods."""
    ours = [(owner, item) for item in controllers if (owner := owners.of(item))]
    events = defaultdict(list)
    if any(refusals.lacks_pods(item) for _, item in ours):
        with suppress(ApiError):  # an account that may not list them still sees ReplicaFailure
            for event in await api.list("/api/v1/events", {"fieldSelector": "reason=FailedCreate"}):
                events[dig(event, "involvedObject", "uid")].append(event)
    found: dict[ObjectId, list[PodRefusal]] = defaultdict(list)
    for owner, item in ours:
        newest_pod = max((pod["metadata"]["creationTimestamp"] for pod in own_pods[owner]), default="")
        found[owner] += refusals.of_controller(item, events[item["metadata"]["uid"]], newest_pod)
    return found


def _takes_pods(node: Body) -> bool:
    ready = any((c["type"], c["status"]) == ("Ready", "True") for c in dig_maps(node, "status", "conditions"))
    return ready and not dig(node, "spec", "unschedulable")


def _node(node: Body, taken: dict[str, Resources], attachment_limits: dict[str, dict[str, int]]) -> Node:
    name = node["metadata"]["name"]
    attached = Counter(volume["name"].partition("^")[0] for volume in dig_maps(node, "status", "volumesAttached"))
    allocatable = parse_resources(dig_map(node, "status", "allocatable"))
    return Node(
        name=name,
        allocatable=allocatable,
        free=subtract(allocatable, taken.get(name, {})),
        labels=dig_map(node, "metadata", "labels"),
        taints=tuple(
            Taint(key=t["key"], value=t.get("value", ""), effect=t["effect"]) for t in dig_maps(node, "spec", "taints")
        ),
        free_attachments={
            driver: most - attached[f"kubernetes.io/csi/{driver}"]
            for driver, most in attachment_limits.get(name, {}).items()
        },
    )


async def _usage(api: Api) -> tuple[dict[str, Resources], dict[tuple[str, str], Resources]]:
    try:
        nodes, pods = await api.list(f"{_METRICS}/nodes"), await api.list(f"{_METRICS}/pods")
    except ApiError:  # not served, or broken: its usage is then unknown, and its requests still count
        return {}, {}
    return (
        {item["metadata"]["name"]: parse_resources(dig_map(item, "usage")) for item in nodes},
        {
            (item["metadata"]["namespace"], item["metadata"]["name"]): add(
                *(parse_resources(dig_map(container, "usage")) for container in dig_maps(item, "containers"))
            )
            for item in pods
        },
    )

"""Turns the record of an earlier problem back into an observation, so that a later plan can be judged offline.

An observation's `free` is allocatable less other people's pods. A problem's `free` also lacks what this repo's
immovable pods took. That room is given back here, and the later plan then reserves what it needs now.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from actuator.brains.build import decidable_groups
from actuator.brains.demand import Demand
from actuator.brains.filters import feasible_nodes
from actuator.brains.observation import Observation, declared_observation
from actuator.model.capacity import Capacity, Node, Pod, Running
from actuator.model.group import Group
from actuator.model.plan import Plan
from actuator.model.pods import PodSet
from actuator.model.problem import Problem, ProblemCluster, ProblemGroup, part_name
from actuator.model.quantity import add, covers, subtract
from actuator.model.workloads import AUTOSCALER_KINDS


def observed_clusters(problem: Problem) -> list[ProblemCluster]:
    """Return the clusters whose real nodes the problem holds. One that was made offline only repeats the repo."""
    return [
        cluster
        for cluster in problem.clusters
        if any(node.exists and node.labels is not None for node in cluster.nodes)
        or (not cluster.nodes and cluster.state in ("open", "closed"))
    ]


def recorded_observation(plan: Plan, time: datetime, problem: Problem, plan_then: Plan | None) -> Observation:
    """Return each cluster as the problem recorded it, or else as its SyncTarget declares it.

    `plan_then` is the plan of the record's commit. Without it no room is given back, so immovable pods count twice.
    """
    declared = declared_observation(plan, time)
    capacities = dict(declared.capacities)
    demand = Demand(plan, declared)
    demand_then = Demand(plan_then, declared) if plan_then else None
    recorded = {group.name: group for group in problem.groups}
    names, names_then = _names(plan), _names(plan_then) if plan_then else {}
    for cluster in observed_clusters(problem):
        name = cluster.name
        if name not in plan.clusters:
            continue
        nodes = [node for node in cluster.nodes if node.exists]
        if plan_then and demand_then and name in plan_then.clusters:
            fixed = [
                group
                for group in plan_then.groups_on[name]
                if group not in names_then or (group.targeting and part_name(names_then[group], name) not in recorded)
            ]
            _give_back(nodes, demand_then.if_new(name, fixed), cluster.reserved)
        running: list[Running] = []
        for group in filter(names.__contains__, plan.groups_on[name]):
            then = recorded.get(part_name(names[group], name) if group.targeting else names[group])
            if then and then.current == name:
                running += _still_running(group, then, name, demand)
        capacities[name] = Capacity(nodes=tuple(nodes), running=tuple(running), usage=cluster.usage)
    errors = {name: f"{why}, and no record has it" for name, why in declared.errors.items() if name not in capacities}
    labels = {key for cluster in problem.clusters for node in cluster.nodes for key in node.labels or ()}
    return Observation(capacities, errors, time, offline=True, recorded_labels=labels)


def _names(plan: Plan) -> dict[Group, str]:
    return {group: name for name, group in decidable_groups(plan).items()}


def _give_back(nodes: list[Node], planned: list[PodSet], reserved: tuple[PodSet, ...]) -> None:
    """Free the room of the planned pods that were running. Their nodes are not recorded, so any that fit will do."""
    waiting: dict[object, int] = defaultdict(int)
    for pods in reserved:
        waiting[_size(pods)] += pods.count
    if waiting.keys() - set(map(_size, planned)):  # admission changed some, so it is not known which were running
        return
    for pods in sorted(planned, key=lambda pods: (not pods.every_node, -pods.requests.get("cpu", 0))):
        not_running = min(pods.count, waiting[_size(pods)])
        waiting[_size(pods)] -= not_running
        left = pods.count - not_running
        for index in feasible_nodes(pods, nodes):
            node, count = nodes[index], 0
            while count < left and covers(subtract(node.allocatable, node.free), pods.requests):
                node = node.model_copy(update={"free": add(node.free, pods.requests)})
                count += 1
            nodes[index] = node
            if not pods.every_node:
                left -= count


def _size(pods: PodSet) -> object:
    return frozenset(pods.requests.items()), pods.every_node


def _still_running(group: Group, then: ProblemGroup, cluster: str, demand: Demand) -> Iterator[Running]:
    """Yield the group's workloads on their recorded nodes. One whose pods have another size now is packed afresh."""
    is_autoscaled = any(member.id.group_kind in AUTOSCALER_KINDS for member in group.members)
    unmatched = list(then.pods)
    for manifest, sets in demand.by_object(cluster, [group], is_new=True):
        found = []
        for pods in sets:
            if match := next((each for each in unmatched if _size(each) == _size(pods)), None):
                unmatched.remove(match)
                names = match.running_on if is_autoscaled or pods.every_node else match.running_on[: pods.count]
                found += [Pod(node=name, requests=pods.requests) for name in names]
        if found:
            yield Running(object=manifest.id, origin=manifest.id, pods=tuple(found))

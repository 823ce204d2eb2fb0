"""Makes room for a group that fits nowhere, by moving the fewest smaller groups off one cluster.

A group that moves keeps running until its new copy is ready, so the room is not free in the same merge. This run
proposes only the moves, and lets nothing else onto that cluster. A later run finds the room, and places the group. If
the move limit ends before all have left, the next run finds that cluster the nearest to having room, and goes on.
"""

from typing import NamedTuple

from actuator.brains.check import charge_all
from actuator.brains.cluster_info import ClusterInfo, GroupInfo
from actuator.brains.notes import why_they_stay
from actuator.brains.resource_fit.choose import Chooser
from actuator.brains.resources import NodeResources
from actuator.brains.state import SchedulingState, checkpoint_of, forget_all, restore
from actuator.model.pods import PodSet
from actuator.model.problem import Assignment
from actuator.model.quantity import Resources, add, at_least_zero, covers, subtract

_MAX_STEPS = 500_000  # a step is about one look at a node or a group
_PLANS_TRIED = 4


class _Plan(NamedTuple):
    """A way to make room."""

    cluster: ClusterInfo
    leaving: list[GroupInfo]
    nodes: set[int]  # that the waiting group would use


class RoomMaker:
    """Makes room for one group after another, within a budget of steps."""

    def __init__(self, state: SchedulingState, chooser: Chooser) -> None:
        self._state = state
        self._chooser = chooser
        self._steps_left = _MAX_STEPS
        self._fits_elsewhere: dict[GroupInfo, bool] = {}

    def make_room(self, waiting: GroupInfo) -> None:
        """Assume moves after which the group fits. If the user's options or locks forbid all such moves, say so."""
        smaller = {
            cluster: [group for group in cluster.current_groups if self._could_give_way(group, waiting)]
            for cluster in self._clusters_for(waiting)
        }
        allowed = {cluster: [g for g in groups if _may_move(g, waiting)] for cluster, groups in smaller.items()}
        plans = self._plans(waiting, allowed)
        if plans and self._state.moves_left > 0:
            for plan in plans[:_PLANS_TRIED]:
                if self._carry_out(plan, waiting):
                    break
        elif forbidden := plans or self._plans(waiting, smaller):
            cluster, leaving, _ = forbidden[0]
            blocked = [group for group in leaving if not _may_move(group, waiting)] or leaving
            causes = why_they_stay(self._state, blocked, "no room elsewhere")
            self._state.notes.append(f"no room is made for {waiting.spec.name} on {cluster.name}: {causes}")

    def _clusters_for(self, waiting: GroupInfo) -> list[ClusterInfo]:
        if self._steps_left <= 0:
            return []
        self._steps_left -= len(waiting.candidates)
        return [
            cluster
            for cluster in waiting.candidates
            if cluster.current_groups and cluster not in self._state.held and not cluster.resources.unschedulable
        ]

    def _could_give_way(self, group: GroupInfo, waiting: GroupInfo) -> bool:
        """Return whether the group is smaller than the waiting one, no more important, and has somewhere to go."""
        self._steps_left -= 1
        if group.assumed or group.size >= waiting.size or group.spec.priority > waiting.spec.priority:
            return False
        if group not in self._fits_elsewhere and self._steps_left > 0:
            self._fits_elsewhere[group] = False
            for cluster in group.candidates:
                self._steps_left -= 1
                if cluster is not group.current and cluster.fits(group):
                    self._fits_elsewhere[group] = True
                    break
        return self._fits_elsewhere.get(group, False)

    def _plans(self, waiting: GroupInfo, movable: dict[ClusterInfo, list[GroupInfo]]) -> list[_Plan]:
        """Return a plan for each cluster that has one: the fewest moves first, then by tier, then the smallest."""
        plans = []
        for cluster, groups in movable.items():
            if groups and self._steps_left > 0:
                pod_count = sum(pods.count for pods in waiting.spec.pods)
                self._steps_left -= pod_count * (len(cluster.resources.nodes) + len(groups))
                if plan := _plan(waiting, cluster, groups):
                    plans.append(plan)
        return sorted(
            plans,
            key=lambda plan: (len(plan.leaving), waiting.candidates[plan.cluster], sum(g.size for g in plan.leaving)),
        )

    def _carry_out(self, plan: _Plan, waiting: GroupInfo) -> bool:
        """Assume the plan's moves and return True, or else change nothing."""
        state, cluster = self._state, plan.cluster
        if not _has_room_without(plan.leaving, cluster, waiting):
            return False
        forecast = self._chooser.forecast
        in_the_way = [group for group in cluster.assumed_groups if forecast.nodes_of(cluster, group) & plan.nodes]
        moving = sorted(plan.leaving + in_the_way, key=lambda group: -group.size)
        before = checkpoint_of(moving)
        forget_all(moving)
        self._chooser.place(moving, avoid={cluster}, safe_only=True)
        # With some arrivals gone, the scheduler would spread the others differently.
        still_in_the_way = any(forecast.nodes_of(cluster, group) & plan.nodes for group in cluster.assumed_groups)
        if still_in_the_way or not all(group.assumed for group in moving):
            restore(before)
            return False

        state.held.add(cluster)
        name = waiting.spec.name
        if (excess := -state.moves_left) > 0:
            forget_all(plan.leaving[-excess:])
            state.notes.append(f"{state.limit_name} is reached before there is room for {name} on {cluster.name}")
        for group in plan.leaving:
            if group.assumed:
                group.reason = f"it makes room for {name} on {cluster.name}"
                group.cause = f"{name} fits nowhere, so room is made on {cluster.name}, where a later run places it"
        return True


def _may_move(group: GroupInfo, waiting: GroupInfo) -> bool:
    """Return whether the group may give way. The cooldown does not hold up a failover."""
    return group.movable and (not group.spec.cooling or waiting.purpose == "failover")


def _plan(waiting: GroupInfo, cluster: ClusterInfo, movable: list[GroupInfo]) -> _Plan | None:
    """Find each waiting pod the node where the fewest of the movable groups must leave. Return None if one has none."""
    resources = cluster.resources
    free = list(resources.free)
    takes: dict[int, dict[GroupInfo, Resources]] = {}  # by node, what each group that is still there takes of it
    for group in movable:
        for (node, name), amount in resources.requested[group.spec.name].items():
            takes.setdefault(node, {}).setdefault(group, {})[name] = amount
    most_free = add(*map(at_least_zero, free), *(group.requests for group in movable))
    if not covers(most_free, waiting.requests):
        return None

    plan = _Plan(cluster, [], set())
    for pods in (pod_set.pods for pod_set in waiting.pod_sets):
        nodes = resources.feasible_nodes(pods)
        choices_of_each_pod = [[node] for node in nodes] if pods.every_node else [nodes] * pods.count
        for choices in choices_of_each_pod:
            ways = {node: _fewest_to_leave(pods, free[node], takes.get(node, {})) for node in choices}
            possible = {node: groups for node, groups in ways.items() if groups is not None}
            if not possible:
                return None
            chosen = min(possible, key=lambda node: (len(possible[node]), sum(g.size for g in possible[node])))
            for node, groups in takes.items():
                free[node] = add(free[node], *(groups.pop(group) for group in possible[chosen] if group in groups))
            free[chosen] = subtract(free[chosen], pods.requests)
            plan.leaving.extend(possible[chosen])
            plan.nodes.add(chosen)
    return plan if plan.leaving else None


def _fewest_to_leave(pods: PodSet, free: Resources, takes: dict[GroupInfo, Resources]) -> list[GroupInfo] | None:
    """Return few and small groups whose leaving gives one pod room on a node, or None if not even all would."""
    leaving: list[GroupInfo] = []
    while not covers(free, pods.requests):
        short = {name: amount for name, amount in subtract(pods.requests, free).items() if amount > 0}
        covered = {
            group: sum(min(1, taken.get(name, 0) / amount) for name, amount in short.items())
            for group, taken in takes.items()
            if group not in leaving
        }
        if not any(covered.values()):
            return None
        leaving.append(max(covered, key=lambda group: (covered[group], -group.size)))
        free = add(free, takes[leaving[-1]])
    return leaving


def _has_room_without(leaving: list[GroupInfo], cluster: ClusterInfo, waiting: GroupInfo) -> bool:
    """Return whether the checker would accept the waiting group once these have left. A plan counts only requests."""
    staying = [group.spec for group in cluster.current_groups if group not in leaving]
    assignment = Assignment(group=waiting.spec.name, cluster=cluster.name)
    resources = {cluster.name: NodeResources(cluster.spec, staying)}
    return not charge_all([assignment], {waiting.spec.name: waiting.spec}, resources)

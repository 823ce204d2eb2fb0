"""Fits groups into nearly full clusters, by letting each preempt groups that are only assumed there.

Nothing that runs is ever preempted: the search only rearranges the proposal. It takes a random group from a queue. If
no cluster has room, the group displaces one or two victims, which join the queue. That goes on until the queue is empty
or the steps run out.

A group's weight starts at its size, and rises each time that it finds no room. The victims are those whose
weights add up to the least. So groups that are hard to place come to stay put, and the search does not go in
circles. This is guided ejection search (Nagata and Bräysy, 2009).
"""

import math
import random
from collections.abc import Callable, Container

from actuator.brains.cluster_info import ClusterInfo, GroupInfo
from actuator.brains.state import Checkpoint, SchedulingState, restore

_WEIGHT_GROWTH = 0.1  # the most that one failure adds, as a share of the group's size
_STEPS_PER_TURN = 25  # what taking a group from the queue costs, beside its fit tests

_Preemption = tuple[ClusterInfo, tuple[GroupInfo, ...]]  # a cluster, and the victims there


class PreemptionSearch:
    """A search with a budget of steps, which all its calls share. A step is about one fit test."""

    def __init__(self, state: SchedulingState, steps: int) -> None:
        self.steps_left = steps
        self._guard = state.guard
        self._random = random.Random(0)
        self._weight: dict[GroupInfo, float] = {}
        self._best: Checkpoint = {}  # undoes all that has changed since the queue was at its shortest

    def place_all(
        self,
        groups: list[GroupInfo],
        clusters_for: Callable[[GroupInfo], list[ClusterInfo]],
        max_steps: int,
        must_stay_placed: Container[GroupInfo] = (),
    ) -> bool:
        """Assume each group on one of its clusters, and return whether that left no group, or victim, out.

        If not, the search ends in the state that left the fewest out, and none of `must_stay_placed`.
        """
        stop_at = max(0, self.steps_left - max_steps)
        queue = list(groups)
        shortest = len(queue)
        self._weight.clear()
        self._best.clear()
        clusters: dict[GroupInfo, list[ClusterInfo]] = {}
        while queue and self.steps_left > stop_at:
            group = queue.pop(self._random.randrange(len(queue)))
            if group not in clusters:
                clusters[group] = clusters_for(group)
            self._best.setdefault(group, (None, []))
            queue += self._place(group, clusters[group])
            if len(queue) < shortest and not any(waiting in must_stay_placed for waiting in queue):
                shortest = len(queue)
                self._best.clear()
        restore(self._best)
        return not queue

    def _place(self, group: GroupInfo, clusters: list[ClusterInfo]) -> list[GroupInfo]:
        """Assume the group, by preemption if need be. Return what is left out: nothing, its victims, or itself."""
        guard = self._guard
        request = group.packed_requests
        self.steps_left -= len(clusters) + _STEPS_PER_TURN
        for cluster in clusters:
            if (cluster.total_free - request) & guard == guard and self._try_assume(cluster, group):
                return []

        growth = group.size * _WEIGHT_GROWTH * self._random.random()
        self._weight[group] = self._weight.get(group, group.size) + growth
        for cluster, victims in reversed(self._find_preemptions(group, clusters)):
            for victim in victims:
                self._best.setdefault(victim, (cluster, victim.bindings))
                cluster.forget(victim)
            if self._try_assume(cluster, group):
                return list(victims)
            for victim in victims:  # the cluster's totals had room, but its nodes do not
                cluster.assume(victim, victim.bindings)
        return [group]

    def _try_assume(self, cluster: ClusterInfo, group: GroupInfo) -> bool:
        self.steps_left -= len(cluster.resources.nodes)
        return cluster.try_assume(group)

    def _find_preemptions(self, group: GroupInfo, clusters: list[ClusterInfo]) -> list[_Preemption]:
        """Return ways to make room for the group, judged by the clusters' totals. The last is the cheapest.

        A way costs the sum of its victims' weights, and is listed only if it is cheaper than all before it.
        """
        guard = self._guard
        weight = self._weight
        found: list[_Preemption] = []
        lowest_cost = math.inf
        steps = 0
        start = self._random.randrange(len(clusters) or 1)  # so that ties do not always fall on the same cluster
        for cluster in clusters[start:] + clusters[:start]:
            free_with_group = cluster.total_free - group.packed_requests
            too_small_alone: list[tuple[float, GroupInfo]] = []
            steps += len(cluster.assumed_groups)
            for victim in cluster.assumed_groups:
                cost = weight.get(victim, victim.size)
                if cost >= lowest_cost:
                    continue
                free = free_with_group + victim.packed_requests
                if free & guard == guard:
                    lowest_cost = cost
                    found.append((cluster, (victim,)))
                    continue
                steps += len(too_small_alone)
                for second_cost, second in too_small_alone:
                    if (free + second.packed_requests) & guard == guard and cost + second_cost < lowest_cost:
                        lowest_cost = cost + second_cost
                        found.append((cluster, (victim, second)))
                too_small_alone.append((cost, victim))
        self.steps_left -= steps
        return found

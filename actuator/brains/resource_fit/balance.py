"""Moves that nothing forces: back to a preferred cluster, and from busy clusters to idle ones.

Both are one greedy pass. Balancing starts with the busiest cluster, and moves away the groups that lower its load most,
each to the cluster that is least loaded afterwards. It takes only from clusters above `high`, gives only to those below
`low`, and loads none above `high`. That gap keeps the next run from moving a group back. It does not break up large
nodes while whole ones are few, since placing has kept them on purpose.
"""

import math
from collections.abc import Iterable

from actuator.brains.cluster_info import ClusterInfo, GroupInfo
from actuator.brains.notes import why_they_stay
from actuator.brains.resource_fit.loads import Loads
from actuator.brains.resource_fit.spreading import Forecast
from actuator.brains.state import SchedulingState
from actuator.model.words import counted


def return_to_preferred(state: SchedulingState, forecast: Forecast) -> None:
    """Move each group to a cluster that comes earlier in its policy's order, if one has room."""
    problem = state.problem
    loads = Loads(state)
    moves_left = state.moves_left
    held_back = 0
    for group in sorted(state.groups, key=lambda group: -group.spec.priority):
        source = group.assumed or group.current
        if source is None or not group.may_move_voluntarily or not group.candidates.get(source):
            continue
        is_new_move = group.assumed is None
        # It goes back only if that leaves headroom, or it would soon be pushed out again.
        ceiling = problem.high if is_new_move else problem.pack_to or math.inf
        preferred = [
            cluster
            for cluster, tier in group.candidates.items()
            if tier < group.candidates[source]
            and cluster is not group.current
            and (loads.is_known(cluster) or not is_new_move)
            and loads.with_group(cluster, group) <= ceiling
        ]
        destination = _first_fit(group, preferred, state, forecast)
        if destination is None:
            continue
        if is_new_move and moves_left <= 0:
            held_back += 1
            continue
        _move(group, destination, loads)
        if is_new_move:
            group.reason = f"{destination.name} comes before {source.name} in its policy's order, and has room again"
            group.cause = f"{destination.name} is preferred, and has room again"
            moves_left -= 1
    if held_back:
        state.notes.append(f"{state.limit_name} keeps {counted(held_back, 'group')} from a preferred cluster")


def balance(state: SchedulingState, forecast: Forecast) -> None:
    """Move groups off the clusters that are loaded above `high`, onto those below `low`."""
    balancer = _Balancer(state, forecast)
    for source in balancer.busiest_first():
        balancer.relieve(source)


class _Balancer:
    """One pass of balancing."""

    def __init__(self, state: SchedulingState, forecast: Forecast) -> None:
        self._state = state
        self._problem = state.problem
        self._forecast = forecast
        self._loads = Loads(state)
        self._moves_left = state.moves_left
        self._measure = "measured load" if state.problem.signal == "usage" else "requested load"
        self._known = [cluster for cluster in state.clusters.values() if self._loads.is_known(cluster)]

    def busiest_first(self) -> list[ClusterInfo]:
        return sorted(self._known, key=lambda cluster: -self._loads.of(cluster))

    def relieve(self, source: ClusterInfo) -> None:
        """Move groups off the cluster until it is no longer hot, or say why it stays so."""
        loads, high = self._loads, self._problem.high
        if loads.of(source) <= high:
            return
        idle = [cluster for cluster in self._known if loads.of(cluster) < self._problem.low]
        obstacle = "its policy prefers this cluster" if idle else "no cluster is below --low"
        for group in sorted(source.final_groups, key=lambda group: loads.without_group(source, group)):
            if loads.of(source) <= high:
                return
            may_move = group.may_move_voluntarily and (group.assumed or self._moves_left > 0)
            if group.spec.pods and may_move and (clusters := group.no_less_preferred(source, idle)):
                obstacle = self._move_to_idlest(group, source, clusters) or obstacle
        staying = [group for group in source.staying_groups if group.spec.pods]
        is_noted = source.resources.unschedulable or source.spec.state == "leaving"
        if loads.of(source) > high and staying and not is_noted:
            causes = why_they_stay(self._state, staying, obstacle)
            self._state.notes.append(
                f"{source.name} stays hot, at a {self._measure} of {loads.of(source):.0%}: {causes}"
            )

    def _move_to_idlest(self, group: GroupInfo, source: ClusterInfo, clusters: list[ClusterInfo]) -> str | None:
        """Move the group to the cluster that is least loaded afterwards, or return why none will do."""
        loads, problem = self._loads, self._problem
        load = loads.of(source)
        after = {cluster: loads.with_group(cluster, group) for cluster in clusters if loads.of(cluster) < problem.low}
        ceiling = min(problem.high, load - problem.min_gain)
        worthwhile = sorted((cluster for cluster in after if after[cluster] <= ceiling), key=after.__getitem__)
        if not worthwhile:
            return "a move would gain less than --min-gain, or pass --high"
        with_room = [cluster for cluster in worthwhile if cluster.fits(group)]
        if not with_room:
            return "no room on the idle clusters"
        sparing = (cluster for cluster in with_room if self._forecast.spares_large_nodes(cluster, group))
        destination = _first_fit(group, sparing, self._state, self._forecast)
        if destination is None:
            return "the idle clusters' nodes are kept for large pods"
        if group.assumed is None:
            outlook = f"{destination.name} will be at {after[destination]:.0%}"
            group.reason = f"the {self._measure} of {source.name} is {load:.0%}, and {outlook}"
            group.cause = f"the {self._measure} of {source.name} is above {problem.high:.0%}"
            self._moves_left -= 1
        _move(group, destination, loads)
        return None


def _first_fit(
    group: GroupInfo, clusters: Iterable[ClusterInfo], state: SchedulingState, forecast: Forecast
) -> ClusterInfo | None:
    """Return the first of the clusters that has room, and where the group would be in no other's way."""
    for cluster in clusters:
        if cluster not in state.held and cluster.fits(group) and not forecast.is_risky_with(cluster, group):
            return cluster
    return None


def _move(group: GroupInfo, destination: ClusterInfo, loads: Loads) -> None:
    if group.assumed:
        group.assumed.forget(group)
    destination.try_assume(group)
    loads.follow([group])

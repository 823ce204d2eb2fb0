"""The brain fill-and-spill: the first candidate, in the policy's order, that has room for the whole group."""

from actuator.brains.cluster_info import ClusterInfo
from actuator.brains.notes import note_overload
from actuator.brains.state import SchedulingState, assume_first_fit
from actuator.model.problem import Problem, Proposal


def fill_and_spill(problem: Problem) -> Proposal:
    """Place each group on its first candidate with room, and move on the groups whose pods no longer fit."""
    state = SchedulingState(problem)
    for rank in state.waiting_groups():
        for group in rank:
            assume_first_fit(group, group.candidates)
        state.limit_failovers(rank)
    spill(state)
    note_overload(state)
    return state.proposal()


def spill(state: SchedulingState) -> None:
    """Move each group whose pods no longer fit to its first other candidate with room."""
    moves_left = state.moves_left
    for cluster in state.clusters.values():
        moves_left -= _spill(cluster, moves_left)


def _spill(cluster: ClusterInfo, limit: int) -> int:
    """Move unschedulable groups off the cluster until those that remain fit. Return how many moved."""
    overload = cluster.resources.overload()
    moves = 0
    for group in sorted(cluster.current_groups, key=lambda group: -group.spec.priority):
        if moves == limit:
            break
        if group.spec.name not in cluster.resources.unschedulable or not group.movable or group.assumed:
            continue
        requested = cluster.resources.requested[group.spec.name]
        still_short = any(overload.get(key, 0) > 0 for key in requested)
        if still_short and assume_first_fit(group, group.candidates):
            group.reason = f"its pods no longer fit on {cluster.name}"
            group.cause = f"{cluster.name} is overloaded"
            overload = {key: amount - requested[key] for key, amount in overload.items()}
            moves += 1
    return moves

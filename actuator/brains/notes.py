"""Says what a built-in brain has left unmended, and why."""

from collections import Counter

from actuator.brains.cluster_info import GroupInfo
from actuator.brains.resources import NodeResources
from actuator.brains.state import SchedulingState
from actuator.model.words import counted, listing


def note_overload(state: SchedulingState) -> None:
    """Add a note for each cluster where some pods will still have no node after the proposed moves."""
    for cluster in state.clusters.values():
        if not cluster.resources.unschedulable or cluster.spec.state == "leaving":
            continue
        staying = cluster.staying_groups
        stuck = NodeResources(cluster.spec, [group.spec for group in staying]).unschedulable
        if stuck and staying:
            whose = listing(sorted(name or "other workloads" for name in stuck))
            causes = why_they_stay(state, staying, "no room elsewhere that would help", heed_cooldown=False)
            state.notes.append(f"{cluster.name} stays overloaded, with no node for pods of {whose}: {causes}")


def why_they_stay(state: SchedulingState, groups: list[GroupInfo], otherwise: str, heed_cooldown: bool = True) -> str:
    """Return what keeps the groups on their cluster. `otherwise` is the cause for those that are free to move."""
    if "rebalance" not in state.problem.purposes:
        return "--only leaves out rebalance"
    causes: Counter[str] = Counter()
    at_limit = state.moves_left <= 0
    for group in groups:
        if group.spec.locked:
            causes[f"locked, as {group.spec.locked}"] += 1
        elif all(cluster is group.current for cluster in group.candidates):
            causes["no other open candidate"] += 1
        elif group.spec.cooling and heed_cooldown:
            causes["within --cooldown"] += 1
        elif at_limit:
            causes[f"{state.limit_name} is reached"] += 1
        else:
            causes[otherwise] += 1
    return "; ".join(f"{cause} ({counted(count, 'group')})" for cause, count in causes.most_common())

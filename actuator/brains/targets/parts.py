"""What groups with several targets have on each cluster, and how much more would fit there."""

from collections import defaultdict
from itertools import zip_longest

from actuator.brains.resources import NodeResources
from actuator.model.pods import PodSet
from actuator.model.problem import MultiTargetGroup, Problem, ProblemGroup, Purpose, Shares, part_name
from actuator.model.quantity import add, at_least_zero, times
from actuator.model.words import counted


def new_part(group: MultiTargetGroup, cluster: str, pods: tuple[PodSet, ...]) -> ProblemGroup:
    """Return the locked group that stands for a group's pods on one cluster."""
    return ProblemGroup(
        name=part_name(group.name, cluster),
        candidates=((cluster,),),
        priority=group.priority,
        pods=pods,
        current=cluster,
        locked="it is a part of a group with several targets",
    )


def has_all_it_needs(group: MultiTargetGroup) -> bool:
    """Return whether a group's targets are as many, and as far apart, as its policy asks."""
    if not group.copies:
        return sum(group.targets.values()) == group.replicas
    return len(group.targets) == len({group.domains.get(name, name) for name in group.targets}) == group.copies


def show_size(group: MultiTargetGroup) -> str:
    """Return what a group's policy asks for, like "2 copies" or "12 replicas"."""
    return f"{group.copies} copies" if group.copies else counted(group.replicas, "replica")


def _with_live_pods(new: PodSet, was: PodSet | None) -> PodSet:
    """Return a resized pod set with as many of the pods that exist as it has room for."""
    if was is None:
        return new
    running_on = was.running_on if new.every_node else was.running_on[: new.count]
    return new.model_copy(update={"running_on": running_on, "waiting": was.waiting, "outdated": was.outdated})


class Parts:
    """The groups on each cluster, while parts are resized."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.clusters = {cluster.name: cluster for cluster in problem.clusters}
        self._groups_on: dict[str | None, dict[str, ProblemGroup]] = defaultdict(dict)
        for group in problem.groups:
            self._groups_on[group.current][group.name] = group
        self._resources: dict[str, NodeResources] = {}

    def resources(self, cluster: str) -> NodeResources:
        """Return what is free on a cluster."""
        if cluster not in self._resources:
            self._resources[cluster] = NodeResources(self.clusters[cluster], self._groups_on[cluster].values())
        return self._resources[cluster]

    def fits(self, group: ProblemGroup) -> bool:
        """Return whether a group fits on its cluster, in the place of any of its name, and crowds out no other."""
        assert group.current
        groups = self._groups_on[group.current] | {group.name: group}
        unschedulable = NodeResources(self.clusters[group.current], groups.values()).unschedulable
        return unschedulable <= self.resources(group.current).unschedulable - {group.name}

    def put(self, group: ProblemGroup) -> None:
        """Add a group to its cluster, or replace the one of its name."""
        assert group.current
        self._groups_on[group.current][group.name] = group
        self._resources.pop(group.current, None)

    def part(self, group: MultiTargetGroup, cluster: str, share: int) -> ProblemGroup:
        """Return a group's part on a cluster at a share, with the nodes of the pods that run already."""
        name = part_name(group.name, cluster)
        old = self._groups_on[cluster].get(name)
        present = old.pods if old and len(old.pods) == len(group.pods) else ()
        pods = tuple(_with_live_pods(new, was) for new, was in zip_longest(group.pods_for(share), present))
        return new_part(group, cluster, pods)

    def resize(self, group: MultiTargetGroup, targets: Shares) -> None:
        """Give a group's parts the room for these targets.

        A part that shrinks keeps its room, but not the pods that have no node: nothing else need move for them.
        """
        for cluster in targets | group.targets:
            share, present = targets.get(cluster, 0), group.targets.get(cluster, 0)
            if share > present:
                self.put(self.part(group, cluster, share))
            elif share < present and self._lacks_nodes(group, cluster):
                self.put(self.part(group, cluster, max(share, self.most(group, cluster))))

    def least(self, group: MultiTargetGroup, cluster: str) -> int:
        """Return the share that must stay on a cluster because nothing is known of it, unless git takes it away."""
        if self.clusters[cluster].state != "unknown":
            return 0
        return group.limits.get(cluster, group.targets.get(cluster, 0))

    def most(self, group: MultiTargetGroup, cluster: str) -> int:
        """Return the largest share that a cluster can run."""
        present, state = group.targets.get(cluster, 0), self.clusters[cluster].state
        if state in ("unknown", "leaving"):
            return self.least(group, cluster)
        may_grow = state == "open" and any(cluster in tier for tier in group.candidates)
        whole = 1 if group.copies else group.replicas
        low, high = 0, whole if may_grow else group.limits.get(cluster, present)
        if present and high >= present and part_name(group.name, cluster) not in self.resources(cluster).unschedulable:
            low = present
        middle = high  # most often all of it fits, or none
        while low < high:
            if self.fits(self.part(group, cluster, middle)):
                low = middle
            else:
                high = middle - 1
            middle = (low + high + 1) // 2
        return low

    def troubled(self, group: MultiTargetGroup) -> list[str]:
        """Return the targets that cannot run what the group has there."""
        return [cluster for cluster in group.targets if self._cannot_run(group, cluster)]

    def _cannot_run(self, group: MultiTargetGroup, cluster: str) -> bool:
        share, state = group.targets[cluster], self.clusters[cluster].state
        if state == "leaving" or group.limits.get(cluster, share) < share:
            return True
        return self._lacks_nodes(group, cluster)

    def _lacks_nodes(self, group: MultiTargetGroup, cluster: str) -> bool:
        if self.clusters[cluster].state in ("unknown", "leaving"):
            return False
        return part_name(group.name, cluster) in self.resources(cluster).unschedulable

    def purpose(self, group: MultiTargetGroup) -> Purpose:
        """Return what kind of decision it would be to change the group's targets."""
        if group.removed or self.troubled(group):
            return "failover"
        return "rebalance" if has_all_it_needs(group) and not group.pending else "place"

    def free_replicas(self, group: MultiTargetGroup, cluster: str) -> float:
        """Return roughly how many replicas a cluster could run, counting those that it has."""
        sets = [group.pods[position] for position in group.divided] or group.pods
        requests = add(*(times(pods.requests, pods.count) for pods in sets))
        free = add(*map(at_least_zero, self.resources(cluster).free))
        whole_groups = min((free.get(name, 0) / amount for name, amount in requests.items() if amount), default=1)
        return whole_groups * group.replicas + group.targets.get(cluster, 0)

    def as_problem(self, moves: int) -> Problem:
        """Return the problem with the parts at their new sizes, and with `moves` taken off `max_moves` if it is set."""
        changed = {name: group for groups in self._groups_on.values() for name, group in groups.items()}
        groups = [changed.pop(group.name) for group in self.problem.groups]
        limit = None if self.problem.max_moves is None else max(0, self.problem.max_moves - moves)
        update = {"groups": (*groups, *changed.values()), "max_moves": limit}
        return self.problem.model_copy(update=update)

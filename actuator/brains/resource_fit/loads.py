"""How loaded each cluster will be once the proposed moves are over."""

from collections.abc import Iterable

from actuator.brains.cluster_info import ClusterInfo, GroupInfo
from actuator.brains.state import SchedulingState
from actuator.model.quantity import Resources, add, subtract

_LOAD_RESOURCES = ("cpu", "memory")


class Loads:
    """Each cluster's load: the larger of its shares of CPU and memory in use, by requests or by measured usage."""

    def __init__(self, state: SchedulingState) -> None:
        self._by_usage = state.problem.signal == "usage"
        self._used: dict[ClusterInfo, list[float]] = {}  # in the order of _LOAD_RESOURCES
        self._allocatable: dict[ClusterInfo, list[int]] = {}
        for cluster in state.clusters.values():
            # Nodes that an autoscaler could add are room for requests, but do not lower measured load.
            nodes = [node for node in cluster.resources.nodes if node.exists or not self._by_usage]
            allocatable = add(*(node.allocatable for node in nodes))
            if self._by_usage and cluster.spec.usage is not None:
                used = cluster.spec.usage
            else:
                used = subtract(cluster.allocatable, add(*cluster.resources.free))
            self._allocatable[cluster] = [allocatable.get(name) or 1 for name in _LOAD_RESOURCES]
            self._used[cluster] = [used.get(name, 0) for name in _LOAD_RESOURCES]
        self._counted_on: dict[GroupInfo, ClusterInfo | None] = {}  # where that is not the group's current cluster
        self.follow(state.groups)

    def is_known(self, cluster: ClusterInfo) -> bool:
        """Return whether the cluster was observed, with its usage if that is the signal."""
        if self._by_usage and cluster.spec.usage is None:
            return False
        return cluster.spec.state != "unknown"

    def of(self, cluster: ClusterInfo) -> float:
        """Return the cluster's load."""
        return self._load(cluster, 0, 0)

    def with_group(self, cluster: ClusterInfo, group: GroupInfo) -> float:
        """Return the load that the cluster would have if the group came."""
        demand = self._demand(group)
        return self._load(cluster, demand.get("cpu", 0), demand.get("memory", 0))

    def without_group(self, cluster: ClusterInfo, group: GroupInfo) -> float:
        """Return the load that the cluster would have if the group left."""
        demand = self._demand(group)
        return self._load(cluster, -demand.get("cpu", 0), -demand.get("memory", 0))

    def follow(self, groups: Iterable[GroupInfo]) -> None:
        """Count each group's demand where it is now assumed, or else on its current cluster."""
        for group in groups:
            source, destination = self._counted_on.get(group, group.current), group.assumed or group.current
            if source is destination:
                continue
            self._counted_on[group] = destination
            demand = self._demand(group)
            for index, name in enumerate(_LOAD_RESOURCES):
                if source:
                    self._used[source][index] -= demand.get(name, 0)
                if destination:
                    self._used[destination][index] += demand.get(name, 0)

    def _demand(self, group: GroupInfo) -> Resources:
        if self._by_usage and group.spec.usage:
            return group.spec.usage
        return group.requests

    def _load(self, cluster: ClusterInfo, more_cpu: int, more_memory: int) -> float:
        used_cpu, used_memory = self._used[cluster]
        cpu, memory = self._allocatable[cluster]
        return max((used_cpu + more_cpu) / cpu, (used_memory + more_memory) / memory)

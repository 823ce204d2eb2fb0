"""What is free on each node of a cluster, in plain numbers.

The checker judges by this module alone, so a fault in the brains' faster arithmetic (see `cluster_info`) cannot
overfill a cluster. Nodes go by their index in `ProblemCluster.nodes`.
"""

import copy
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from actuator.brains.admission import Admission, Admitted, QuotaLedger
from actuator.brains.filters import constraints_key, feasible_nodes
from actuator.brains.topology import PodFilter, Topology
from actuator.model.pods import PodSet
from actuator.model.problem import Problem, ProblemCluster, ProblemGroup
from actuator.model.quantity import at_least_zero, covers, show_requests

MOST_PODS = 150_000  # of one group: all that Kubernetes supports in a cluster

NodeResource = tuple[int, str]  # a node's index, and the name of a resource

# A group with a pod that no amount of room would start is charged one unit of (_NO_NODE, its name). That makes it an
# overload like any other, which only the group's own move can clear.
_NO_NODE = -1
_RESERVED = ""  # stands for the group of a cluster's reserved pods


class BindRequest(NamedTuple):
    """The pods of a set that do not run yet, which are to be given nodes."""

    group: str
    pods: PodSet
    nodes: Mapping[int, int] | None = None  # how many go on each, if that is settled
    is_new: bool = True  # False on the group's current cluster, where some of the pods may exist


class Attempt(NamedTuple):
    """What came of a request."""

    request: BindRequest
    admitted: Admitted
    bound: Counter[int]  # pods by node
    created: int  # how many more pods the quotas were charged
    missing: int = 0
    refusal: str = ""  # why admission lets no more be created
    constraint: str = ""  # what keeps the missing pods off nodes that have room

    @property
    def cause(self) -> str:
        """Return why pods are missing, worded to follow the cluster's name."""
        found = self.bound.total()
        if self.refusal:
            return self.refusal
        if self.constraint:
            return f"has nodes for {found} of its {found + self.missing} pods, because of {self.constraint}"
        size = ", ".join(show_requests(self.admitted.pods.requests)) or "no resources"
        return f"has nodes with room for {found} of its {found + self.missing} pods of {size}"


class NodeResources:
    """The free resources of a cluster's nodes, after its reserved pods and the groups that are on it.

    A pod of theirs that fits nowhere is charged to the node that it misses by least, which goes below zero.
    """

    def __init__(self, cluster: ProblemCluster, current_groups: Iterable[ProblemGroup]) -> None:
        self.cluster = cluster
        self.nodes = cluster.nodes
        self.node_index = {node.name: index for index, node in enumerate(self.nodes)}
        self.free = [at_least_zero(node.free) for node in self.nodes]
        self.requested: dict[str, Counter[NodeResource]] = defaultdict(Counter)  # by group
        self.unschedulable: set[str] = set()  # the groups with a pod that fits nowhere
        self._feasible_nodes: dict[Hashable, list[int]] = {}
        self._admission = Admission(cluster.rules)
        self._quotas = QuotaLedger()
        self._topology = Topology(cluster)

        requests = [BindRequest(_RESERVED, pods, is_new=False) for pods in cluster.reserved]
        requests += [BindRequest(group.name, pods, is_new=False) for group in current_groups for pods in group.pods]
        for name, pods, _, _ in requests:
            for node, count in Counter(pods.running_on).items():
                self.charge(name, pods, self.node_index[node], count)
            self._quotas.charge(self._admission.admit(pods), new=0, existing=pods.existing)
        pending = [item for item in requests if item.pods.every_node or item.pods.count > len(item.pods.running_on)]
        self.schedule_all(pending, when_missing=self._charge_unschedulable)

    def copy(self) -> "NodeResources":
        """Return the same room, to be charged apart from this one. It does not say who has requested what."""
        other = copy.copy(self)
        other.free = [free.copy() for free in self.free]
        other.requested = defaultdict(Counter)
        other._quotas, other._topology = self._quotas.copy(), self._topology.copy()
        return other

    def is_plain(self, pods: PodSet) -> bool:
        """Return whether only their own requests, node affinity and tolerations decide where the pods fit."""
        return not self._topology.applies(pods) and not self._admission.applies(pods)

    def feasible_nodes(self, pods: PodSet) -> list[int]:
        """Return the nodes that the pods may run on, whatever is free there, in the order to fill them."""
        key = constraints_key(pods)
        if key not in self._feasible_nodes:
            self._feasible_nodes[key] = feasible_nodes(pods, self.nodes)
        return self._feasible_nodes[key]

    def how_many_fit(self, pods: PodSet, node: int) -> int:
        """Return how many such pods the node has room for."""
        free = self.free[node]
        by_resource = (free.get(name, 0) // amount for name, amount in pods.requests.items() if amount)
        return max(0, min(by_resource, default=pods.count))

    def charge(self, group: str, pods: PodSet, node: int, count: int) -> None:
        """Take the requests of `count` pods from the node, even if that leaves less than nothing."""
        for name, amount in pods.requests.items():
            self.free[node][name] = self.free[node].get(name, 0) - amount * count
            self.requested[group][node, name] += amount * count
        self._topology.add(pods, node, count)

    def schedule_all(
        self, requests: Iterable[BindRequest], when_missing: Callable[[Attempt], None] | None = None
    ) -> list[Attempt]:
        """Charge as many pods of each request as are admitted and find a node. Settled ones go first, then the hardest.

        Pods with affinity may be waiting for others, so they are tried again for as long as that helps.
        """
        queue = sorted(
            requests, key=lambda item: (item.nodes is None, bool(item.pods.pod_affinity), hardest_first(item.pods))
        )
        attempts: list[Attempt] = []
        may_wait = True
        while queue:
            waiting = []
            for request in queue:
                attempt = self._schedule(request)
                if attempt.missing and request.pods.pod_affinity and may_wait:
                    self.undo([attempt])
                    waiting.append(request)
                    continue
                attempts.append(attempt)
                if attempt.missing and when_missing:
                    when_missing(attempt)
            may_wait, queue = len(waiting) < len(queue), waiting
        return attempts

    def try_new(self, group: ProblemGroup) -> list[Attempt]:
        """Return what would come of each pod set of a group that is not here yet, and charge nothing."""
        attempts = self.schedule_all(BindRequest(group.name, pods) for pods in group.pods)
        self.undo(attempts)
        return attempts

    def bind(self, request: BindRequest) -> Attempt:
        """Charge new pods to the nodes that the request names, and to their quotas, with no test."""
        admitted, bound = self._admission.admit(request.pods), Counter(request.nodes)
        for node, count in bound.items():
            self.charge(request.group, admitted.pods, node, count)
        self._quotas.charge(admitted, bound.total())
        return Attempt(request, admitted, bound, bound.total())

    def undo(self, attempts: Iterable[Attempt]) -> None:
        """Give back all that the attempts have charged."""
        for attempt in attempts:
            for node, count in attempt.bound.items():
                self.charge(attempt.request.group, attempt.admitted.pods, node, -count)
            self._quotas.charge(attempt.admitted, -attempt.created)

    def overload(self) -> dict[NodeResource, int]:
        """Return how much would have to leave each node for every pod to run."""
        overload = {}
        for node, free in enumerate(self.free):
            for name, amount in free.items():
                if amount < 0:
                    overload[node, name] = -amount
        for group in sorted(self.unschedulable):
            if (_NO_NODE, group) in self.requested[group]:
                overload[_NO_NODE, group] = 1
        return overload

    def _schedule(self, request: BindRequest) -> Attempt:
        admitted = self._admission.admit(request.pods)
        pods, most_on = admitted.pods, request.nodes
        running_on = () if request.is_new else pods.running_on
        nodes, wanted = self.feasible_nodes(pods), max(0, pods.count - len(running_on))
        if pods.every_node:
            most_on = {node: 1 for node in nodes if self.nodes[node].name not in running_on}
            wanted = len(most_on)
        if most_on is not None:
            nodes = [node for node in nodes if most_on.get(node)]
        existing = 0 if request.is_new else min(wanted, pods.waiting + pods.outdated)
        created, refusal = self._quotas.allows(admitted, wanted - existing)
        self._quotas.charge(admitted, created)
        bind = self._bind_one_by_one if self._topology.applies(pods) else self._bind_first_fit
        bound, constraint = bind(BindRequest(request.group, pods, most_on), nodes, existing + created)
        return Attempt(request, admitted, bound, created, wanted - bound.total(), refusal, constraint)

    def _bind_first_fit(self, request: BindRequest, nodes: Sequence[int], count: int) -> tuple[Counter[int], str]:
        group, pods, most_on, _ = request
        bound: Counter[int] = Counter()
        for node in nodes:
            if not count:
                break
            if fitting := min(count, self.how_many_fit(pods, node), most_on[node] if most_on else count):
                self.charge(group, pods, node, fitting)
                bound[node] = fitting
                count -= fitting
        return bound, ""

    def _bind_one_by_one(self, request: BindRequest, nodes: Sequence[int], count: int) -> tuple[Counter[int], str]:
        """Bind pods whose place depends on those before them. Also return the constraint that stopped that, if any."""
        group, pods, most_on, _ = request
        pod_filter = PodFilter(self._topology, pods)
        room = {node: min(self.how_many_fit(pods, node), most_on[node] if most_on else count) for node in nodes}
        nodes = [node for node in nodes if room[node]]
        bound: Counter[int] = Counter()
        for _ in range(count):
            allowed = (node for node in nodes if not pod_filter.why_not(node))
            # The first pods settle where the rest can go, so a choice that the scheduler would not make proves nothing.
            is_decisive = bool(pods.pod_affinity) or len(pods.spread) > 1
            node = min(allowed, key=self._fullness, default=None) if is_decisive else next(allowed, None)
            if node is None:
                constraint = pod_filter.why_not(nodes[0]) if nodes else None
                return bound, constraint or ""
            self.charge(group, pods, node, 1)
            pod_filter.add(pods, {node: 1})
            bound[node] += 1
            if bound[node] == room[node]:
                nodes.remove(node)
        return bound, ""

    def _fullness(self, node: int) -> tuple[bool, float]:
        """Return a key that is least for the node that the scheduler prefers: the emptiest that exists."""
        size, free = self.nodes[node].allocatable, self.free[node]
        free_shares = sum(free.get(name, 0) / (size.get(name) or 1) for name in ("cpu", "memory"))
        return not self.nodes[node].exists, -free_shares

    def _charge_unschedulable(self, attempt: Attempt) -> None:
        """Spread pods that fit nowhere evenly over the nodes that come nearest to having room."""
        group, pods, count = attempt.request.group, attempt.admitted.pods, attempt.missing
        if pods.every_node or (attempt.constraint and count <= pods.outdated):  # those run, whatever we make of it
            return
        self.unschedulable.add(group)
        feasible = self.feasible_nodes(pods)
        large_enough = [node for node in feasible if covers(self.nodes[node].allocatable, pods.requests)]
        if attempt.refusal or attempt.constraint or not large_enough:
            self.requested[group][_NO_NODE, group] = 1
            return
        nearest = sorted(large_enough, key=lambda node: self._shortage(pods, node))[:count]
        each, remainder = divmod(count, len(nearest))
        for rank, node in enumerate(nearest):
            self.charge(group, pods, node, each + 1 if rank < remainder else each)

    def _shortage(self, pods: PodSet, node: int) -> float:
        """Return the share of one pod's request that the node lacks, summed over resources."""
        free = self.free[node]
        return sum(max(0, amount - free.get(name, 0)) / amount for name, amount in pods.requests.items() if amount)


def resources_by_cluster(problem: Problem) -> dict[str, NodeResources]:
    """Return what is free on every cluster before anything moves."""
    groups_on = defaultdict(list)
    for group in problem.groups:
        groups_on[group.current].append(group)
    found = {}
    for cluster in problem.clusters:
        # Nothing is known of the room on an unknown cluster, so no group there counts as unschedulable.
        groups = [] if cluster.state == "unknown" else groups_on[cluster.name]
        found[cluster.name] = NodeResources(cluster, groups)
    return found


def hardest_first(pods: PodSet) -> tuple[bool, int, int, int]:
    """Return a sort key: DaemonSets, then the pods that request the most kinds of resource, then the largest."""
    return not pods.every_node, -len(pods.requests), -pods.requests.get("cpu", 0), -pods.requests.get("memory", 0)

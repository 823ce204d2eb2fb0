"""Replays arrivals and departures of the Alibaba trace's pods, with a brain between clusters and a scheduler in each.

The trace has one cluster and hardly any pressure, so the fleet and the timing are ours. Each round, pods whose time is
up leave, others arrive until the offered load is reached, the brain decides, and its proposal is merged. A pod leaves
on time whether it has run or not, so every brain meets the same demand.
"""

import csv
import itertools
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from actuator.brains import Brain, Node, PodSet, Problem, ProblemCluster, ProblemGroup, Proposal
from actuator.brains.check import check
from actuator.brains.cluster_info import ClusterInfo
from actuator.brains.fill_and_spill import spill
from actuator.brains.state import SchedulingState, assume_first_fit
from actuator.model.quantity import Resources, add, covers, subtract
from benchmarks.problems import GPU, trace_nodes, trace_pods

CLUSTERS = 12
NODES_PER_CLUSTER = 8
ROUNDS = 110
WARM_UP = 20  # rounds in which the load rises to its level, and nothing is counted
COOLDOWN = 12  # rounds: an hour, at one round in five minutes
LIFETIMES = (10, 100)  # a pod stays one round for each minute that it lived in the trace, within these bounds
LARGE = 4  # GPUs


@dataclass(eq=False)
class Pod:
    """A group of one pod."""

    name: str
    requests: Resources
    leaves_at: int = ROUNDS
    cluster: str | None = None  # the one that its Decision names
    decided_at: int = -COOLDOWN
    bound: tuple[str, int] | None = None  # the cluster and node where it runs: the old ones, until a move has ended
    history: tuple[str, ...] = ()

    @property
    def gpus(self) -> int:
        """The GPUs that it needs."""
        return self.requests.get(GPU, 0)


class Fleet:
    """Clusters whose schedulers spread pods, as the default one does."""

    def __init__(self, nodes: dict[str, list[Resources]], seed: int) -> None:
        self.nodes = nodes
        self.pods: list[Pod] = []
        self._free = {cluster: list(sizes) for cluster, sizes in nodes.items()}
        self._random = random.Random(seed)

    def run_round(self, brain: Brain, now: int, cooldown: int = COOLDOWN) -> Counter[str]:
        """Remove the pods whose time is up, decide, merge and schedule. Return the moves, and those that go back."""
        for pod in self.pods:
            if pod.leaves_at <= now:
                self._unbind(pod)
        self.pods = [pod for pod in self.pods if pod.leaves_at > now]
        self._schedule()
        problem = self._problem(now, cooldown)
        pods = {pod.name: pod for pod in self.pods}
        counts: Counter[str] = Counter()
        for assignment in check(problem, brain(problem)).assignments:
            pod = pods[assignment.group]
            counts["moves"] += pod.cluster is not None
            counts["returns"] += assignment.cluster in pod.history
            pod.cluster, pod.decided_at = assignment.cluster, now
            pod.history += (assignment.cluster,)
        self._schedule()
        return counts

    def _problem(self, now: int, cooldown: int) -> Problem:
        free = {cluster: list(sizes) for cluster, sizes in self.nodes.items()}
        candidates = (tuple(self.nodes),)
        groups = []
        for pod in self.pods:
            running_on: tuple[str, ...] = ()
            if pod.bound:
                cluster, node = pod.bound
                if cluster == pod.cluster:
                    running_on = (f"n{node}",)
                else:
                    free[cluster][node] = subtract(free[cluster][node], pod.requests)
            pods = (PodSet(count=1, requests=pod.requests, running_on=running_on),)
            cooling = now < pod.decided_at + cooldown
            groups.append(
                ProblemGroup(name=pod.name, candidates=candidates, pods=pods, current=pod.cluster, cooling=cooling)
            )
        clusters = []
        for name, sizes in self.nodes.items():
            nodes = (
                Node(name=f"n{n}", allocatable=size, free=free[name][n], labels={}) for n, size in enumerate(sizes)
            )
            clusters.append(ProblemCluster(name=name, nodes=tuple(nodes)))
        return Problem(clusters=tuple(clusters), groups=tuple(groups))

    def _schedule(self) -> None:
        """Bind the waiting pods in random order, until none finds a node. An old copy goes once the new one runs."""
        while True:
            waiting = [pod for pod in self.pods if pod.cluster and (not pod.bound or pod.bound[0] != pod.cluster)]
            self._random.shuffle(waiting)
            started = {pod: node for pod in waiting if (node := self._take_node(pod))}
            if not started:
                return
            for pod, node in started.items():
                self._unbind(pod)
                pod.bound = node

    def _take_node(self, pod: Pod) -> tuple[str, int] | None:
        """Charge the pod to the node that scores best by LeastAllocated and BalancedAllocation. Ties fall by chance."""
        assert pod.cluster
        free, sizes = self._free[pod.cluster], self.nodes[pod.cluster]
        scores = []
        for node, size in enumerate(sizes):
            if covers(free[node], pod.requests):
                cpu, memory = ((free[node][key] - pod.requests.get(key, 0)) / size[key] for key in ("cpu", "memory"))
                score = int(50 * (cpu + memory)) + int(100 - 50 * abs(cpu - memory))
                scores.append((score, self._random.random(), node))
        if not scores:
            return None
        *_, node = max(scores)
        free[node] = subtract(free[node], pod.requests)
        return pod.cluster, node

    def _unbind(self, pod: Pod) -> None:
        if pod.bound:
            cluster, node = pod.bound
            self._free[cluster][node] = add(self._free[cluster][node], pod.requests)
            pod.bound = None


def most_available(problem: Problem) -> Proposal:
    """Place each group on the cluster that has most of its GPUs, or else CPU, free. Spill as fill-and-spill does."""
    state = SchedulingState(problem)
    free = {cluster: add(*cluster.resources.free) for cluster in state.clusters.values()}
    for group in itertools.chain(*state.waiting_groups()):

        def available(cluster: ClusterInfo, key: str = GPU if GPU in group.requests else "cpu") -> int:
            return free[cluster].get(key, 0)

        assume_first_fit(group, sorted(group.candidates, key=available, reverse=True))
        if group.assumed:
            free[group.assumed] = subtract(free[group.assumed], group.requests)
    spill(state)
    return state.proposal()


def replay_trace(corpus: Path, brain: Brain, load: float, seed: int) -> Counter[str]:
    """Return sums over the counted rounds: what was offered, what ran, what could have run, and the moves."""
    choose = random.Random(seed)
    sizes = choose.sample(trace_nodes(corpus), CLUSTERS * NODES_PER_CLUSTER)
    fleet = Fleet({f"c{number:02}": sizes[number::CLUSTERS] for number in range(CLUSTERS)}, seed)
    gpus = add(*sizes)[GPU]
    arrivals = _arrivals(corpus, choose)
    totals: Counter[str] = Counter()
    for now in range(ROUNDS):
        offered = sum(pod.gpus for pod in fleet.pods if pod.leaves_at > now)
        while offered < load * gpus * min(1, (now + 1) / WARM_UP):
            name, requests, lifetime = next(arrivals)
            fleet.pods.append(Pod(name, requests, now + lifetime))
            offered += requests.get(GPU, 0)
        moves = fleet.run_round(brain, now)
        if now >= WARM_UP:
            large = [pod for pod in fleet.pods if pod.gpus >= LARGE]
            totals.update(moves, rounds=1, gpus=offered, gpus_run=sum(pod.gpus for pod in fleet.pods if pod.bound))
            totals.update(large=len(large), large_run=sum(pod.bound is not None for pod in large))
            totals.update(large_bound=sum(any(covers(size, pod.requests) for size in sizes) for pod in large))
    return totals


def _arrivals(corpus: Path, choose: random.Random) -> Iterator[tuple[str, Resources, int]]:
    """Yield the name, requests and lifetime of the trace's pods, in random order."""
    with (corpus / "alibaba-openb-2023" / "openb_pod_list_default.csv").open() as file:
        rows = list(zip(csv.DictReader(file), trace_pods(corpus), strict=True))
    choose.shuffle(rows)
    shortest, longest = LIFETIMES
    for row, requests in rows:
        minutes = (int(row["deletion_time"]) - int(row["creation_time"])) // 60
        yield row["name"], requests, min(longest, max(shortest, minutes))

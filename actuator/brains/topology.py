"""kube-scheduler's filters that depend on other pods: NodePorts, NodeVolumeLimits, InterPodAffinity, PodTopologySpread.

A *domain* is the nodes that share one value of a topology key. Nodes go by their index in `ProblemCluster.nodes`, which
its `closed_nodes` continue: those take no pod, but they make domains, and the pods on them count.
"""

import copy
from collections import Counter
from collections.abc import Mapping

from actuator.brains.filters import matches_affinity, tolerates_taints
from actuator.model.capacity import Node
from actuator.model.pods import HostPort, PodSet, PodTerm, TopologySpread
from actuator.model.problem import ProblemCluster

_Domain = tuple[str, str]  # a topology key, and its value
ANY_NAMESPACE = ""


def namespaces_of(term: PodTerm) -> tuple[str, ...]:
    """Return the namespaces whose pods a term may be about. With a namespace selector, that is ANY_NAMESPACE."""
    return (ANY_NAMESPACE,) if term.namespace_selector else term.namespaces


class Topology:
    """Which pods are on which nodes of a cluster."""

    def __init__(self, cluster: ProblemCluster) -> None:
        self.nodes = (*cluster.nodes, *cluster.closed_nodes)
        self.placed: dict[int, tuple[PodSet, Counter[int]]] = {}  # by id, since pod sets cannot be hashed
        self._namespaces = cluster.namespaces
        self._anti_affinity: dict[str, list[PodTerm]] = {}  # by the namespaces that it applies to
        index = {node.name: number for number, node in enumerate(self.nodes)} if cluster.neighbours else {}
        for pods in cluster.neighbours:
            for name in pods.running_on:
                if name in index:
                    self.add(pods, index[name], 1)

    def copy(self) -> "Topology":
        """Return one that starts with the same pods."""
        other = copy.copy(self)
        other.placed = {key: (pods, nodes.copy()) for key, (pods, nodes) in self.placed.items()}
        other._anti_affinity = {namespace: terms.copy() for namespace, terms in self._anti_affinity.items()}
        return other

    def add(self, pods: PodSet, node: int, count: int) -> None:
        """Put pods on a node, or with a negative count take them off."""
        if id(pods) not in self.placed:
            self.placed[id(pods)] = pods, Counter()
            for term in pods.pod_anti_affinity:
                for namespace in namespaces_of(term):
                    if term not in (terms := self._anti_affinity.setdefault(namespace, [])):
                        terms.append(term)
        nodes = self.placed[id(pods)][1]
        nodes[node] += count
        if not nodes[node]:
            del nodes[node]
        if not nodes:
            del self.placed[id(pods)]

    def applies(self, pods: PodSet) -> bool:
        """Return whether other pods may keep these off a node. This is fast."""
        if pods.minds_other_pods:
            return True
        terms = self._anti_affinity
        return bool(terms) and any(
            self.selects(term, pods) for key in (pods.namespace, ANY_NAMESPACE) for term in terms.get(key, ())
        )

    def selects(self, term: PodTerm, pods: PodSet) -> bool:
        """Return whether a term is about these pods."""
        if pods.namespace not in term.namespaces:
            if term.namespace_selector is None:
                return False
            labels = {"kubernetes.io/metadata.name": pods.namespace, **self._namespaces.get(pods.namespace, {})}
            if not term.namespace_selector.matches(labels):
                return False
        return term.selector is not None and term.selector.matches(pods.labels)


class PodFilter:
    """Says where the next pod of one set may go. Tell it of each pod that is bound."""

    def __init__(self, topology: Topology, pods: PodSet) -> None:
        self._topology = topology
        self._nodes = topology.nodes
        self._pods = pods
        self._ports_taken: set[int] = set()  # nodes
        self._attached: Counter[tuple[int, str]] = Counter()  # volumes of pods that do not run yet, by node and driver
        self._repelled: dict[str, set[str]] = {}  # the values of each topology key
        self._attracted: set[_Domain] = set()
        self._attracts_itself = self._is_attracted_to(pods)
        self._skews = [_Skew(constraint, pods, self._nodes) for constraint in pods.spread]
        for other, nodes in topology.placed.values():
            self.add(other, nodes)

    def add(self, other: PodSet, nodes: Mapping[int, int]) -> None:
        """Take account of pods, given how many are on each node."""
        pods, selects = self._pods, self._topology.selects
        if any(_clash(one, another) for one in pods.host_ports for another in other.host_ports):
            self._ports_taken.update(nodes)
        for driver, volumes in other.attachments.items():
            self._attached.update({(node, driver): volumes * count for node, count in nodes.items()})
        repelling = [term for term in pods.pod_anti_affinity if selects(term, other)]
        repelling += [term for term in other.pod_anti_affinity if selects(term, pods)]
        for term in repelling:
            self._repelled.setdefault(term.topology_key, set()).update(self._values(term.topology_key, nodes))
        if self._is_attracted_to(other):
            for term in pods.pod_affinity:
                self._attracted.update((term.topology_key, value) for value in self._values(term.topology_key, nodes))
        for skew in self._skews:
            skew.add(other, nodes)

    def why_not(self, node: int) -> str | None:
        """Return the constraint that keeps the next pod off the node, or None."""
        labels = self._nodes[node].labels
        if labels is None:  # it stands for a whole cluster, whose nodes are not known
            return None
        if node in self._ports_taken:
            return "host ports"
        for driver, free in self._nodes[node].free_attachments.items():
            volumes = self._pods.attachments.get(driver)
            if volumes and self._attached[node, driver] + volumes > free:
                return "the limit on attached volumes"
        if any(labels.get(key) in values for key, values in self._repelled.items()):
            return "pod anti-affinity"
        is_first = self._attracts_itself and not self._attracted  # it may start anywhere, or none ever would
        for term in self._pods.pod_affinity:
            value = labels.get(term.topology_key)
            if value is None or not (is_first or (term.topology_key, value) in self._attracted):
                return "pod affinity"
        if not all(skew.allows(labels) for skew in self._skews):
            return "topology spread"
        return None

    def _is_attracted_to(self, other: PodSet) -> bool:
        """Return whether the pods meet all terms of affinity. Several pods that each meet one do not count."""
        return all(self._topology.selects(term, other) for term in self._pods.pod_affinity)

    def _values(self, key: str, nodes: Mapping[int, int]) -> list[str]:
        return [labels[key] for node in nodes if key in (labels := self._nodes[node].labels or {})]


def _clash(one: HostPort, other: HostPort) -> bool:
    same_address = one.ip == other.ip or not one.ip or not other.ip
    return same_address and (one.port, one.protocol) == (other.port, other.protocol)


class _Skew:
    """The matching pods in each domain of one spread constraint."""

    def __init__(self, constraint: TopologySpread, pods: PodSet, nodes: tuple[Node, ...]) -> None:
        self._constraint = constraint
        self._namespace = pods.namespace
        self._domain_of = {
            number: node.labels[constraint.topology_key]
            for number, node in enumerate(nodes)
            if node.labels is not None
            and all(each.topology_key in node.labels for each in pods.spread)
            and (not constraint.honors_affinity or matches_affinity(pods, node))
            and (not constraint.honors_taints or tolerates_taints(pods, node))
        }
        # A domain that only an autoscaler could add is none until it has a pod.
        self._counts = {domain: 0 for number, domain in self._domain_of.items() if nodes[number].exists}
        self._least = 0
        self._own = int(constraint.selector is not None and constraint.selector.matches(pods.labels))

    def add(self, other: PodSet, nodes: Mapping[int, int]) -> None:
        selector = self._constraint.selector
        if (
            other.namespace != self._namespace
            or not selector
            or selector.is_empty
            or not selector.matches(other.labels)
        ):
            return
        for node, count in nodes.items():
            if (domain := self._domain_of.get(node)) is not None:
                self._counts[domain] = self._counts.get(domain, 0) + count
        self._least = min(self._counts.values()) if len(self._counts) >= self._constraint.min_domains else 0

    def allows(self, labels: Mapping[str, str]) -> bool:
        domain = labels.get(self._constraint.topology_key)
        return domain is not None and self._counts.get(domain, 0) + self._own - self._least <= self._constraint.max_skew

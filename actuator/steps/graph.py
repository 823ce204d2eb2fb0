"""Finds the cycles of a directed graph."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def components(graph: Mapping[Node, Sequence[Node]]) -> list[list[Node]]:
    """Return the strongly connected components, each after all that it has edges to. Every node must be a key.

    A component of several nodes is a cycle, or several that touch. This is Kosaraju's algorithm.
    """
    reverse: dict[Node, list[Node]] = {node: [] for node in graph}
    for node, targets in graph.items():
        for target in targets:
            reverse[target].append(node)
    by_finish = list(_depth_first(reverse, graph, set()))
    seen: set[Node] = set()
    return [list(_depth_first(graph, [node], seen)) for node in reversed(by_finish) if node not in seen]


def _depth_first(graph: Mapping[Node, Sequence[Node]], roots: Iterable[Node], seen: set[Node]) -> Iterator[Node]:
    """Yield each unseen node after those that it reaches. It keeps its own stack, since a chain can be long."""
    for root in roots:
        stack = [] if root in seen else [(root, iter(graph[root]))]
        seen.add(root)
        while stack:
            node, targets = stack[-1]
            if (target := next((item for item in targets if item not in seen), None)) is None:
                stack.pop()
                yield node
            else:
                seen.add(target)
                stack.append((target, iter(graph[target])))

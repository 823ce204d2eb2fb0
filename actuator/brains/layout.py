"""The built-in brains' working state: which group goes where, with fit tests that are cheap.

All of a node's free amounts are packed into one integer, with a guard bit above each. Subtracting a
request clears a guard bit exactly where it does not fit, so one subtraction tests every resource.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from actuator.brains.ledger import Ledger, by_size, ledgers
from actuator.brains.nodes import constraints
from actuator.model.problem import Assignment, PodSet, Problem, ProblemGroup, Proposal, Purpose, purpose_of
from actuator.model.quantity import Resources, add

Seats = list[tuple[int, int, int]]  # a pod set's number, a node's number, and that pod's packed requests


class Shape(NamedTuple):
    number: int
    pods: PodSet
    packed: int
    constraints: int


@dataclass(eq=False)
class Item:
    """A group."""

    group: ProblemGroup
    purpose: Purpose
    movable: bool
    requests: Resources
    size: float  # its share of an average cluster, summed over resources
    packed: int
    shapes: list[Shape]
    tiers: dict["Room", int]  # its open candidates, in order of preference
    home: "Room | None"  # where it is now
    room: "Room | None" = None  # where it is proposed to go
    seats: Seats = field(default_factory=list)
    reason: str = ""


class Room:
    """A cluster. What leaves it frees nothing, because it runs on until its new copy is ready."""

    def __init__(self, ledger: Ledger, free: list[int], guard: int) -> None:
        self.ledger, self.cluster, self.name = ledger, ledger.cluster, ledger.cluster.name
        self.allocatable = add(*(node.allocatable for node in ledger.nodes))
        self.residents: list[Item] = []
        self.arrivals: list[Item] = []
        self._guard = guard
        self._free = [amounts | guard for amounts in free]
        self.total = sum(free) | guard
        self._eligible: dict[int, list[int]] = {}

    def find_seats(self, item: Item) -> Seats | None:
        """First fit, node by node."""
        guard = self._guard
        if (self.total - item.packed) & guard != guard:
            return None
        free, seats = self._free.copy(), []
        for number, pods, packed, key in item.shapes:
            if key not in self._eligible:
                self._eligible[key] = self.ledger.eligible(pods)
            nodes = self._eligible[key]
            left, most = (len(nodes), 1) if pods.every_node else (pods.count, pods.count)
            for node in nodes:
                for _ in range(most):
                    if not left or (free[node] - packed) & guard != guard:
                        break
                    free[node] -= packed
                    seats.append((number, node, packed))
                    left -= 1
                if not left:
                    break
            if left:
                return None
        return seats

    def take(self, item: Item, seats: Seats) -> None:
        for _, node, packed in seats:
            self._free[node] -= packed
            self.total -= packed
        item.room, item.seats = self, seats
        self.arrivals.append(item)

    def try_take(self, item: Item) -> bool:
        if (seats := self.find_seats(item)) is not None:
            self.take(item, seats)
        return seats is not None

    def release(self, item: Item) -> None:
        for _, node, packed in item.seats:
            self._free[node] += packed
            self.total += packed
        item.room = None
        self.arrivals.remove(item)


class Layout:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        requests = [group.requests for group in problem.groups]
        self._fleet = add(*(node.allocatable for cluster in problem.clusters for node in cluster.nodes))
        self.resources = sorted({name for group in problem.groups for pods in group.pods for name in pods.requests})
        free = add(*({k: max(0, v) for k, v in node.free.items()} for c in problem.clusters for node in c.nodes))
        self._bits = (
            max([1, *add(free, *requests, *(p.requests for g in problem.groups for p in g.pods)).values()]).bit_length()
            + 1
        )
        self.guard = self._pack(dict.fromkeys(self.resources, 1 << self._bits - 1))
        self.rooms = {
            name: Room(ledger, list(map(self._pack, ledger.free)), self.guard)
            for name, ledger in ledgers(problem).items()
        }
        self._clusters = {cluster.name: cluster for cluster in problem.clusters}
        self._constraints: dict[Hashable, int] = {}
        self._tiers: dict[Hashable, dict[Room, int]] = {}
        self.items = [self._item(*pair) for pair in zip(problem.groups, requests, strict=True)]

    def _pack(self, amounts: Resources) -> int:
        return sum(max(0, amounts.get(name, 0)) << self._bits * place for place, name in enumerate(self.resources))

    def _item(self, group: ProblemGroup, requests: Resources) -> Item:
        purpose = purpose_of(group, self._clusters)
        home = self.rooms[group.current] if group.current else None
        movable = (
            not group.locked and purpose in self.problem.purposes and not (home and home.cluster.state == "unknown")
        )
        if group.candidates not in self._tiers:
            ranked = [(self.rooms[name], rank) for rank, tier in enumerate(group.candidates) for name in tier]
            self._tiers[group.candidates] = {room: rank for room, rank in ranked if room.cluster.state == "open"}
        shapes = [
            Shape(
                n,
                pods,
                self._pack(pods.requests),
                self._constraints.setdefault(constraints(pods), len(self._constraints)),
            )
            for n, pods in sorted(enumerate(group.pods), key=lambda pair: by_size(pair[1]))
        ]
        size = sum(amount / (self._fleet.get(name) or 1) for name, amount in requests.items()) * len(self.rooms)
        item = Item(
            group, purpose, movable, requests, size, self._pack(requests), shapes, self._tiers[group.candidates], home
        )
        if home:
            home.residents.append(item)
        return item

    @property
    def moves_left(self) -> int:
        return self.problem.move_limit - sum(item.purpose != "place" for item in self.items if item.room)

    def homeless(self) -> list[Item]:
        """The groups that need a cluster: pending ones, and as many on leaving clusters as may move."""
        leaving = [item for item in self.items if item.movable and item.purpose == "failover"]
        fitting = [item for item in leaving if any(room.find_seats(item) is not None for room in item.tiers)]
        return fitting[: self.moves_left] + [item for item in self.items if item.movable and item.purpose == "place"]

    def proposal(self) -> Proposal:
        return Proposal(assignments=tuple(_assignment(item, item.room) for item in self.items if item.room))


def _assignment(item: Item, room: Room) -> Assignment:
    nodes: list[dict[str, int]] = [{} for _ in item.group.pods]
    for number, node, _ in item.seats:
        name = room.ledger.nodes[node].name
        nodes[number][name] = nodes[number].get(name, 0) + 1
    return Assignment(group=item.group.name, cluster=room.name, reason=item.reason, nodes=tuple(nodes))

"""Clears overload with the fewest moves.

A cluster is overloaded if some of its pods fit on no node. It then has an *excess*: an amount for each resource of each
node that has too little. It must lose groups that cover all of that, and all such clusters compete for the same room.

The search starts greedily: each cluster moves away the group that covers most of its remaining excess, until none
remains. Then it improves that by ruin and recreate: undo some moves, choose again with random noise, and keep what is
no worse. It stops when it reaches a lower bound on the moves, or runs out of rounds or steps.

Healthy groups leave only if that lets a pod start. A cluster that they leave takes no group in the same run: its
scheduler would put the newcomer on the node that is being cleared.
"""

import math
import random
from dataclasses import dataclass
from typing import NamedTuple

from actuator.brains.cluster_info import ClusterInfo, GroupInfo
from actuator.brains.resource_fit.choose import Chooser
from actuator.brains.resources import NodeResources
from actuator.brains.state import Checkpoint, SchedulingState, assume_first_fit, checkpoint_of, forget_all, restore
from actuator.model.problem import ProblemGroup

_MAX_STEPS = 3_000_000
_STEPS_PER_RANKED_GROUP = 3
_ROUNDS_PER_MOVE = 60
_NOISE = 0.3  # the most that chance adds to a group's merit, as a share of it
_UNDO_CHANCE = 0.5
_SIDEWAYS_CHANCE = 0.2  # of keeping a result that is worse only in size, so that the search does not stall


class _Score(NamedTuple):
    """How good a result is. Lower is better, and earlier fields count first."""

    overload: float
    moves: int
    moved_size: float


@dataclass(eq=False)
class _OverloadedCluster:
    """A cluster's excess, and the groups that could reduce it. All the lists of amounts run in parallel."""

    cluster: ClusterInfo
    excess: list[int]
    freed_by: dict[GroupInfo, list[int]]  # how much of each excess goes away with the group

    def remaining_excess(self) -> list[int]:
        """Return the excess that is left after the moves assumed so far."""
        return [max(0, amount) for amount in self.net_excess()]

    def net_excess(self) -> list[int]:
        """Return each excess less what the assumed moves free. It is negative where they free more than is needed."""
        freed = [amounts for group, amounts in self.freed_by.items() if group.assumed]
        return [excess - sum(amounts) for excess, *amounts in zip(self.excess, *freed, strict=True)]

    def min_moves(self) -> int:
        """Return a lower bound on the moves that clear it: as if each freed as much as the largest group does."""
        most_freed = [max(1, *amounts) for amounts in zip(*self.freed_by.values(), strict=True)]
        return max(math.ceil(excess / freed) for excess, freed in zip(self.excess, most_freed, strict=True))

    def penalty(self) -> float:
        """Return 0 if it is clear, and otherwise 1 plus the shares of its excess that remain."""
        shares = sum(left / excess for left, excess in zip(self.remaining_excess(), self.excess, strict=True))
        return 1 + shares if shares else 0  # the 1 makes clearing one cluster better than easing two


def clear_overload(state: SchedulingState, chooser: Chooser) -> None:
    """Assume groups of overloaded clusters elsewhere, until every pod fits or no move helps."""
    found = [_find_overload(cluster) for cluster in state.clusters.values()]
    sources = [source for source in found if source is not None]
    if not sources:
        return
    _OverloadSearch(sources, state.moves_left, state.held).run()
    at_limit = state.moves_left <= 0  # then the next run goes on from here
    for source in sources:
        if not at_limit and any(source.remaining_excess()) and not _starts_a_pod(source.cluster):
            forget_all(_healthy_leavers(source.cluster))
        if _is_clearing_nodes(source.cluster):
            state.held.add(source.cluster)

    chooser.catch_up()
    for source in sources:
        name = source.cluster.name
        for group in source.freed_by:
            if group.assumed:
                if len(group.assumed.resources.nodes) > 1:
                    _choose_again(group, chooser)
                is_stuck = group.spec.name in source.cluster.resources.unschedulable
                group.reason = f"its pods no longer fit on {name}" if is_stuck else f"it relieves {name}"
                group.cause = f"{name} is overloaded"


def _choose_again(group: GroupInfo, chooser: Chooser) -> None:
    """Give the group its best cluster. The search took any that had room, with no thought of its nodes."""
    before = checkpoint_of([group])
    forget_all([group])
    chooser.place([group])
    if not group.assumed:
        restore(before)


def _healthy_leavers(cluster: ClusterInfo) -> list[GroupInfo]:
    stuck = cluster.resources.unschedulable
    return [group for group in cluster.current_groups if group.assumed and group.spec.name not in stuck]


def _is_clearing_nodes(cluster: ClusterInfo) -> bool:
    """Return whether healthy groups leave the cluster to free particular nodes. With one node, totals say it all."""
    resources = cluster.resources
    return len(resources.nodes) > 1 and bool(resources.unschedulable) and bool(_healthy_leavers(cluster))


def _starts_a_pod(cluster: ClusterInfo) -> bool:
    """Return whether, after the assumed moves, a pod that waits on the cluster would find a node."""
    staying = [group.spec for group in cluster.staying_groups]
    stuck = cluster.resources.unschedulable
    after = NodeResources(cluster.spec, [_only_running(group) if group.name in stuck else group for group in staying])
    waiting = [
        pods for group in staying if group.name in stuck for pods in group.pods if pods.count > len(pods.running_on)
    ]
    return any(after.how_many_fit(pods, node) for pods in waiting for node in after.feasible_nodes(pods))


def _only_running(group: ProblemGroup) -> ProblemGroup:
    pod_sets = tuple(pods.model_copy(update={"count": len(pods.running_on)}) for pods in group.pods)
    return group.model_copy(update={"pods": pod_sets})


def _find_overload(cluster: ClusterInfo) -> _OverloadedCluster | None:
    """Return the cluster's overload, or None if it has none that a move could reduce."""
    overload = cluster.resources.overload()
    if not overload or cluster.spec.state == "leaving":
        return None
    requested = cluster.resources.requested
    unschedulable = cluster.resources.unschedulable
    can_leave = [
        group for group in cluster.current_groups if group.movable and not group.assumed and _fits_elsewhere(group)
    ]
    # Where not enough can leave, moving a healthy group away would start no pod.
    hopeless = {
        key for key, excess in overload.items() if sum(requested[group.spec.name][key] for group in can_leave) < excess
    }
    freed_by = {}
    for group in sorted(can_leave, key=lambda group: group.spec.name not in unschedulable):
        name = group.spec.name
        is_healthy = name not in unschedulable
        freed = [0 if is_healthy and key in hopeless else requested[name][key] for key in overload]
        if any(freed):
            freed_by[group] = freed
    return _OverloadedCluster(cluster, list(overload.values()), freed_by) if freed_by else None


def _fits_elsewhere(group: GroupInfo) -> bool:
    return any(cluster is not group.current and cluster.fits(group) for cluster in group.candidates)


class _OverloadSearch:
    """Ruin and recreate, over all the overloaded clusters at once."""

    def __init__(self, sources: list[_OverloadedCluster], move_limit: int, held: set[ClusterInfo]) -> None:
        self._held = held
        self._has_several_nodes = {source.cluster for source in sources if len(source.cluster.resources.nodes) > 1}
        self._sources = sources
        self._move_limit = move_limit
        self._groups = [group for source in sources for group in source.freed_by]
        self._random = random.Random(0)
        self._steps_left = _MAX_STEPS
        self._moves = 0

    def run(self) -> None:
        """Search, and leave the best moves assumed."""
        for source in self._sources:
            self._move_groups_off(source, noise=0, size_exponent=0)
        score = self._score()
        min_moves = sum(source.min_moves() for source in self._sources)
        rounds = _ROUNDS_PER_MOVE * (self._moves + len(self._sources))
        for _ in range(rounds):
            is_optimal = not score.overload and self._moves <= min_moves
            if is_optimal or self._steps_left <= 0:
                break
            score = self._ruin_and_recreate(score)

    def _score(self) -> _Score:
        self._steps_left -= len(self._groups)
        moved = [group for group in self._groups if group.assumed]
        overload = round(sum(source.penalty() for source in self._sources), 9)  # so that rounding errors tie
        return _Score(overload, len(moved), sum(group.size for group in moved))

    def _ruin_and_recreate(self, old: _Score) -> _Score:
        """Run one round, undo it if the result is worse, and return the score of what is kept."""
        before = checkpoint_of(group for group in self._groups if group.assumed)
        moves_before = self._moves
        self._ruin(list(before))
        size_exponent = self._random.random()
        for source in self._random.sample(self._sources, len(self._sources)):
            self._move_groups_off(source, _NOISE, size_exponent)

        new = self._score()
        if new <= old:
            return new
        worse_only_in_size = new.overload == old.overload and new.moves == old.moves
        if worse_only_in_size and self._random.random() < _SIDEWAYS_CHANCE:
            return new
        self._roll_back(before)
        self._moves = moves_before
        return old

    def _roll_back(self, before: Checkpoint) -> None:
        """Make the moves in `before` the only ones, touching just the groups that have changed since."""
        changed: Checkpoint = {}
        for group in self._groups:
            if group in before:
                if (group.assumed, group.bindings) != before[group]:
                    changed[group] = before[group]
            elif group.assumed:
                changed[group] = (None, [])
        restore(changed)

    def _ruin(self, moved: list[GroupInfo]) -> None:
        """Undo about half of the moves from one source, and of those into up to two destinations."""
        source = self._random.choice(self._sources)
        count = min(len(moved), self._random.randrange(3))
        destinations = {group.assumed for group in self._random.sample(moved, count)}
        for group in moved:
            is_affected = group in source.freed_by or group.assumed in destinations
            if group.assumed and is_affected and self._random.random() < _UNDO_CHANCE:
                group.assumed.forget(group)
                self._moves -= 1

    def _move_groups_off(self, source: _OverloadedCluster, noise: float, size_exponent: float) -> None:
        """Move the group with the most merit, again and again, until the source is clear or none can go."""
        remaining = source.remaining_excess()
        staying = [group for group in source.freed_by if not group.assumed]
        while any(remaining) and self._moves < self._move_limit:
            staying = self._rank(staying, source, remaining, noise, size_exponent)
            while staying and not self._try_to_move(staying[0], noise):
                staying.pop(0)
            if not staying:
                break
            freed = source.freed_by[staying.pop(0)]
            remaining = [max(0, left - amount) for left, amount in zip(remaining, freed, strict=True)]
        self._undo_needless_moves(source)

    def _rank(
        self,
        groups: list[GroupInfo],
        source: _OverloadedCluster,
        remaining: list[int],
        noise: float,
        size_exponent: float,
    ) -> list[GroupInfo]:
        """Return the groups that would reduce the remaining excess, those with the most merit first.

        Merit is the share of the excess that a group covers. A `size_exponent` near 1 divides that by the group's
        size, which favours groups that need little room elsewhere. At 0, size does not count.
        """
        self._steps_left -= _STEPS_PER_RANKED_GROUP * len(groups)
        merit = {}
        for group in groups:
            pairs = zip(source.freed_by[group], remaining, strict=True)
            covered = sum(min(freed, left) / left for freed, left in pairs if left)
            if covered:
                merit[group] = covered * (1 + noise * self._random.random()) / (group.size or 1) ** size_exponent
        return sorted(merit, key=lambda group: -merit[group])

    def _try_to_move(self, group: GroupInfo, noise: float) -> bool:
        """Assume the group on its first candidate with room. Noise shuffles the candidates within each tier."""
        source = group.current
        is_receiving = source in self._has_several_nodes and source.assumed_groups
        if source and is_receiving and group.spec.name not in source.resources.unschedulable:
            return False  # what arrives would get the room
        closed = self._held | set(filter(_is_clearing_nodes, self._has_several_nodes))
        clusters = [cluster for cluster in group.candidates if cluster not in closed]
        if noise:
            clusters.sort(key=lambda cluster: group.candidates[cluster] + self._random.random())
        self._steps_left -= len(clusters)
        if not assume_first_fit(group, clusters):
            return False
        self._moves += 1
        return True

    def _undo_needless_moves(self, source: _OverloadedCluster) -> None:
        """Undo each move that the source's other moves have made unnecessary."""
        surplus = [-amount for amount in source.net_excess()]
        for group, freed in source.freed_by.items():
            pairs = zip(freed, surplus, strict=True)
            if group.assumed and all(not amount or amount <= spare for amount, spare in pairs):
                surplus = [spare - amount for amount, spare in zip(freed, surplus, strict=True)]
                group.assumed.forget(group)
                self._moves -= 1

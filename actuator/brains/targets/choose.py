"""How the built-in brains choose several targets.

A group keeps what it has wherever that still runs, and the rest goes to the best clusters with room. Only a group in
no trouble changes by choice, and only to get back up its policy's order, or to a cluster that has far too little of it.
"""

import heapq
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from itertools import chain

from actuator.brains.targets.parts import Parts, show_size
from actuator.model.problem import (
    MultiTargetGroup,
    Problem,
    ProblemGroup,
    Purpose,
    Shares,
    TargetsAssignment,
    purpose_of,
)
from actuator.model.words import listing

_URGENCY: dict[Purpose, int] = {"failover": 2, "place": 1, "rebalance": 0}


def choose_targets(problem: Problem) -> tuple[TargetsAssignment, ...]:
    """Return new targets for the groups that need them, or would be better off with them."""
    parts = Parts(problem)
    queue: list[tuple[Purpose, ProblemGroup | MultiTargetGroup]] = [
        *((purpose_of(group, parts.clusters), group) for group in problem.groups),
        *((parts.purpose(group), group) for group in problem.multi_target_groups),
    ]
    # The sort is stable, so a group that needs all its room on one cluster goes before an equal one that does not.
    queue.sort(key=lambda item: (item[0] == "rebalance", -item[1].priority, -_URGENCY[item[0]]))
    while queue and isinstance(queue[-1][1], ProblemGroup):
        queue.pop()
    assignments, moves = [], 0
    for purpose, group in queue:
        if group.locked or purpose not in problem.purposes:
            continue
        if isinstance(group, ProblemGroup):
            if purpose != "rebalance":
                _leave_room_for(group, parts)
            continue
        is_over_limit = problem.is_limited(purpose) and moves >= problem.move_limit
        if is_over_limit or (purpose == "rebalance" and group.cooling):
            continue
        choice = _Choice(group, parts, purpose)
        if targets := choice.new_targets():
            assignments.append(choice.assignment(targets))
            parts.resize(group, targets)
            moves += problem.is_limited(purpose)
    return tuple(assignments)


def _leave_room_for(group: ProblemGroup, parts: Parts) -> None:
    pods = tuple(each.model_copy(update={"running_on": ()}) for each in group.pods)
    for cluster in chain(*group.candidates):
        there = group.model_copy(update={"current": cluster, "pods": pods})
        if parts.clusters[cluster].state == "open" and parts.fits(there):
            parts.put(there)
            return


class _Choice:
    """The targets of one group."""

    def __init__(self, group: MultiTargetGroup, parts: Parts, purpose: Purpose) -> None:
        self._group, self._parts, self._purpose = group, parts, purpose
        self._most: Callable[[str], int] = cache(lambda cluster: parts.most(group, cluster))
        self._free: Callable[[str], float] = cache(lambda cluster: parts.free_replicas(group, cluster))
        self._tier = {name: rank for rank, tier in enumerate(group.candidates) for name in tier}

    def _rank(self, cluster: str) -> int:
        return self._tier.get(cluster, len(self._group.candidates))

    def _is_unknown(self, cluster: str) -> bool:
        return self._parts.clusters[cluster].state == "unknown"

    def new_targets(self) -> Shares:
        """Return the targets that the group should get, or none if it stays as it is."""
        group = self._group
        targets = self._copies() if group.copies else self._shares()
        if any(targets.get(name, 0) < self._parts.least(group, name) for name in group.targets):
            return {}
        return targets if targets != group.targets or group.pending else {}

    def _shares(self) -> Shares:
        """Return the shares of a divided group, or none if it has no room."""
        group = self._group
        if self._purpose == "rebalance":
            # What runs where nothing may be added, or nothing is known, stays.
            fixed = {n: share for n, share in group.targets.items() if n not in self._tier or self._is_unknown(n)}
            ideal = self._filled(fixed)
            return ideal if sum(ideal.values()) == group.replicas and self._is_better(ideal) else group.targets
        is_divided = sum(group.targets.values()) <= group.replicas  # it may have had full copies so far
        kept = {name: min(share, self._most(name)) for name, share in group.targets.items() if is_divided}
        shares = self._filled(kept)
        # Replicas that have room nowhere stay where they are, unless that cluster may have none.
        missing = group.replicas - sum(shares.values())
        for name in kept:
            back = min(missing, max(0, group.targets[name] - shares.get(name, 0)))
            if back and (name in self._tier or name in group.excluded):
                shares[name], missing = shares.get(name, 0) + back, missing - back
        return {} if missing else shares

    def _filled(self, start: Shares) -> Shares:
        """Hand out the rest of the replicas: tier by tier, and inside a tier by the policy's split, then by room."""
        group, shares = self._group, dict(start)
        left = group.replicas - sum(shares.values())
        for tier in group.candidates:
            names = [name for name in tier if self._parts.clusters[name].state == "open" or name in group.targets]
            left -= _hand_out(left, {name: group.split.get(name, 0) for name in names}, shares, self._most)
            left -= _hand_out(left, {name: self._free(name) for name in names if left}, shares, self._most)
        return {name: share for name, share in sorted(shares.items(), key=lambda item: self._rank(item[0])) if share}

    def _is_better(self, ideal: Shares) -> bool:
        group = self._group
        if ideal == group.split or self._distance(ideal) < self._distance(group.targets):
            return True
        # Room changes all the time, so only a large difference is worth restarting pods for.
        return any(share > 2 * group.targets.get(name, 0) and share > 1 for name, share in ideal.items())

    def _distance(self, shares: Shares) -> int:
        return sum(self._rank(name) * share for name, share in shares.items())

    def _copies(self) -> Shares:
        """Return the clusters of a group with full copies."""
        group = self._group
        troubled = self._parts.troubled(group)
        sound = sorted(group.targets.keys() - troubled, key=lambda n: (not self._is_unknown(n), self._rank(n), n))
        others = [name for name in self._tier if name not in group.targets and not self._is_unknown(name)]
        others.sort(key=lambda name: (self._rank(name), -self._free(name), name))
        order = [*sound, *others]
        if self._purpose == "rebalance":
            order.sort(key=lambda name: -1 if self._is_unknown(name) else self._rank(name))
        chosen = self._one_in_each_domain(name for name in order if name in sound or self._most(name))
        # A copy that nothing replaces stays, unless its cluster may have none.
        spare = [name for name in (*sound, *troubled) if name not in chosen]
        spare = [name for name in spare if name in self._tier or name in group.excluded]
        spare = [name for name in spare if not any(self._are_together(name, new) for new in chosen.keys() - sound)]
        least = min(len(group.targets), group.copies)
        chosen |= dict.fromkeys(spare[: max(0, least - len(chosen))], 1)
        return {} if len(chosen) < least else chosen

    def _are_together(self, one: str, other: str) -> bool:
        return self._group.domains.get(one, one) == self._group.domains.get(other, other)

    def _one_in_each_domain(self, clusters: Iterable[str]) -> Shares:
        chosen: Shares = {}
        for name in clusters:
            if not any(self._are_together(name, other) for other in chosen):
                chosen[name] = 1
            if len(chosen) == self._group.copies:
                break
        return chosen

    def assignment(self, targets: Shares) -> TargetsAssignment:
        """Return new targets with their reason."""
        group, troubled = self._group, [*self._group.removed, *self._parts.troubled(self._group)]
        gainers = [name for name, share in targets.items() if share > group.targets.get(name, 0)]
        if troubled:
            cause = f"{listing(troubled)} cannot keep what runs there"
            reason = "; ".join(self._trouble(name) for name in troubled)
        elif self._purpose == "place":
            cause, reason = "", f"its policy asks for {show_size(group)}"
            full = [name for name in targets if not group.copies and targets[name] == self._most(name) < group.replicas]
            reason += "".join(f"; {name} has room for {targets[name]}" for name in full[:2])
        else:
            cause = f"{listing(gainers)} has room again"
            reason = f"{cause}, so its policy's own split applies" if targets == group.split else cause
        return TargetsAssignment(group=group.name, targets=targets, reason=reason, cause=cause)

    def _trouble(self, cluster: str) -> str:
        group = self._group
        if cluster in group.limits or cluster in group.removed:
            return f"{cluster} {group.excluded.get(cluster, 'is no longer a candidate')}"
        if self._parts.clusters[cluster].state == "leaving":
            return f"{cluster} is lost, or past its evictAfter"
        if group.copies:
            return f"{cluster} has no room for its copy"
        return f"{cluster} has room for {self._most(cluster)} of its {group.targets[cluster]} replicas"


def _hand_out(count: int, weights: Mapping[str, float], shares: Shares, most: Callable[[str], int]) -> int:
    """Add up to `count` replicas to the shares, by Webster's method and within each limit. Return how many."""
    queue = [(-weight / (2 * shares.get(name, 0) + 1), name) for name, weight in weights.items() if weight]
    heapq.heapify(queue)
    given = 0
    while queue and given < count:
        _, name = heapq.heappop(queue)
        if shares.get(name, 0) < most(name):
            shares[name], given = shares.get(name, 0) + 1, given + 1
            heapq.heappush(queue, (-weights[name] / (2 * shares[name] + 1), name))
    return given

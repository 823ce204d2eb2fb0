"""Places as many as possible of the groups of one rank: those with the same priority and purpose.

Groups with few places left go first, and keep their room whatever that costs in numbers. For the others, three greedy
passes are tried in turn, until one places every group that has room anywhere:

1. Largest first, each on its best cluster. Groups with only one candidate go before all others.
2. Smallest first and evenly, which places more groups where not all of them fit.
3. Exactly as fill-and-spill does, so that this brain places no fewer than that one.

If none succeeds, the best of them is kept, and a preemption search looks for room for the groups that it left out.
"""

import itertools
from collections.abc import Callable, Iterator

from actuator.brains.cluster_info import ClusterInfo, GroupInfo
from actuator.brains.resource_fit.choose import Chooser
from actuator.brains.resource_fit.preemption import PreemptionSearch
from actuator.brains.resource_fit.spreading import Forecast
from actuator.brains.state import Checkpoint, SchedulingState, assume_first_fit, checkpoint_of, forget_all, restore
from actuator.model.words import listing

_MAX_STEPS = 1_500_000  # for all ranks together
_MIN_STEPS = 5_000
_STEPS_PER_PAIR = 100  # of groups in a rank: a few groups can be arranged in only a few ways
_FEW_CLUSTERS = 6


class Placer:
    """Places one rank after another. A later rank may rearrange the earlier ones, but leaves none of them out."""

    def __init__(self, state: SchedulingState, chooser: Chooser) -> None:
        self._state = state
        self._chooser = chooser
        self._search = PreemptionSearch(state, _MAX_STEPS)
        self._cooling = [group for group in state.groups if group.spec.cooling and group.current]

    def place(self, groups: list[GroupInfo]) -> list[GroupInfo]:
        """Assume each group on a cluster if room can be found. Return those that had no room even to begin with."""
        placeable, without_room, first = [], [], []
        for _, run in itertools.groupby(_largest_first(groups), GroupInfo.likeness):
            alike = list(run)
            with_room = (cluster for cluster in self._open_to(alike[0]) if cluster.fits(alike[0]))
            if (cluster := next(with_room, None)) is None:
                without_room += alike
                continue
            placeable += alike
            if self._has_few_places(alike[0], cluster, with_room):
                first += alike
        self._chooser.place(first)
        settled = {group for group in self._state.groups if group.assumed}
        rest = set(placeable) - settled
        self._place_most([group for group in groups if group in rest], settled)
        self._hold_back_risky(placeable)
        return without_room

    def _open_to(self, group: GroupInfo) -> list[ClusterInfo]:
        held = self._state.held
        return [cluster for cluster in group.candidates if cluster not in held] if held else list(group.candidates)

    def _has_few_places(self, group: GroupInfo, cluster: ClusterInfo, others: Iterator[ClusterInfo]) -> bool:
        """Return whether the group needs a large node of which few are free, or has room that a move may have made."""
        if self._chooser.forecast.needs_large_scarce_node(group):
            # Where work comes and goes, a free large node is soon broken up, so the group could wait for ever.
            is_in_use = any(candidate.current_groups for candidate in group.candidates)
            return is_in_use and len(list(itertools.islice(others, _FEW_CLUSTERS))) < _FEW_CLUSTERS
        # A brain remembers nothing, but a step that made room leaves its mark: a group in its cooldown elsewhere.
        may_have_left = (
            moved for moved in self._cooling if moved.current is not cluster and cluster in moved.candidates
        )
        return (
            bool(self._cooling)
            and next(others, None) is None
            and any(moved.size < group.size for moved in may_have_left)
        )

    def _place_most(self, groups: list[GroupInfo], settled: set[GroupInfo]) -> None:
        passes: list[Callable[[], None]] = [
            lambda: self._chooser.place(_largest_first(groups)),
            lambda: self._chooser.place_evenly(sorted(groups, key=lambda group: group.size)),
            lambda: self._place_on_first(groups),
        ]
        results: list[Checkpoint] = []
        for run_pass in passes:
            run_pass()
            placed = checkpoint_of(group for group in groups if group.assumed)
            if len(placed) == len(groups):
                break
            results.append(placed)
            forget_all(placed)
        else:
            restore(max(results, key=len))
            left_out = [group for group in groups if not group.assumed]
            steps = _MIN_STEPS + _STEPS_PER_PAIR * len(groups) ** 2
            self._search.place_all(left_out, self._open_to_victim, steps, must_stay_placed=settled)
        self._chooser.catch_up()

    def _open_to_victim(self, group: GroupInfo) -> list[ClusterInfo]:
        return [cluster for cluster in self._open_to(group) if cluster is not group.current]

    def _place_on_first(self, groups: list[GroupInfo]) -> None:
        for group in groups:
            assume_first_fit(group, self._open_to(group) if self._state.held else group.candidates)

    def _hold_back_risky(self, groups: list[GroupInfo]) -> None:
        """Place again the groups that could take each other's scarce nodes. Those with no safe place wait one run."""
        forecast = self._chooser.forecast
        risky = {cluster for cluster in self._state.clusters.values() if _may_strand_a_pod(cluster, forecast)}
        again = [group for group in groups if group.assumed in risky]
        forget_all(again)
        self._chooser.place(sorted(again, key=lambda group: -group.size), safe_only=True)
        if waiting := [group.spec.name for group in again if not group.assumed and group.movable]:
            why = "the scheduler could give the node that a large pod needs to a smaller one"
            self._state.notes.append(f"left for the next run, since in one merge {why}: {listing(waiting)}")


def _largest_first(groups: list[GroupInfo]) -> list[GroupInfo]:
    return sorted(groups, key=lambda group: (len(group.candidates) > 1, -group.size))


def _may_strand_a_pod(cluster: ClusterInfo, forecast: Forecast) -> bool:
    """Return whether a pod that needs many devices could be left with no node, where no autoscaler would add one."""
    return (
        all(node.exists for node in cluster.resources.nodes)
        and any(map(forecast.needs_large_scarce_node, cluster.assumed_groups))
        and forecast.is_risky(cluster)
    )

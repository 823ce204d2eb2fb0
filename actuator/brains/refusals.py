"""The cluster has the last word: finds the groups whose pods it does not schedule or create."""

from collections.abc import Mapping
from datetime import timedelta

from actuator.brains.observation import Observation
from actuator.brains.targets.parts import Parts
from actuator.model.group import Group
from actuator.model.problem import Problem, part_name

Refusals = Mapping[str, Mapping[str, str]]  # the cluster's own words, by group name and then by cluster


def lasting_refusals(groups: Mapping[str, Group], observation: Observation, stuck_after: timedelta) -> Refusals:
    """Return the refusals that have gone on for long enough, on the clusters that the plan gives each group."""
    found: dict[str, dict[str, str]] = {}
    for name, group in groups.items():
        for cluster, running in observation.running_objects(group):
            refusal = running.refusal
            is_planned = cluster in group.clusters and cluster not in observation.lost
            if refusal and is_planned and observation.time - refusal.since >= stuck_after:
                found.setdefault(name, {}).setdefault(cluster, refusal.reason)
    return found


def unforeseen(refusals: Refusals, problem: Problem) -> Refusals:
    """Return the refusals of pods that fit, as far as a brain can tell.

    The others are plain overload, which a brain may clear by moving something else.
    """
    parts, found = Parts(problem), dict[str, dict[str, str]]()
    for name, by_cluster in refusals.items():
        for cluster, reason in by_cluster.items():
            if parts.resources(cluster).unschedulable.isdisjoint((name, part_name(name, cluster))):
                found.setdefault(name, {})[cluster] = reason
    return found


def old_copy_of(group: Group, observation: Observation) -> str | None:
    """Return a candidate that the group is moving away from, and where it still runs well."""
    found = observation.running_objects(group)
    unfit = {*group.clusters, *observation.lost, *(cluster for cluster, running in found if running.refusal)}
    with_pods = {cluster for cluster, running in found if running.pods}
    return next((name for name in group.all_candidates if name in with_pods - unfit), None)

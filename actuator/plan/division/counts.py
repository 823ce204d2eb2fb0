"""Warns of counts that were written for all of a workload's replicas, and are copied whole beside a share of them.

They are not divided, because that would change what runs: a Job's completions cannot even be changed without
running it again. Counts are judged as each cluster gets them, so an override that corrects one ends its warning.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from pydantic import ValidationError

from actuator.model.errors import Diagnostic, FieldPath
from actuator.model.group import Group
from actuator.model.objects import JOB, Manifest, dig
from actuator.model.selectors import Selector
from actuator.model.words import listing
from actuator.model.workloads import SCALED_OBJECT, read_autoscaler, replicas, replicas_field
from actuator.plan.division.pools import pod_labels

_STATEFUL_SET = ("apps", "StatefulSet")
DISRUPTION_BUDGET = ("policy", "PodDisruptionBudget")
_COMPLETIONS = ("spec", "completions")
_PARTITION = ("spec", "updateStrategy", "rollingUpdate", "partition")
_FIRST_ORDINAL = ("spec", "ordinals", "start")
_MAX_UNAVAILABLE = (
    ("spec", "strategy", "rollingUpdate", "maxUnavailable"),
    ("spec", "updateStrategy", "rollingUpdate", "maxUnavailable"),
)
_OVERRIDE = "set it for each cluster with a SchedulePolicy's overrides"


@dataclass
class _Copies:
    """A manifest, and what its clusters get of it."""

    manifest: Manifest
    group: Group

    @cached_property
    def copies(self) -> dict[str, list[Manifest]]:
        """Return the objects on each cluster: two where it is split between node pools."""
        return {
            cluster: [variant.manifest for variant in self.group.render(self.manifest, cluster)]
            for cluster in self.group.clusters
        }

    @cached_property
    def pods(self) -> dict[str, int]:
        """Return the replicas on each cluster that runs any."""
        counts = {cluster: sum(replicas(copy) or 0 for copy in copies) for cluster, copies in self.copies.items()}
        return {cluster: count for cluster, count in counts.items() if count}

    @cached_property
    def is_divided(self) -> bool:
        """Return whether its replicas are divided among several clusters."""
        by_cluster = self.group.variants.get(self.manifest, {})
        return len(by_cluster) > 1 and any(
            cluster in variant.shares for cluster, variants in by_cluster.items() for variant in variants
        )

    @property
    def is_split(self) -> bool:
        """Return whether it is split between node pools on any cluster."""
        return any(len(copies) > 1 for copies in self.copies.values())

    def whole(self, cluster: str) -> int:
        """Return the replicas of which a cluster's are a share."""
        return sum(self.pods.values()) if self.is_divided else self.pods.get(cluster, 0)

    def keeping(self, path: FieldPath, clusters: Iterable[str]) -> list[str]:
        """Return those of the clusters that get a field as it is written."""
        written = dig(self.manifest.body, *path)
        return [
            name for name in clusters if any(dig(copy.body, *path) == written for copy in self.copies.get(name, ()))
        ]

    def warning(self, path: FieldPath, problem: str, remedy: str) -> Diagnostic:
        """Return a warning about one of its fields."""
        return self.manifest.where.diagnostic(path, f"{self.manifest.id}: {problem}", remedy)


def count_warnings(groups: Iterable[Group]) -> Iterator[Diagnostic]:
    """Yield a warning for each count whose meaning a division, or a split between node pools, changes."""
    groups = list(groups)
    affected = {member.id.namespace for group in groups for member in group.variants if replicas_field(member)}
    by_namespace = defaultdict(list)
    for group in groups:
        for member in group.members:
            if member.id.namespace in affected:
                by_namespace[member.id.namespace].append(_Copies(member, group))
    for neighbours in by_namespace.values():
        yield from _in_namespace(neighbours)


def _in_namespace(neighbours: list[_Copies]) -> Iterator[Diagnostic]:
    workloads = [item for item in neighbours if replicas_field(item.manifest)]
    for workload in workloads:
        if workload.manifest in workload.group.variants:
            yield from _completions(workload)
            yield from _ordinals(workload)
            yield from _rolling_update(workload)
    for item in neighbours:
        if item.manifest.id.group_kind == DISRUPTION_BUDGET:
            yield from _disruption_budget(item, workloads)
        elif item.manifest.id.group_kind == SCALED_OBJECT:
            yield from _scaled_object(item, workloads)


def _count(manifest: Manifest, path: FieldPath) -> int:
    """Return a whole number, or zero for an absent field or a percentage, which scales by itself."""
    value = dig(manifest.body, *path)
    return value if type(value) is int else 0


def _completions(job: _Copies) -> Iterator[Diagnostic]:
    if job.manifest.id.group_kind != JOB or not job.is_divided or len(job.pods) < 2:
        return
    completions = _count(job.manifest, _COMPLETIONS)
    copied_to = job.keeping(_COMPLETIONS, job.pods)
    if dig(job.manifest.body, "spec", "completionMode") == "Indexed":
        problem = f"its parallelism is divided, but {listing(list(job.pods))} each run the indexes from 0"
        yield job.warning(_COMPLETIONS, problem, "place it on one cluster, or write a Job for each")
    elif completions and len(copied_to) > 1:
        problem = f"its parallelism is divided, but {listing(copied_to)} each run all {completions} completions"
        remedy = f"place it on one cluster or, before it first runs, {_OVERRIDE}"
        yield job.warning(_COMPLETIONS, problem, remedy)


def _ordinals(workload: _Copies) -> Iterator[Diagnostic]:
    if workload.manifest.id.group_kind != _STATEFUL_SET or not workload.is_divided:
        return
    partition, start = _count(workload.manifest, _PARTITION), _count(workload.manifest, _FIRST_ORDINAL)
    copied_to = workload.keeping(_PARTITION, workload.pods)
    # A partition at or above the total holds back every pod, divided or not.
    if 0 < partition < sum(workload.pods.values()) and len(copied_to) > 1:
        problem = f"its replicas are divided, but {listing(copied_to)} each hold back up to {partition} from updates"
        yield workload.warning(_PARTITION, problem, f"{_OVERRIDE}, or use waves")
    copied_to = workload.keeping(_FIRST_ORDINAL, workload.pods)
    if start and len(copied_to) > 1:
        problem = f"its replicas are divided, but {listing(copied_to)} each number theirs from {start}"
        yield workload.warning(_FIRST_ORDINAL, problem, _OVERRIDE)


def _rolling_update(workload: _Copies) -> Iterator[Diagnostic]:
    for path in _MAX_UNAVAILABLE:
        for cluster, pods in workload.pods.items():
            copies = workload.copies[cluster]
            # The objects of both node pools are updated at the same time.
            stopped = sum(min(_count(copy, path), replicas(copy) or 0) for copy in copies)
            if stopped == pods and _count(copies[0], path) < workload.whole(cluster):
                problem = f"it is not shared out with the replicas, so an update may stop every pod on {cluster}"
                yield workload.warning(path, problem, "write a percentage, or a lower number")
                break


def _disruption_budget(budget: _Copies, workloads: list[_Copies]) -> Iterator[Diagnostic]:
    selected = _selected_by(budget.manifest, workloads)
    blocked, unprotected = [], []
    for cluster, copies in budget.copies.items():
        here = [workload for workload in selected if cluster in workload.pods]
        pods = sum(workload.pods[cluster] for workload in here)
        whole = sum(workload.whole(cluster) for workload in here)
        if not copies or pods == whole:
            continue
        if _count(copies[0], ("spec", "minAvailable")) >= pods:
            blocked.append(cluster)
        # One is the least that lets a node be drained.
        if max(pods, 2) <= _count(copies[0], ("spec", "maxUnavailable")) < whole:
            unprotected.append(cluster)
    if blocked:
        problem = f"it is not divided with the replicas, so no pod can be evicted on {listing(blocked)}"
        yield budget.warning(("spec", "minAvailable"), problem, f"use maxUnavailable: 1, or {_OVERRIDE}")
    if unprotected:
        problem = f"it is not divided with the replicas, so every pod can be evicted at once on {listing(unprotected)}"
        yield budget.warning(("spec", "maxUnavailable"), problem, f"write a percentage, or {_OVERRIDE}")


def _selected_by(budget: Manifest, workloads: list[_Copies]) -> list[_Copies]:
    try:
        selector = Selector.model_validate(dig(budget.body, "spec", "selector"))
    except ValidationError:  # an absent selector selects nothing, and the API server refuses a faulty one
        return []
    return [item for item in workloads if selector.matches(pod_labels(item.manifest.id.kind, item.manifest.body))]


def _scaled_object(scaler: _Copies, workloads: list[_Copies]) -> Iterator[Diagnostic]:
    target = read_autoscaler(scaler.manifest.id, scaler.manifest.body).target
    for workload in (item for item in workloads if item.manifest.id == target):
        # Clusters with a share of zero count too, since KEDA wakes a workload from there.
        clusters = [name for name in workload.copies if name in scaler.copies]
        if clusters and workload.is_split:
            problem = f"{target} is split between node pools under two other names, so nothing is scaled"
            remedy = "use a HorizontalPodAutoscaler, or leave the workload out of the PlacementPolicy"
            yield scaler.warning(("spec", "scaleTargetRef", "name"), problem, remedy)
        elif workload.is_divided:
            # A divided HorizontalPodAutoscaler also keeps one replica on each cluster.
            for field, harmless in (("minReplicaCount", 1), ("maxReplicaCount", 0)):
                path = ("spec", field)
                count, copied_to = _count(scaler.manifest, path), scaler.keeping(path, clusters)
                if count > harmless and len(copied_to) > 1:
                    problem = f"{target} is divided, but {listing(copied_to)} each get all {count}"
                    yield scaler.warning(path, problem, _OVERRIDE)

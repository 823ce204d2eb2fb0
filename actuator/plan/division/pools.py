"""Splits between node pools: one workload becomes two, with opposite node affinity."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from actuator.model import catalog, well_known
from actuator.model.errors import Diagnostic, FieldPath, InvalidRepo
from actuator.model.group import PoolShare, Variant
from actuator.model.kinds.placement import Placement, PlacementCause, PoolRule
from actuator.model.objects import AUTOSCALER, Body, Manifest, ObjectId, dig_map, dig_maps, put, without
from actuator.model.pod_constraints import PREFERRED, REQUIRED
from actuator.model.tenants import PLATFORM, Tenancy
from actuator.model.words import is_slip
from actuator.model.workloads import scale_target
from actuator.plan.division.sizes import Scale, resized

_MATCHING, _OTHER = "matching", "other"
SPLITTABLE = (("apps", "Deployment"), ("apps", "ReplicaSet"))
_OPPOSITE = {"In": "NotIn", "NotIn": "In", "Exists": "DoesNotExist", "DoesNotExist": "Exists"}
_REQUIRED_TERMS = ("affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms")
_PREFERRED_TERMS = ("affinity", "nodeAffinity", PREFERRED)


class PoolPolicy(NamedTuple):
    """A Placement that splits workloads, with its rule."""

    placement: Placement
    rule: PoolRule


class PoolPolicies:
    """The placements that split workloads, indexed by namespace."""

    def __init__(self, placements: Iterable[Placement]) -> None:
        self.all = sorted((PoolPolicy(item, item.pools) for item in placements if item.pools), key=_precedence)
        self._by_namespace = defaultdict(list)
        for policy in self.all:
            self._by_namespace[policy.rule.namespace].append(policy)

    def matching(self, workload: Manifest) -> list[PoolPolicy]:
        """Return the policies that match a workload's pods, strongest first."""
        policies = self._by_namespace.get(workload.id.namespace)
        if not policies or workload.id.group_kind not in catalog.WORKLOADS:
            return []
        labels = pod_labels(workload.id.kind, workload.body)
        policies = [policy for policy in policies if policy.placement.tenant in (PLATFORM, workload.tenant)]
        return [policy for policy in policies if policy.rule.pod_selector.matches(labels)]

    def unmatched(self, placed: Collection[Manifest], tenancy: Tenancy) -> Iterator[Diagnostic]:
        """Yield a warning for each policy that matches none of the placed objects.

        It is a refusal where the policy may be meant for a workload, which would then run on any node.
        """
        used = {policy.placement for manifest in placed for policy in self.matching(manifest)}
        for placement, rule in (policy for policy in self.all if policy.placement not in used):
            may_be_meant = any(
                (item.id.group_kind in catalog.WORKLOADS and item.id.namespace == rule.namespace)
                or is_slip(rule.namespace, item.id.namespace)
                for item in placed
                if item.tenant == placement.tenant  # so that no tenant's commit can refuse the platform's policy
            )
            is_refused = may_be_meant and tenancy.of_namespace(rule.namespace) == placement.tenant
            report = placement.where.refusal if is_refused else placement.where.diagnostic
            problem = f"it matches no pod template in namespace {rule.namespace}"
            yield report(rule.pod_selector_path, problem, "correct its labels or namespace, or remove the policy")


def _precedence(policy: PoolPolicy) -> tuple[int, bool, str]:
    return -policy.rule.weight, not policy.rule.is_strict, policy.placement.name


def pod_labels(kind: str, body: Body) -> Body:
    """Return the labels that a built-in workload gives its pods."""
    return dig_map(body, *_template_path(kind), "metadata", "labels")


def split(variant: Variant, workload: Manifest, size: Scale | None, policy: PoolPolicy) -> tuple[Variant, ...]:
    """Return a workload, or the autoscaler of one, as the objects that its node pools get. Raises InvalidRepo."""
    manifest, target = variant.manifest, policy.rule
    if size is None or workload.id.group_kind not in SPLITTABLE:
        return (variant,) if manifest.id.group_kind == AUTOSCALER else (_whole(variant, size, policy),)
    sizes = {_MATCHING: size.map(target.on_matching_nodes), _OTHER: size.map(lambda n: n - target.on_matching_nodes(n))}
    pools = {pool: PoolShare(_id_in_pool(manifest.id, pool), part.count(manifest)) for pool, part in sizes.items()}
    variants = []
    for pool, part in sizes.items():
        if sized := resized(manifest, part):
            cause = PlacementCause(
                f"{policy.placement} puts {part.count(sized)} on {pool} nodes", policy.placement.where
            )
            variants.append(Variant(_pool_object(sized, pool, policy), variant.shares, (*variant.causes, cause), pools))
    return tuple(variants)


def _whole(variant: Variant, size: Scale | None, policy: PoolPolicy) -> Variant:
    """Put a workload that cannot be split in one pool. Raises InvalidRepo if the policy asks for both."""
    manifest = variant.manifest
    # A DaemonSet's pods cannot be counted here, so only 0% and 100% are sure to be none or all.
    total = 100 if manifest.id.kind == "DaemonSet" else 1
    if size:
        total = max(size.replicas, size.max_replicas, 1)
    on = policy.rule.on_matching_nodes(total)
    if 0 < on < total and manifest.hook:  # it runs briefly, wherever it fits
        return variant
    if 0 < on < total:
        problem = f"{manifest.id} cannot be split between node pools"
        remedy = "use 0% or 100%, or narrow podSelector to Deployments and ReplicaSets"
        raise InvalidRepo(policy.placement.where.diagnostic(policy.rule.size_path, problem, remedy))
    pool = _MATCHING if on else _OTHER
    body = _with_affinity(manifest.body, _template_path(manifest.id.kind), pool, policy)
    cause = PlacementCause(f"{policy.placement} puts it on {pool} nodes", policy.placement.where)
    return Variant(replace(manifest, body=body), variant.shares, (*variant.causes, cause))


def _id_in_pool(whole: ObjectId, pool: str) -> ObjectId:
    return whole._replace(name=f"{whole.name}-{pool}")


def _pool_object(manifest: Manifest, pool: str, policy: PoolPolicy) -> Manifest:
    """Return one pool's part of a workload or autoscaler, with a name and labels of its own."""
    new_id = _id_in_pool(manifest.id, pool)
    body = put(put(manifest.body, ("metadata", "name"), new_id.name), ("metadata", "labels", well_known.POOL), pool)
    if manifest.id.group_kind == AUTOSCALER:
        body = put(body, ("spec", "scaleTargetRef", "name"), _id_in_pool(scale_target(body), pool).name)
    else:
        body = put(body, ("spec", "selector", "matchLabels", well_known.POOL), pool)
        body = put(body, ("spec", "template", "metadata", "labels", well_known.POOL), pool)
        body = _with_affinity(body, _template_path(manifest.id.kind), pool, policy)
    return replace(manifest, id=new_id, body=body)


def _template_path(kind: str) -> FieldPath:
    paths: dict[str, FieldPath] = {"Pod": (), "CronJob": ("spec", "jobTemplate", "spec", "template")}
    return paths.get(kind, ("spec", "template"))


def _with_affinity(body: Body, template: FieldPath, pool: str, policy: PoolPolicy) -> Body:
    """Return the body with node affinity for one pool, combined with any that it has."""
    pod = dig_map(body, *template, "spec")
    if pod.get("schedulerName") == policy.rule.scheduler:
        pod = without(pod, "schedulerName")
    wanted = [r.model_dump(mode="json", exclude_defaults=True) for r in policy.rule.node_selector.requirements]
    # Terms are ORed and their expressions ANDed, so "not (a and b)" takes one term for each.
    terms = [wanted]
    if pool == _OTHER:
        terms = [[{**requirement, "operator": _OPPOSITE[requirement["operator"]]}] for requirement in wanted]
    strict = policy.rule.is_strict
    path = _REQUIRED_TERMS if strict else _PREFERRED_TERMS
    existing = dig_maps(pod, *path)
    if strict:
        combined = [
            {**old, "matchExpressions": [*dig_maps(old, "matchExpressions"), *term]}
            for old in existing or [{}]
            for term in terms
        ]
    else:
        combined = [*existing, *({"weight": 100, "preference": {"matchExpressions": term}} for term in terms)]
    result: Body = put(body, (*template, "spec"), put(pod, path, combined))
    return result

"""Turns a deletion into a wait while something on the same cluster may still need the object."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from actuator.model import catalog
from actuator.model.inventory import Entry
from actuator.model.objects import CRD, NAMESPACE, RBAC_GROUP, Body, ObjectId, defined_kind, dig, walk
from actuator.model.report import Report
from actuator.model.step import Action, Reason, Step
from actuator.model.tenants import PLATFORM
from actuator.model.workloads import REFERENCED_KINDS, belongs_to, references
from actuator.steps.inputs import Inputs

# These only forbid things, and removing one may be what lets a new pod start.
_LIMITS = (("", "LimitRange"), ("", "ResourceQuota"))
# Custom resources that install other programs, operators among them.
_INSTALLERS = (
    ("argoproj.io", "Application"),
    ("helm.cattle.io", "HelmChart"),
    ("helm.toolkit.fluxcd.io", "HelmRelease"),
    ("kustomize.toolkit.fluxcd.io", "Kustomization"),
    ("operators.coreos.com", "Subscription"),
)

_Rule = Callable[[Entry], str | None]  # says why an obsolete object must stay


def keep_what_is_used(prunes: list[Step], applies: list[Step], inputs: Inputs) -> list[Step]:
    """Return the prune steps, with a wait or a hold for each deletion that would come too early."""
    prunes, in_the_way = _behind_rejected_applies(prunes, applies, inputs)
    # Each rule sees what those before it keep.
    for rule in (_used_by_workloads, _used_by_rollouts, _needed_by_finalizers, _used_by_operators, _holding_objects):
        why = rule(prunes, applies, inputs)
        prunes = [step if step.id in in_the_way else _kept_if(step, why) for step in prunes]
    return _unless_pods_use_them(prunes, applies, inputs)


def _kept_if(step: Step, rule: _Rule) -> Step:
    if step.action is Action.DELETE and step.entry and (why := rule(step.entry)):
        return Step(Action.WAIT, step.id, Reason.IN_USE, step.entry, why)
    return step


def _behind_rejected_applies(
    prunes: list[Step], applies: list[Step], inputs: Inputs
) -> tuple[list[Step], set[ObjectId]]:
    """Hold removals that a rejected object may have been meant to replace.

    The old object may be the very cause, as when it has the node port that the new one asks for. Those that a person
    has released for that reason are returned too, since waiting for a workload would never end.
    """
    rejected = [step.entry for step in applies if step.entry and step.entry.error]
    by_namespace = {entry.id.namespace: entry.id for entry in rejected}
    by_kind = {(inputs.tenant_of(entry), entry.id.group_kind): entry.id for entry in rejected if not entry.uid}
    result, in_the_way = [], set()
    for step in prunes:
        # One tenant's rejection holds nothing of another's.
        kind = inputs.tenant_of(step.entry) if step.entry else PLATFORM, step.id.group_kind
        other = by_kind.get(kind) or by_namespace.get(step.id.namespace)
        if other and (entry := step.entry) and (step.action, step.reason) == (Action.DELETE, Reason.REMOVED):
            since = entry.desired_at_commit
            if not inputs.is_approved(entry.uid, since):
                remedy = "if it is in the way, release it with actuator approve or sync --allow-deletes"
                detail = f"it stays until {other} is applied; {remedy}"
                step = Step(Action.HOLD, step.id, Reason.REJECTED, entry, detail, approval_commit=since)
            elif kind in by_kind and _is_supporting(entry):
                in_the_way.add(step.id)
        result.append(step)
    return result, in_the_way


def _staying_workloads(prunes: list[Step]) -> Iterator[Entry]:
    for step in prunes:
        if step.entry and step.entry.workload and step.reason not in (Reason.PROTECTED, Reason.GONE):
            could_not_be_deleted = bool(step.entry.error)
            if step.action is not Action.DELETE or could_not_be_deleted:
                yield step.entry


def _is_supporting(entry: Entry) -> bool:
    return not entry.workload and entry.id.group_kind not in (NAMESPACE, CRD, *_LIMITS)


def _used_by_workloads(prunes: list[Step], applies: list[Step], inputs: Inputs) -> _Rule:
    """Keep supporting objects with an old copy that stays, and with a workload that is pending or not updated."""
    old_copies = list(_staying_workloads(prunes))
    stalled = [step.entry for step in applies if step.entry and step.entry.workload and _is_stalled(step, step.entry)]
    by_namespace = {entry.id.namespace: entry.id for entry in (*old_copies, *stalled)}
    by_commit = {entry.desired_at_commit: entry.id for entry in old_copies}

    def rule(entry: Entry) -> str | None:
        if not _is_supporting(entry):
            return None
        # Nothing tells which workload a ClusterRole or the like serves. But one that a later commit has taken out
        # of the plan altogether, such as a binding that is revoked, served none of these.
        if entry.id.namespace:
            user = by_namespace.get(entry.id.namespace)
        elif old_copies and inputs.plan.groups_of(entry.origin):
            user = old_copies[0].id
        else:
            user = by_commit.get(entry.desired_at_commit)
        return f"{user} is still here" if user else None

    return rule


def _is_stalled(step: Step, entry: Entry) -> bool:
    if step.reason in (Reason.SHARE, Reason.SIZE, Reason.STATEFUL):  # only its count waits
        return False
    return not entry.groups or step.action in (Action.WAIT, Action.HOLD)


def _used_by_rollouts(prunes: list[Step], applies: list[Step], inputs: Inputs) -> _Rule:
    """Keep what pods can use, while a workload that changed along with it may still have its old pods."""
    report = inputs.reports.get(inputs.cluster)
    unhealthy = {item.object for item in report.unhealthy} if isinstance(report, Report) else set()
    rollouts = []
    for step in applies:
        live = inputs.live.objects.get(step.id)
        if live and step.entry and step.entry.workload:
            was_updated = live["metadata"].get("generation", 1) > 1
            if step.action is Action.APPLY or (was_updated and step.id in unhealthy):
                rollouts.append(step.entry)
        elif step.entry and step.entry.workload and step.action is Action.APPLY:
            # An earlier apply that got no answer may land first. The answer to this one shows whether it has.
            old = inputs.inventory.entries.get(step.id)
            if old and not old.uid and not old.error:
                rollouts.append(step.entry)

    @cache
    def rollout_in(namespace: str, desired_at: str) -> ObjectId | None:
        near = (entry for entry in rollouts if namespace in ("", entry.id.namespace))
        return next((e.id for e in near if not inputs.history.contains(desired_at, e.changed_at_commit)), None)

    def rule(entry: Entry) -> str | None:
        kind = entry.id.group_kind
        usable = kind in REFERENCED_KINDS or kind == ("", "Service") or kind[0] == RBAC_GROUP or catalog.is_custom(kind)
        if usable and not entry.workload and (workload := rollout_in(entry.id.namespace, entry.desired_at_commit)):
            return f"the rollout of {workload} has not finished; mend that, or delete this by hand"
        return None

    return rule


def with_finalizers(prunes: list[Step], inputs: Inputs) -> list[Entry]:
    """Return the obsolete objects whose deletion needs a controller that is not part of Kubernetes."""
    return [
        step.entry
        for step in prunes
        if step.entry
        and step.reason not in (Reason.PROTECTED, Reason.GONE)
        and catalog.stage(step.id) == catalog.UNLISTED_STAGE
        and (
            step.reason is Reason.UNREADABLE
            or set(inputs.live.objects[step.id]["metadata"].get("finalizers", ())) - {"foregroundDeletion", "orphan"}
        )
    ]


def _needed_by_finalizers(prunes: list[Step], applies: list[Step], inputs: Inputs) -> _Rule:
    """Keep what may be an operator until the resources with finalizers are gone."""
    resources = with_finalizers(prunes, inputs)

    def rule(entry: Entry) -> str | None:
        is_installer = entry.id.group_kind in _INSTALLERS
        if not is_installer and entry.id.group_kind not in catalog.WORKLOADS:
            return None
        # Nothing says which program runs a finalizer. But it needs an account, and often leaves git with them.
        has_account = any(part.get("serviceAccountName") for part in walk(inputs.live.objects[entry.id].get("spec")))
        for resource in resources:
            if is_installer and resource.id.group_kind in _INSTALLERS:
                continue
            if resource.app in entry.depends_on:  # what comes after a resource is not its operator
                continue
            if is_installer or has_account or resource.desired_at_commit == entry.desired_at_commit:
                return f"it may be needed to finalize {resource.id}, and goes once that is gone"
        return None

    return rule


def _used_by_operators(prunes: list[Step], applies: list[Step], inputs: Inputs) -> _Rule:
    """Keep accounts, roles and configuration for a finalizer, and for the operator that runs it."""
    resources = with_finalizers(prunes, inputs)
    operators = [
        step.id
        for step in prunes
        if step.reason is Reason.IN_USE and step.entry and (step.entry.workload or step.id.group_kind in _INSTALLERS)
    ]
    namespaces = {"", *(key.namespace for key in operators), *(entry.id.namespace for entry in resources)}

    def rule(entry: Entry) -> str | None:
        is_needed = _is_supporting(entry) and catalog.stage(entry.id) < catalog.WORKLOAD_STAGE
        if resources and is_needed and (entry.id.namespace in namespaces or entry.id.api_group == RBAC_GROUP):
            return f"it may be needed to finalize {resources[0].id}, and goes once that is gone"
        return None

    return rule


def _holding_objects(prunes: list[Step], applies: list[Step], inputs: Inputs) -> _Rule:
    """Keep a Namespace or CRD while any of our objects is in it."""
    remaining = [step.id for step in (*applies, *prunes) if step.entry and step.reason is not Reason.GONE]

    def rule(entry: Entry) -> str | None:
        if entry.id.group_kind not in (NAMESPACE, CRD):
            return None
        live = inputs.live.objects[entry.id]
        return next((f"{key} is still here" for key in remaining if is_inside(key, entry.id, live)), None)

    return rule


def is_inside(key: ObjectId, holder: ObjectId, live: Body) -> bool:
    """Return whether deleting a Namespace or CRD would take an object along."""
    if holder.group_kind == NAMESPACE:
        return key.namespace == holder.name
    return key.group_kind == defined_kind(live)


def _unless_pods_use_them(prunes: list[Step], applies: list[Step], inputs: Inputs) -> list[Step]:
    """Keep a ConfigMap, Secret, claim or ServiceAccount that anyone's pod names, whatever git says of that pod."""
    live = inputs.live
    going = [live.objects[s.id] for s in prunes if s.action is Action.DELETE and s.entry and s.entry.workload]

    @cache
    def users_in(namespace: str) -> dict[ObjectId, str]:
        pods = _lasting_pods(live.pods[namespace], namespace, [*going, *live.deleted])
        return {key: pod["metadata"]["name"] for pod in pods for key in references(pod, namespace)}

    def checked(step: Step) -> Step:
        if step.action is not Action.DELETE or step.id.group_kind not in REFERENCED_KINDS:
            return step
        wait = Step(Action.WAIT, step.id, Reason.IN_USE, step.entry, "pods may still use it", awaits_pods=True)
        if step.id.namespace not in live.pods and live.pods_error:
            return Step(Action.WAIT, step.id, Reason.UNREADABLE, step.entry, live.pods_error)
        if step.id.namespace not in live.pods:
            return wait
        if pod := users_in(step.id.namespace).get(step.id):
            return replace(wait, detail=f"pod {pod} still uses it; it goes once that pod is replaced or deleted")
        return step

    return list(map(checked, prunes))


def _lasting_pods(pods: Sequence[Body], namespace: str, going: Sequence[Body]) -> Iterator[Body]:
    """Yield the pods that have not finished, and are not on their way out."""
    owners = [workload for workload in going if workload["metadata"].get("namespace") == namespace]
    for pod in pods:
        has_ended = pod["metadata"].get("deletionTimestamp") or dig(pod, "status", "phase") in ("Succeeded", "Failed")
        if not has_ended and not any(belongs_to(pod, workload) for workload in owners):
            yield pod

"""Asks the API server whether it would accept each apply. Nothing is stored.

A dry run cannot build on an earlier one. So a rejection counts only if it would still stand once the rest of the
commit is applied. Where that cannot be told, the object is reported as not checked.
"""

from dataclasses import dataclass, field, replace

from actuator.cluster.api import JSON, Api, Query, WritingAs
from actuator.cluster.concurrency import for_each
from actuator.cluster.discovery import Discovery, Resource
from actuator.cluster.errors import ApiError, KindNotServed
from actuator.cluster.write import Writer, clearing_defaults, missing_rights
from actuator.model import sops
from actuator.model.at_apply import PLACEHOLDER
from actuator.model.hooks import hook_of
from actuator.model.live import Live
from actuator.model.objects import CRD, RBAC_GROUP, Body, ObjectId, defined_kind, dig, dig_map, put
from actuator.model.step import Action, Step
from actuator.steps.ownership import taken_over
from actuator.steps.record import Write

_STAND_IN_NAMESPACE = "default"  # which every cluster has


@dataclass
class DryRun:
    """What the API server made of a cluster's applies."""

    rejected: list[Write] = field(default_factory=list)
    unchecked: dict[ObjectId, str] = field(default_factory=dict)  # with the reason


class _DryRunApi(Api):
    """Passes requests on to an API server, with dryRun=All on every one that could write."""

    def __init__(self, api: Api) -> None:
        self._real = api

    async def request(
        self,
        method: str,
        path: str,
        body: object = None,
        query: Query | None = None,
        content_type: str = JSON,
        accept: str = JSON,
        user: str = "",
    ) -> Body:
        if method != "GET":
            query = {**(query or {}), "dryRun": "All"}
        return await self._real.request(method, path, body, query, content_type, accept, user)


class _DryRunWriter(Writer):
    """A Writer that asks another way wherever an apply counts on a write before it."""

    def __init__(self, api: Api, discovery: Discovery, owner: str, new_namespaces: set[str]) -> None:
        super().__init__(_DryRunApi(api), discovery, owner)
        self._new_namespaces = new_namespaces

    async def _apply(self, resource: Resource, step: Step, body: Body | None = None) -> Body:
        if step.id.namespace not in self._new_namespaces or not resource.namespaced:
            return await super()._apply(resource, step, body)
        moved = put(step.body, ("metadata", "namespace"), _STAND_IN_NAMESPACE)
        stand_in = replace(step, id=step.id._replace(namespace=_STAND_IN_NAMESPACE), body=moved)
        error = await self._refusal_to_create(resource, stand_in)
        # That namespace's rights, quotas and policies say nothing about the new one.
        if error and (error.reason == "BadRequest" or any(cause.get("field") for cause in error.causes)):
            raise error
        return {}

    async def _take_over(self, resource: Resource, step: Step, live: Body, tries: int = 0) -> Body:
        return live

    async def _apply_blocked(self, resource: Resource, step: Step, live: Body, error: ApiError) -> Body:
        body = step.body or {}
        if hook_of(dig_map(body, "metadata", "annotations")):  # each run is a new object
            if invalid := await self._refusal_to_create(resource, step):
                raise invalid
            return live
        # A sync would first get rid of the fields that git does not set. Replacing the object does that too.
        if taken_over(live, self._owner, step.id, body) or clearing_defaults(body, error):
            try:
                return await self._replace(resource, step)
            except ApiError as further:
                if further.status != 422:
                    raise
        return await super()._apply_blocked(resource, step, live, error)

    async def _replace(self, resource: Resource, step: Step) -> Body:
        path = resource.path_of(step.id)
        version = dig(await self._api.get(path), "metadata", "resourceVersion")
        return await self._api.request("PUT", path, put(step.body, ("metadata", "resourceVersion"), version))

    async def _recreate(self, resource: Resource, step: Step, live: Body) -> Body:
        return live  # the server has already accepted it as a new object


async def try_applies(api: Api, discovery: Discovery, owner: str, steps: list[Step], live: Live) -> DryRun:
    """Send each apply as a dry run, including those that wait for their turn."""
    applies = [step for step in steps if step.body and step.action in (Action.APPLY, Action.WAIT)]
    new = {step.id for step in applies if step.id not in live.objects}
    namespaces = {key.name for key in new if key == ObjectId.of_namespace(key.name)}
    crds = {defined_kind(step.body or {}): step.id for step in applies if step.id.group_kind == CRD}
    result = DryRun()

    async def try_apply(step: Step) -> None:
        if sops.is_encrypted(step.body or {}):
            result.unchecked[step.id] = "it is encrypted, and a dry run decrypts nothing"
            return
        if step.has_secrets and PLACEHOLDER in repr(step.body):
            result.unchecked[step.id] = "some of its fields are known only at apply"
            return
        try:
            writer = _DryRunWriter(WritingAs(api, step.user) if step.user else api, discovery, owner, namespaces)
            await writer.apply(step, live.objects.get(step.id))
        except ApiError as error:
            needed = crds.get(step.id.group_kind) or _missing_reference(step, error, new)
            if needed := needed or missing_rights(step, error, applies):
                result.unchecked[step.id] = f"{needed} must be applied first"
            elif isinstance(error, KindNotServed) and step.action is Action.WAIT:
                result.unchecked[step.id] = "what it waits for may install its kind"
            else:
                result.rejected.append(Write(step, error=error))

    await for_each(applies, try_apply)
    return DryRun(sorted(result.rejected, key=lambda write: write.step.id), dict(sorted(result.unchecked.items())))


def _missing_reference(step: Step, error: ApiError, new: set[ObjectId]) -> ObjectId | None:
    """Return an object that this commit creates, and for lack of which admission may have refused the step."""
    if error.status not in (403, 404):
        return None
    namespace, spec, role = step.id.namespace, dig_map(step.body, "spec"), dig_map(step.body, "roleRef")
    role_namespace = namespace if role.get("kind") == "Role" else ""
    needed = [ObjectId(RBAC_GROUP, str(role.get("kind")), role_namespace, str(role.get("name")))]
    if step.id.group_kind == ("", "Pod"):
        needed = [
            ObjectId("", "ServiceAccount", namespace, str(spec.get("serviceAccountName"))),
            ObjectId("scheduling.k8s.io", "PriorityClass", "", str(spec.get("priorityClassName"))),
            ObjectId("node.k8s.io", "RuntimeClass", "", str(spec.get("runtimeClassName"))),
        ]
    return next((key for key in needed if key in new), None)

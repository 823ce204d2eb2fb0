"""Answers a chart's `lookup`, as Helm would, but only from where its release may write."""

from actuator.cluster.api import Api
from actuator.cluster.discovery import Discovery
from actuator.cluster.errors import ApiError, refusal
from actuator.model import well_known
from actuator.model.at_apply import Lookup
from actuator.model.objects import Body, ObjectId, api_group_of, dig, without
from actuator.model.tenants import Tenant

_OURS = (well_known.SYSTEM_NAMESPACE, well_known.HUB_NAMESPACE)  # with the reconciler's credentials, and all renders


class Lookups:
    """Reads for one release: anywhere for the platform's, and for a tenant's in its namespaces and with its rights."""

    def __init__(self, api: Api, discovery: Discovery, tenant: Tenant | None) -> None:
        self._api, self._discovery, self._tenant = api, discovery, tenant

    async def find(self, lookup: Lookup) -> Body:
        """Return an object or a list, or an empty map if there is none. Raises ApiError: a refusal is not "none"."""
        if not all(map(_is_path_segment, (*lookup.api_version.split("/", 1), lookup.namespace, lookup.name))):
            raise refusal("it is not a valid lookup")
        resource = await self._discovery.find(lookup.api_version, lookup.kind)
        if resource is None:
            return {}
        namespace = lookup.namespace if resource.namespaced else ""
        self._check_reach(
            lookup.name if lookup.kind == "Namespace" and lookup.api_version == "v1" else namespace, lookup
        )
        if lookup.name and resource.namespaced and not namespace:
            return {}
        key = ObjectId(api_group_of(lookup.api_version), lookup.kind, namespace, lookup.name)
        path = resource.path_of(key) if lookup.name else resource.collection(namespace) if namespace else resource.path
        try:
            found = await self._api.request("GET", path, user=self._tenant.user if self._tenant else "")
        except ApiError as error:
            if error.status != 404:
                raise
            return {}
        if lookup.name:
            return _for_chart(found)
        items = [item for item in found.get("items") or () if dig(item, "metadata", "namespace") not in _OURS]
        typed = {"apiVersion": lookup.api_version, "kind": lookup.kind}
        return {**found, "items": [_for_chart(typed | item) for item in items]}

    def _check_reach(self, namespace: str, lookup: Lookup) -> None:
        if self._tenant and not self._tenant.has_namespace(namespace):
            raise refusal("it is outside the tenant's namespaces")
        if namespace in _OURS and lookup.kind != "Namespace":
            raise refusal("that namespace is actuator's own")


def _is_path_segment(text: str) -> bool:
    return text not in (".", "..") and not set(text) & set("/%?#")


def _for_chart(body: Body) -> Body:
    return without(body, "metadata", "managedFields")

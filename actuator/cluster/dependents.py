"""Finds what Kubernetes would delete along with an object. It always asks the API server, and never a cache."""

from collections.abc import Container, Iterable, Mapping

from actuator.cluster.api import Api
from actuator.cluster.concurrency import FEW_AT_ONCE, for_each
from actuator.cluster.discovery import Discovery, Resource
from actuator.cluster.errors import ApiError
from actuator.model import catalog
from actuator.model.losses import Dependent, Dependents
from actuator.model.objects import CLAIM, CRD, NAMESPACE, Body, GroupKind, ObjectId, api_group_of, dig, dig_maps
from actuator.steps.ownership import is_terminating, marked_owner, prune_annotation

_FEW_NAMESPACES = 3  # beyond which one list of all claims is cheaper
# Kubernetes puts these into a namespace by itself, with no owner reference.
_BOOKKEEPING_KINDS = {*catalog.NEVER_SENT, ("", "Endpoints"), ("coordination.k8s.io", "Lease")}
_IN_EVERY_NAMESPACE = (("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt"))

_Objects = dict[ObjectId, Body]


class DependentsReader:
    """Reads for one moment, and asks for no owner twice. A kind that the account may not read counts as empty."""

    def __init__(self, api: Api, discovery: Discovery) -> None:
        self._api, self._discovery = api, discovery
        self._owners: dict[str, Body | None] = {}  # by UID

    async def read(self, going: Mapping[ObjectId, Body], ours: Container[ObjectId] = ()) -> dict[ObjectId, Dependents]:
        """Return the dependents of live objects. What a Namespace or CRD holds of `ours` is left out."""
        holders = {key: body for key, body in going.items() if key.group_kind in (NAMESPACE, CRD)}
        owners = {key: body for key, body in going.items() if key not in holders}
        try:
            found = {key: _dependents(claims) for key, claims in (await self._owned_claims(owners)).items()}
        except ApiError as error:
            found = dict.fromkeys(owners, Dependents(error=f"it may own claims, which cannot be read: {error}"))
        for key, body in holders.items():
            try:
                held = await (self._in_namespace(key.name) if key.group_kind == NAMESPACE else self._of_crd(body))
                found[key] = _dependents({item: held[item] for item in held if item not in ours})
            except ApiError as error:
                found[key] = Dependents(error=f"what it holds cannot be read: {error}")
        return found

    async def _owned_claims(self, owners: _Objects) -> dict[ObjectId, _Objects]:
        """Return the claims of each owner, also those that it owns through others, as through its StatefulSet."""
        has_custom = [key for key in owners if catalog.is_custom(key.group_kind)]
        namespaces = {key.namespace for key in owners if key.namespace or key in has_custom}
        resource = (await self._discovery.kinds("v1")).get(CLAIM[1]) if namespaces else None
        if resource is None:
            return {}
        everywhere = "" in namespaces or len(namespaces) > _FEW_NAMESPACES
        claims: _Objects = {}
        for path in [resource.path] if everywhere else map(resource.collection, sorted(namespaces)):
            claims |= await self._list(CLAIM, path)
        by_uid, found = {body["metadata"]["uid"]: key for key, body in owners.items()}, dict[ObjectId, _Objects]()
        with_custom = {key.namespace for key in has_custom}
        for key, claim in claims.items():
            if not prune_annotation(claim):
                follows = "" in with_custom or key.namespace in with_custom
                for uid in by_uid.keys() & await self._owner_uids(claim, key.namespace, follows):
                    found.setdefault(by_uid[uid], {})[key] = claim
        return found

    async def _owner_uids(self, body: Body, namespace: str, follows: bool) -> set[str]:
        """Return the UIDs of an object's owners, and if it `follows` them of theirs too."""
        found: set[str] = set()
        references = dig_maps(body, "metadata", "ownerReferences")
        while references:
            reference = references.pop()
            if reference["kind"] != "Pod" and reference["uid"] not in found:  # a pod's claim is scratch space
                found.add(reference["uid"])
                owner = await self._owner(reference, namespace) if follows else None
                references += dig_maps(owner, "metadata", "ownerReferences")
        return found

    async def _owner(self, reference: Body, namespace: str) -> Body | None:
        if reference["uid"] not in self._owners:
            api_version, kind = reference["apiVersion"], reference["kind"]
            key = ObjectId(api_group_of(api_version), kind, namespace, reference["name"])
            resource = await self._discovery.find_any_version(api_version, kind)
            try:
                self._owners[reference["uid"]] = await self._api.get(resource.path_of(key)) if resource else None
            except ApiError as error:
                if error.status != 403:
                    raise
                self._owners[reference["uid"]] = None
        return self._owners[reference["uid"]]

    async def _in_namespace(self, name: str) -> _Objects:
        """Return what somebody has put into a namespace. An object with an owner is told by that owner."""
        kinds: dict[GroupKind, Resource] = {}
        for api_version in await self._discovery.api_versions():
            if "metrics.k8s.io/" in api_version:  # these hold no objects, and are often down
                continue
            for kind, resource in (await self._discovery.kinds(api_version)).items():
                if resource.namespaced and resource.is_writable:
                    kinds.setdefault((api_group_of(api_version), kind), resource)
        found: _Objects = {}

        async def search(kind: GroupKind) -> None:
            found.update(await self._list(kind, kinds[kind].collection(name)))

        await for_each(sorted(kinds.keys() - _BOOKKEEPING_KINDS), search, FEW_AT_ONCE)
        uids = {body["metadata"]["uid"] for body in found.values()}
        return {key: body for key, body in found.items() if _stands_alone(key, body, uids)}

    async def _of_crd(self, crd: Body) -> _Objects:
        group, names = crd["spec"]["group"], crd["spec"]["names"]
        served = [version["name"] for version in dig_maps(crd, "spec", "versions") if version.get("served")]
        if not served:
            return {}
        return await self._list((group, names["kind"]), f"/apis/{group}/{served[0]}/{names['plural']}")

    async def _list(self, kind: GroupKind, path: str) -> _Objects:
        try:
            items = await self._api.list(path, metadata_only=True)
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            return {}
        return {
            ObjectId(*kind, dig(item, "metadata", "namespace") or "", item["metadata"]["name"]): item
            for item in items
            if not is_terminating(item)
        }


def owner_uids(body: Body) -> Iterable[str]:
    """Return the UIDs that an object's owner references name."""
    return [reference["uid"] for reference in dig_maps(body, "metadata", "ownerReferences")]


def _stands_alone(key: ObjectId, body: Body, uids_in_namespace: set[str]) -> bool:
    if key.group_kind == CLAIM:  # its owner may be cluster-scoped
        return uids_in_namespace.isdisjoint(owner_uids(body))
    return not owner_uids(body) and (key.kind, key.name) not in _IN_EVERY_NAMESPACE


def _dependents(objects: _Objects) -> Dependents:
    """Return these objects with the claims first, since a message names only a few."""
    keys = sorted(objects, key=lambda key: (key.group_kind != CLAIM, key))
    return Dependents(tuple(Dependent(key, marked_owner(objects[key]) or "") for key in keys))

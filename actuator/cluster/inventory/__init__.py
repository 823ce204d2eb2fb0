"""Keeps an inventory in ConfigMaps.

A head ConfigMap holds a small inventory whole. Of a large one it holds the changes since a base, so that a write costs
what has changed. The base, and whatever else does not fit, goes first into further ConfigMaps, the parts, which are
named by content and never edited. Swapping the head by resourceVersion is thus the one step that changes an inventory.
"""

import asyncio
import base64
import gzip
import hashlib
import zlib
from contextlib import suppress
from dataclasses import dataclass, field

from actuator.cluster.api import Api
from actuator.cluster.errors import ApiError
from actuator.cluster.inventory.changes import SinceBase
from actuator.cluster.inventory.encoding import decode, decode_changes, encode
from actuator.model import well_known
from actuator.model.errors import Failure
from actuator.model.inventory import Inventory
from actuator.model.objects import Body, dig, dig_map

_PATH = f"/api/v1/namespaces/{well_known.SYSTEM_NAMESPACE}/configmaps"
_PART_BYTES = 900_000  # a ConfigMap holds 1 MiB
_MOST_IN_HEAD = 500  # entries, which take about 25 kB; with more, a new base is written
_PART_OF = "actuator.dev/inventory-part"
_FOLLOWS = "actuator.dev/follows-version"  # on a part: the resourceVersion of the head that its writer had read


@dataclass(frozen=True)
class StoredInventory:
    """An inventory, with what is needed to replace exactly this version of it."""

    inventory: Inventory
    version: str = ""  # the head's resourceVersion; empty where there is none yet
    parts: tuple[str, ...] = ()  # that continue the head
    base: tuple[str, ...] = ()  # the parts that hold it; none where the inventory is stored whole
    changes: SinceBase = field(default_factory=SinceBase)


async def read_inventory(api: Api, owner: str, cluster: str, known: StoredInventory | None = None) -> StoredInventory:
    """Return an owner's inventory, which is `known` itself if nothing has changed.

    One that does not exist is empty, has no version, and is named for `cluster`.
    """
    name = f"inventory-{owner}"
    for _ in range(3):  # a writer may replace the parts between two reads
        head = await api.get(f"{_PATH}/{name}")
        version = dig(head, "metadata", "resourceVersion") or ""
        if known and known.version == version:
            return known
        if head is None:
            return StoredInventory(Inventory(owner, cluster))
        parts, base = (tuple(dig_map(head, "data").get(key, "").split()) for key in ("parts", "base"))
        maps = [head, *[await api.get(f"{_PATH}/{part}") for part in parts]]
        base_maps = [await api.get(f"{_PATH}/{part}") for part in base]
        with suppress(ValueError, OSError, EOFError, zlib.error):
            inventory, changes = await asyncio.to_thread(_decode, maps, base_maps)
            return StoredInventory(inventory, version, parts, base, changes)
    raise Failure(
        f"its inventory is damaged; delete ConfigMap {well_known.SYSTEM_NAMESPACE}/{name}, and the next sync "
        "will rebuild it from the objects in the cluster"
    )


def _decode(maps: list[Body | None], base_maps: list[Body | None]) -> tuple[Inventory, SinceBase]:
    if base_maps:
        return decode_changes(decode(_joined(base_maps)), _joined(maps))
    return decode(_joined(maps)), SinceBase()


def _joined(maps: list[Body | None]) -> bytes:
    pieces = (base64.b64decode(dig(item, "binaryData", "inventory.json.gz") or "") for item in maps)
    return gzip.decompress(b"".join(pieces))


async def write_inventory(api: Api, old: StoredInventory, inventory: Inventory) -> StoredInventory:
    """Replace an inventory. Raises Failure if anyone has written since `old` was read."""
    name = f"inventory-{inventory.owner}"
    base, changes = await _base_for(api, old, inventory)
    first, *rest = await asyncio.to_thread(_pieces, inventory, changes if base else None)
    parts = await _create_parts(api, old, inventory.owner, rest)
    head = _config_map({"name": name, "resourceVersion": old.version}, first)
    head["data"] = {"cluster": inventory.cluster, "commit": inventory.commit, "parts": " ".join(parts)}
    if base:
        head["data"]["base"] = " ".join(base)
    try:
        written = await api.save(_PATH, head)
    except ApiError as error:
        if error.status != 409:
            raise
        # The conflict may be with our own first try, whose answer was lost.
        written = await api.get(f"{_PATH}/{name}") or {}
        if (written.get("data"), written.get("binaryData")) != (head["data"], head["binaryData"]):
            raise Failure("another writer changed its inventory; the next sync starts from that") from error
    if (parts, base) != (old.parts, old.base):
        await _delete_other_parts(api, inventory.owner, (*parts, *base), written)
    return StoredInventory(inventory, written["metadata"]["resourceVersion"], parts, base, changes)


async def _base_for(api: Api, old: StoredInventory, inventory: Inventory) -> tuple[tuple[str, ...], SinceBase]:
    """Return the base to store an inventory on, and its changes since: none, the old base, or a new one."""
    if len(inventory.entries) <= _MOST_IN_HEAD:
        return (), SinceBase()
    if old.base:
        changes = await asyncio.to_thread(old.changes.followed_by, old.inventory, inventory)
        if changes.size(inventory.journal) <= _MOST_IN_HEAD:
            return old.base, changes
    journal = inventory.journal and inventory.journal.model_copy(update={"intents": ()})  # the head has those
    pieces = await asyncio.to_thread(_pieces, inventory.with_journal(journal))
    base = await _create_parts(api, old, inventory.owner, pieces)
    return base, SinceBase(base_events=journal.events if journal else ())


def _pieces(inventory: Inventory, changes: SinceBase | None = None) -> list[bytes]:
    data = gzip.compress(encode(inventory, changes), compresslevel=3, mtime=0)
    return [data[start : start + _PART_BYTES] for start in range(0, len(data), _PART_BYTES)]


def _config_map(metadata: Body, content: bytes) -> Body:
    binary = {"inventory.json.gz": base64.b64encode(content).decode()}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "binaryData": binary}


async def _create_parts(api: Api, old: StoredInventory, owner: str, pieces: list[bytes]) -> tuple[str, ...]:
    # The old version is in the name, so that a writer that lost the race shares no part with a later one.
    tag = hashlib.sha256(b"".join([old.version.encode(), *pieces])).hexdigest()[:12]
    names = tuple(f"inventory-{owner}.{tag}.{number}" for number in range(len(pieces)))
    for name, piece in zip(names, pieces, strict=True):
        metadata = {"name": name, "labels": {_PART_OF: owner}, "annotations": {_FOLLOWS: old.version}}
        try:
            await api.request("POST", _PATH, _config_map(metadata, piece))
        except ApiError as error:
            if error.status != 409:
                raise
    return names


async def _delete_other_parts(api: Api, owner: str, keep: tuple[str, ...], head: Body) -> None:
    version = head["metadata"]["resourceVersion"]
    found = await api.list(_PATH, {"labelSelector": f"{_PART_OF}={owner}"}, metadata_only=True)
    # If the head is still ours after the list, a later head can need only those parts that were made to follow ours.
    now = await api.get(f"{_PATH}/{head['metadata']['name']}")
    if dig(now, "metadata", "resourceVersion") == version:
        unused = [item for item in found if dig(item, "metadata", "annotations", _FOLLOWS) != version]
        for name in {item["metadata"]["name"] for item in unused} - set(keep):
            with suppress(ApiError):
                await api.request("DELETE", f"{_PATH}/{name}")

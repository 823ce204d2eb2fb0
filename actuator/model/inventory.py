"""The inventory: what one repo has put on one cluster. It is kept in that cluster."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from actuator.model.errors import Failure
from actuator.model.objects import ObjectId

FORMAT_VERSION = 1


class Entry(NamedTuple):
    id: ObjectId
    api_version: str
    origin: ObjectId  # its id before any split
    groups: tuple[str, ...] = ()  # their keys
    copies: int = 1  # how many clusters it was on
    uid: str = ""  # empty until the object is known to exist
    applied: str = ""  # hash of what was last applied; empty while a write is only intended
    fields: str = ""  # hash of the fields owned after that apply, which an edit changes
    since: str = ""  # the commit that last changed it
    leftover: bool = False  # the plan no longer puts it here
    held: str = ""  # the commit at which its deletion was held
    workload: bool = False
    stateful: bool = False  # its group has data here
    prune: bool | None = None  # its actuator.dev/prune annotation
    expires: bool = False  # a Job that the cluster deletes once it has finished
    replicas: int | None = None
    shares: tuple[tuple[str, int], ...] = ()  # all shares at the time that this one was applied


@dataclass(frozen=True)
class Inventory:
    owner: str
    cluster: str
    commit: str = ""  # empty for a cluster that was never synced
    entries: Mapping[ObjectId, Entry] = field(default_factory=dict)

    def encode(self) -> bytes:
        defaults = Entry._field_defaults
        entries = [
            {
                name: value
                for name, value in zip(Entry._fields, entry, strict=True)
                if value != (entry.id if name == "origin" else defaults.get(name))
            }
            for _, entry in sorted(self.entries.items())
        ]
        head = {"version": FORMAT_VERSION, "owner": self.owner, "cluster": self.cluster}
        return json.dumps({**head, "commit": self.commit, "entries": entries}, separators=(",", ":")).encode()

    @classmethod
    def decode(cls, data: bytes) -> "Inventory":
        """Raises ValueError for damaged data, and Failure for a later format."""
        try:
            stored = json.loads(data)
            if stored["version"] != FORMAT_VERSION:
                raise Failure(f"its inventory has format version {stored['version']}; upgrade actuator")
            entries = {entry.id: entry for entry in map(_decode_entry, stored["entries"])}
            return cls(stored["owner"], stored["cluster"], stored["commit"], entries)
        except (KeyError, TypeError) as error:
            raise ValueError(f"unexpected content: {error}") from error


def _decode_entry(stored: dict[str, Any]) -> Entry:
    stored["id"] = ObjectId(*stored["id"])
    stored["origin"] = ObjectId(*stored.get("origin", stored["id"]))
    stored["groups"] = tuple(stored.get("groups", ()))
    stored["shares"] = tuple(map(tuple, stored.get("shares", ())))
    return Entry(**stored)

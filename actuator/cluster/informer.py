"""A cache of one collection, kept by a list and then a watch, as client-go's informers keep theirs.

It is in sync from a list until its watch breaks, and again once that has resumed. A watch that has expired needs a
new list, which is left to the next reader, so that lists stay within the bound on work.
"""

import asyncio
import json
import random
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from actuator.cluster import clock
from actuator.cluster.api import Api
from actuator.cluster.errors import ApiError, WatchExpired, WatchSilent
from actuator.model.objects import Body, GroupKind, ObjectId

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"  # on a Secret, it holds the values
_LONGEST_BACKOFF_SECONDS = 30
_REFUSED_BACKOFF_SECONDS = 300
_STABLE_SECONDS = 5  # a watch that lasts this long ends the backoff

# Called with an object as it was and as it is, or with no id where anything may have changed.
OnChange = Callable[[ObjectId | None, Body | None, Body | None], None]


class Collection(NamedTuple):
    """The objects of one kind that one list returns."""

    kind: GroupKind
    path: str
    label_selector: str = ""
    metadata_only: bool = False

    @property
    def query(self) -> dict[str, str]:
        """Return the parameters that narrow a list or watch to it."""
        return {"labelSelector": self.label_selector} if self.label_selector else {}

    def id_of(self, body: Body) -> ObjectId:
        """Return the id of one of its objects."""
        return ObjectId(*self.kind, body["metadata"].get("namespace", ""), body["metadata"]["name"])


class Informer:
    """The objects of one collection, in memory."""

    def __init__(
        self, api: Api, collection: Collection, on_change: OnChange, on_silence: Callable[[], None] | None = None
    ) -> None:
        """With `on_silence`, its watch is the cluster's probe, and calls that whenever it has gone silent."""
        self._api, self._collection, self._on_change, self._on_silence = api, collection, on_change, on_silence
        self._objects: dict[ObjectId, Body] = {}
        self._version = ""  # of the last list, event or bookmark
        self._watching: asyncio.Task[None] | None = None
        self._failures = 0
        self._opened_at: float | None = None  # of the present watch, once the server has accepted it
        self.in_sync = False
        self.problem: str | None = None  # why it cannot watch, until it has again

    async def objects(self) -> dict[ObjectId, Body]:
        """Return the cache, which must not be changed. One that is not in sync is listed first. Raises Failure."""
        if not self.in_sync:
            items, version = await self._api.list_with_version(
                self._collection.path, self._collection.query, self._collection.metadata_only
            )
            self.stop()
            before, self._objects = self._objects, {self._collection.id_of(item): self._compact(item) for item in items}
            if self._version:
                self._tell_of_changes_since(before)
            self._version, self.in_sync = version, True
            self._watching = asyncio.create_task(self._keep_watching())
        return self._objects

    def _tell_of_changes_since(self, before: dict[ObjectId, Body]) -> None:
        """Make up for the events that a new list has passed over. Its reader may look at only a few objects."""
        for key in before.keys() | self._objects.keys():
            old, new = before.get(key), self._objects.get(key)
            if old is None or new is None or _version_of(old) != _version_of(new):
                self._on_change(key, old, new)

    def stop(self) -> None:
        """End the watch. The next read lists again."""
        self.in_sync = False
        if self._watching:
            self._watching.cancel()
            self._watching = None

    def reconnect(self) -> None:
        """Give up the watch's connection, which may be dead, and resume on another."""
        if self._watching and not self._watching.done():
            self.stop()
            self._watching = asyncio.create_task(self._keep_watching())

    def remember(self, body: Body) -> Body:
        """Take in the answer to a write, ahead of its event, and return it as the cache keeps it.

        Otherwise the next read could show the object before the write, healthy, and pass for the object after it.
        """
        key, body = self._collection.id_of(body), self._compact(body)
        if _is_after(_version_of(body), self._version):
            self._objects[key] = body
        return body

    def has_exactly(self, key: ObjectId, body: Body | None) -> bool:
        """Return whether the cache has an object at this very version, or with None lacks it."""
        cached = self._objects.get(key)
        return _version_of(cached) == _version_of(body) if cached and body else cached is body

    def forget(self, key: ObjectId) -> None:
        """Drop an object that was deleted, ahead of its event."""
        self._objects.pop(key, None)

    async def _keep_watching(self) -> None:
        while True:
            self._opened_at = None
            try:
                await self._watch()
            except WatchExpired:
                await self._back_off()
                self._on_change(None, None, None)
                return
            except WatchSilent:
                self.in_sync = False
                if self._on_silence:
                    self._on_silence()
            except Exception as error:  # noqa: BLE001 - a watch that died unseen would leave a stale cache in sync
                is_refused = isinstance(error, ApiError) and error.status in (403, 405)
                await self._back_off(str(error), is_refused)
            else:
                if self._open_seconds() < 1:  # as where a proxy ends every watch at once
                    await self._back_off("the watch ends at once")
                else:
                    self._failures, self.problem = 0, None

    def _open_seconds(self) -> float:
        """Return how long the last watch was open. The time that a server takes to refuse one does not count."""
        return 0 if self._opened_at is None else clock.monotonic() - self._opened_at

    async def _back_off(self, problem: str | None = None, is_refused: bool = False) -> None:
        self.in_sync = False
        self._failures = 1 if self._open_seconds() > _STABLE_SECONDS else self._failures + 1
        # One broken watch is usual, and resumes. More may mean that the cluster is down, which its reader should see.
        if problem and not self.problem and (is_refused or self._failures > 1):
            self.problem = f"{self._collection.kind[1]} objects cannot be watched: {problem}"
            self._on_change(None, None, None)
        longest = _REFUSED_BACKOFF_SECONDS if is_refused else _LONGEST_BACKOFF_SECONDS
        await asyncio.sleep(min(longest, 0.05 * 2 ** min(self._failures, 20)) * random.uniform(0.5, 1))

    async def _watch(self) -> None:
        collection = self._collection
        query = {**collection.query, "resourceVersion": self._version, "allowWatchBookmarks": "true"}
        is_probe = self._on_silence is not None
        async with self._api.watch(collection.path, query, collection.metadata_only, is_probe) as events:
            self.in_sync, self._opened_at = True, clock.monotonic()
            lasting = asyncio.get_running_loop().call_later(_STABLE_SECONDS, self._note_that_it_works)
            try:
                async for event, body in events:
                    self._version = _version_of(body)
                    if event != "BOOKMARK":
                        self._take(event, body)
                    self._note_that_it_works()
            finally:
                lasting.cancel()

    def _note_that_it_works(self) -> None:
        if self.problem:
            self.problem = None
            self._on_change(None, None, None)

    def _take(self, event: str, body: Body) -> None:
        key = self._collection.id_of(body)
        old = self._objects.get(key)
        # The answer to a deletion can show the object as terminating, at the very version at which it went.
        is_end_of_it = old is not None and event == "DELETED" and _version_of(body) == _version_of(old)
        if old and not is_end_of_it and not _is_after(_version_of(body), _version_of(old)):
            return  # our own write, or what came before it
        if event == "DELETED":
            self._objects.pop(key, None)
        else:
            self._objects[key] = self._compact(body)
        self._on_change(key, old, self._objects.get(key))

    def _compact(self, body: Body) -> Body:
        """Return an object without kubectl's copy of it, and with its large parts shared among alike objects."""
        metadata = metadata_without_values(body)
        if managed := metadata.get("managedFields"):
            metadata["managedFields"] = [{key: _shared(value) for key, value in entry.items()} for entry in managed]
        if self._collection.metadata_only:
            return {"metadata": metadata}
        return {key: metadata if key == "metadata" else _shared(value) for key, value in body.items()}


def metadata_without_values(body: Body) -> Body:
    """Return a copy of an object's metadata, in which kubectl's own copy of the object is empty."""
    metadata = dict(body["metadata"])
    if _LAST_APPLIED in (metadata.get("annotations") or ()):
        metadata["annotations"] = {**metadata["annotations"], _LAST_APPLIED: ""}
    return metadata


_parsed = lru_cache(maxsize=4096)(json.loads)


def _shared(value: object) -> object:
    """Return one copy of a value for all that are equal. Clusters mostly have the same specs and managed fields."""
    return _parsed(json.dumps(value))


def _version_of(body: Body) -> str:
    return str(body["metadata"].get("resourceVersion", ""))


def _is_after(version: str, other: str) -> bool:
    """Return whether a resourceVersion is later than another of its kind. One that is no number counts as later.

    See https://kubernetes.io/docs/reference/using-api/api-concepts/#resource-versions.
    """
    return int(version) > int(other) if version.isdecimal() and other.isdecimal() else True

"""The Reader of `run`, which answers from informers and says what has changed."""

from collections.abc import Callable, Mapping, Sequence

from actuator.cluster.api import Api
from actuator.cluster.discovery import Discovery
from actuator.cluster.informer import Collection, Informer
from actuator.cluster.reader import ListingReader
from actuator.model import well_known
from actuator.model.health import HealthRule
from actuator.model.live import Live
from actuator.model.objects import NAMESPACE, SECRET, Body, GroupKind, ObjectId, dig
from actuator.model.workloads import AUTOSCALER_KINDS


class WatchingReader(ListingReader):
    """Lists each collection once, and then watches it. A collection that is not in sync is listed again.

    A server or proxy that hangs shows only when a watch is overdue. Every cluster has a watch on Namespaces, so that
    one serves as a probe: it is renewed often however large the fleet is, and its silence casts doubt on all others.
    """

    def __init__(self, api: Api, discovery: Discovery, on_change: Callable[[], None]) -> None:
        super().__init__(api, discovery)
        self._on_change = on_change
        self._informers: dict[GroupKind, tuple[Collection, Informer]] = {}
        self._changed: set[ObjectId] | None = None
        self._owner = ""
        self._listed: set[GroupKind] = set()  # in the present read
        self._may_watch = True  # unless the process is short of file descriptors, when every read lists

    @property
    def problem(self) -> str | None:
        return next((informer.problem for _, informer in self._informers.values() if informer.problem), None)

    @property
    def is_watching(self) -> bool:
        informers = [informer for _, informer in self._informers.values()]
        return bool(informers) and all(informer.in_sync and not informer.problem for informer in informers)

    @property
    def has_changes(self) -> bool:
        return self._changed is None or bool(self._changed)

    def take_changes(self) -> set[ObjectId] | None:
        changed, self._changed = self._changed, set()
        return changed if self.is_watching else None

    def forget_all(self) -> None:
        for _, informer in self._informers.values():
            informer.stop()
        self._discovery.forget()

    def remember(self, key: ObjectId, body: Body | None) -> Body | None:
        _, informer = self._informers.get(key.group_kind, (None, None))
        if informer and self._changed and informer.has_exactly(key, body):
            self._changed.discard(key)  # the write's own event came before its answer, and is no news
        if informer and body:
            return informer.remember(body)
        if informer:
            informer.forget(key)
        elif self._may_watch:  # nothing would tell of its changes until a whole read finds its kind
            self._note(None, None, None)
        return {"metadata": body["metadata"]} if body and key.group_kind == SECRET else body

    async def objects(self, owner: str, api_versions: Mapping[ObjectId, str], rules: Sequence[HealthRule]) -> Live:
        self._owner = owner
        self._listed.clear()
        kinds = {*self._informers, *self.ALWAYS, *(key.group_kind for key in api_versions)}
        self._may_watch = self._api.limits.claim_watches(self._api, len(kinds))
        while self._informers and not self._may_watch:
            self._informers.popitem()[1][1].stop()
        if self.is_watching:
            self._discovery.doubt_absent_kinds()
        else:  # a watch may have ended because its kind is gone
            self._discovery.forget()
        live = await super().objects(owner, api_versions, rules)
        self.keep_only(self._informers.keys() - ({key.group_kind for key in api_versions} - self._listed))
        return live

    def keep_only(self, kinds: set[GroupKind]) -> None:
        for kind in self._informers.keys() - kinds - set(self.ALWAYS):
            self._informers.pop(kind)[1].stop()

    async def _list(self, collection: Collection) -> Mapping[ObjectId, Body]:
        if not self._may_watch:
            return await self._list_afresh(collection)
        self._listed.add(collection.kind)
        known, informer = self._informers.get(collection.kind, (None, None))
        if informer is None or known != collection:
            if informer:  # its successor cannot tell what has changed since its last event
                informer.stop()
                self._note(None, None, None)
            on_silence = self._doubt_connections if collection.kind == NAMESPACE else None
            informer = Informer(self._api, collection, self._note, on_silence)
            self._informers[collection.kind] = collection, informer
        return await informer.objects()

    def _doubt_connections(self) -> None:
        """Resume every watch on a new connection, and cause a reconcile, which finds out whether the server answers."""
        for kind, (_, informer) in self._informers.items():
            if kind != NAMESPACE:  # the probe resumes by itself
                informer.reconnect()
        self._note(None, None, None)

    def _note(self, key: ObjectId | None, old: Body | None, new: Body | None) -> None:
        if key is None or _bearing_on_others(key, old) != _bearing_on_others(key, new):
            self._changed = None
        elif self._owner not in (dig(body, "metadata", "labels", well_known.OWNER) for body in (old, new)):
            return  # someone else's Namespace or autoscaler
        elif self._changed is not None:
            self._changed.add(key)
        self._on_change()


def _bearing_on_others(key: ObjectId, body: Body | None) -> object:
    """Return the part of an object on which the steps of other objects depend."""
    if key.group_kind == NAMESPACE:
        return dig(body, "metadata", "annotations", well_known.PAUSED)
    return dig(body, "spec") if key.group_kind in AUTOSCALER_KINDS else None

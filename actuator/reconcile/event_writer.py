"""Writes Kubernetes Events beside the reconcilers. They are a courtesy: few, and nothing waits or fails for them."""

import asyncio
import heapq
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence

from actuator.cluster.errors import is_retryable
from actuator.cluster.events import REASONS, create_event
from actuator.model.cluster import Cluster
from actuator.model.errors import Failure
from actuator.model.events import TROUBLE, ClusterEvent, EventType, Involved
from actuator.reconcile.connections import Connections

MOST_PER_RECONCILE = 20
_MOST_WAITING = 100  # for one cluster; beyond that the oldest are dropped
_AT_ONCE = 4  # for one cluster, so that most of its connections stay free for the reconciler
_CLUSTERS_AT_ONCE = 16
_PAUSES_SECONDS = (1, 4, 16)  # before each retry
_LAST_WAIT_SECONDS = 2

_RANKS = {kind: rank for rank, kind in enumerate(REASONS)}

Part = tuple[ClusterEvent, Involved]


class EventWriter:
    """Takes the events of each reconcile, and writes the most pressing. Use it as a context."""

    def __init__(self, connections: Connections, on_error: Callable[[str, Failure], None], is_one_off: bool) -> None:
        """A one-off command meets old trouble each time that it runs, so it tells only of what its commit brought."""
        self._connections, self._on_error, self._is_one_off = connections, on_error, is_one_off
        self._waiting: dict[str, deque[Part]] = defaultdict(lambda: deque(maxlen=_MOST_WAITING))
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._turns = asyncio.Semaphore(_CLUSTERS_AT_ONCE)
        self._arrived: dict[str, str] = {}  # the commit that this process has brought to each cluster
        self._failing: set[str] = set()

    async def __aenter__(self) -> "EventWriter":
        return self

    async def __aexit__(self, *_: object) -> None:
        if tasks := list(self._tasks.values()):
            await asyncio.wait(tasks, timeout=_LAST_WAIT_SECONDS)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    def offer(self, cluster: Cluster, events: Sequence[ClusterEvent]) -> None:
        """Take the events of one reconcile, and return at once."""
        name = cluster.name
        self._arrived.update((name, event.commit) for event in events if event.type is EventType.ARRIVED)
        parts = (
            (event, item)
            for event in events
            if event.type in REASONS
            for item in event.objects
            if not (self._is_one_off and event.type in TROUBLE and item.since != self._arrived.get(name))
        )
        if chosen := most_pressing(parts):
            self._waiting[name] += chosen
            if name not in self._tasks:
                self._tasks[name] = asyncio.create_task(self._drain(cluster))

    async def _drain(self, cluster: Cluster) -> None:
        waiting, pauses, has_failed = self._waiting[cluster.name], iter(_PAUSES_SECONDS), False
        try:
            while waiting:
                batch = [waiting.popleft() for _ in range(min(_AT_ONCE, len(waiting)))]
                async with self._turns:
                    errors = await asyncio.gather(*(self._create(cluster, part) for part in batch))
                has_failed |= any(errors)
                if again := [part for part, error in zip(batch, errors, strict=True) if error and is_retryable(error)]:
                    if (pause := next(pauses, None)) is None:
                        break
                    waiting.extendleft(again)
                    await asyncio.sleep(pause)
            if not has_failed:
                self._failing.discard(cluster.name)
        finally:
            del self._tasks[cluster.name], self._waiting[cluster.name]

    async def _create(self, cluster: Cluster, part: Part) -> Failure | None:
        try:
            await create_event(self._connections.open(cluster).api, *part)
        except Failure as error:
            # An object that was deleted or rejected may have no namespace to hold its Event.
            lacks_namespace = getattr(error, "status", None) == 404 or "being terminated" in str(error)
            if not lacks_namespace and cluster.name not in self._failing:
                self._failing.add(cluster.name)
                self._on_error(cluster.name, error)
            return error
        return None


def most_pressing(parts: Iterable[Part]) -> list[Part]:
    """Return as many as one reconcile may write: trouble first, and workloads before other objects."""
    return heapq.nsmallest(MOST_PER_RECONCILE, parts, key=lambda part: (_RANKS[part[0].type], not part[1].images))

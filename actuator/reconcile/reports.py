"""Other clusters' reports, for moves and waves."""

import asyncio
import time

from actuator.cluster.inventory import read_inventory
from actuator.model.errors import Failure
from actuator.model.report import Report
from actuator.reconcile.connections import Connections
from actuator.reconcile.release import Release
from actuator.reconcile.state import State

_FRESH_SECONDS = 1.0  # many clusters may ask about one at once


class Reports:
    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._asked: dict[str, tuple[float, asyncio.Task[Report | None]]] = {}

    async def get(self, name: str, release: Release) -> Report | None:
        """None where the cluster is unknown: not healthy, and not unhealthy."""
        asked, task = self._asked.get(name, (0, None))
        if task is None or (task.done() and time.monotonic() - asked > _FRESH_SECONDS):
            task = asyncio.create_task(self._read(name, release))
            self._asked[name] = time.monotonic(), task
        return await asyncio.shield(task)

    async def _read(self, name: str, release: Release) -> Report | None:
        try:
            api = self._connections.api(release.plan.clusters[name])
            stored = await read_inventory(api, release.owner, name)
            if stored.inventory.cluster != name:
                return None
            return (await State.read(api, name, stored, None)).report()
        except Failure:
            return None

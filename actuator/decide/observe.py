"""Reads every cluster's capacity, all at once."""

import asyncio
import time
from datetime import UTC, datetime

from actuator.brains.pose import Observation
from actuator.cluster.errors import Silent
from actuator.model.capacity import Capacity
from actuator.model.errors import Failure
from actuator.reconcile.release import Release
from actuator.reconcile.reports import Reports


async def observe(release: Release, reports: Reports, failover_after: float | None = None) -> Observation:
    """A cluster is lost if it stays silent for `failover_after` seconds. Wrong credentials are not silence."""
    capacities: dict[str, Capacity] = {}
    errors: dict[str, str] = {}
    lost = set()
    deadline = time.monotonic() + (failover_after or 0)

    async def read(name: str) -> None:
        while True:
            try:
                capacities[name] = await reports.capacity(name, release)
                errors.pop(name, None)
                return
            except Failure as error:
                errors[name] = str(error)
                if failover_after is None or not isinstance(error, Silent):
                    return
            if time.monotonic() >= deadline:
                lost.add(name)
                return
            await asyncio.sleep(min(5, deadline - time.monotonic()))

    await asyncio.gather(*map(read, release.plan.clusters))
    return Observation(dict(sorted(capacities.items())), dict(sorted(errors.items())), datetime.now(UTC), lost)

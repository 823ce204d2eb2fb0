"""Drives the reconcilers for the commands that end: `sync`, `status` and `approve`."""

import asyncio
from dataclasses import replace

from actuator.cluster import clock
from actuator.model.events import Journal
from actuator.reconcile.reconciler import Reconciler
from actuator.reconcile.result import Result
from actuator.reconcile.state import Fleet
from actuator.reconcile.status import cluster_status
from actuator.snapshot import Snapshot

_LONG_JOURNAL = 100  # events and their objects; a shorter one is not worth a write


async def reconcile_once(fleet: Fleet, snapshot: Snapshot, names: list[str]) -> list[Result]:
    """Reconcile each of these clusters once."""
    return await asyncio.gather(*(_reconcile(Reconciler(name, fleet), fleet, snapshot) for name in names))


async def _reconcile(reconciler: Reconciler, fleet: Fleet, snapshot: Snapshot) -> Result:
    result = await reconciler.reconcile(snapshot)
    if fleet.event_writer:
        fleet.event_writer.offer(snapshot.plan.clusters[result.cluster], result.events)
    if fleet.recorder and result.is_first_hand:
        fleet.recorder.offer(snapshot.owner, cluster_status(result, snapshot), result.journal)
    return result


async def write_record(fleet: Fleet, snapshot: Snapshot, results: list[Result]) -> None:
    """Append to the record, and then empty the journals that have grown long. Raises Failure."""
    assert fleet.recorder
    await fleet.recorder.flush()
    long = [result for result in results if result.journal and _length(result.journal) > _LONG_JOURNAL]
    await asyncio.gather(*(Reconciler(result.cluster, fleet).trim_journal(snapshot) for result in long))


def _length(journal: Journal) -> int:
    return sum(1 + len(event.objects) for event in journal.events)


async def reconcile_until_finished(fleet: Fleet, snapshot: Snapshot, names: list[str], timeout: float) -> list[Result]:
    """Reconcile clusters, each at its own pace, until all have finished or the timeout is over. Return the results."""
    deadline, reconcilers = clock.monotonic() + timeout, [Reconciler(name, fleet) for name in names]
    results: dict[str, Result] = {}
    unfinished = set(names)

    async def drive(reconciler: Reconciler) -> None:
        name = reconciler.name
        while unfinished:
            result = await _reconcile(reconciler, fleet, snapshot)
            done_before = results[name].done if name in results else ()
            results[name] = replace(result, done=[*done_before, *result.done])
            if result.finished:
                unfinished.discard(name)
            else:
                unfinished.add(name)
            # A finished cluster goes on while it awaits another, as when it matches the replicas of an old copy there.
            is_needed = not result.finished or any(step.awaits for step in result.left)
            if not unfinished or not is_needed or clock.monotonic() >= deadline:
                break
            await reconciler.wait_for_next(result)
        if not unfinished:
            for other in reconcilers:
                other.wake()

    await asyncio.gather(*map(drive, reconcilers))
    return [results[name] for name in names]

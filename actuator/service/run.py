"""Ties the service together: the follower, a worker for each cluster, the watchers and the web server."""

import asyncio
import signal
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import watchfiles

from actuator.model.errors import ActuatorError, Failure
from actuator.model.objects import digest
from actuator.reconcile.state import Fleet
from actuator.service import logs, metrics
from actuator.service.follower import Follower
from actuator.service.notifiers import Notifier
from actuator.service.page import Page
from actuator.service.reporter import Reporter
from actuator.service.stream import Stream
from actuator.service.web import make_app, serving
from actuator.service.worker import Worker
from actuator.snapshot import Snapshot
from actuator.source.checkout import LocalCheckout


@dataclass(frozen=True)
class Duty:
    """Which clusters this process serves, and how often."""

    interval_seconds: float
    targets: Sequence[str] = ()
    shard: tuple[int, int] = (0, 1)

    def covers(self, name: str) -> bool:
        """Return whether this process serves a cluster."""
        number, count = self.shard
        return (not self.targets or name in self.targets) and int(digest(name), 16) % count == number


class Service:
    """Follows the branch, and keeps a worker running for each cluster."""

    def __init__(self, fleet: Fleet, duty: Duty, new_reporter: Callable[[], Reporter] | None) -> None:
        self._fleet, self._duty, self._new_reporter = fleet, duty, new_reporter
        self.stream = Stream()
        self._checkout = fleet.snapshots.checkout
        self._follower = Follower(fleet.snapshots, fleet.connections)
        self._workers: dict[str, tuple[Worker, asyncio.Task[None]]] = {}
        self._tasks = asyncio.TaskGroup()
        self._wake = asyncio.Event()

    async def serve(self, addresses: Sequence[tuple[str, int]], notifiers: Sequence[Notifier] = ()) -> None:
        """Serve until SIGTERM or Ctrl-C. A reconcile can stop anywhere, so none is waited for."""
        refs = [self._checkout.refs_folder] if isinstance(self._checkout, LocalCheckout) else []
        page = Page(self.stream, self._follower, self._fleet.snapshots, self._duty.interval_seconds)
        app = make_app(lambda: self._follower.snapshot is not None, page, self._wake.set)
        async with serving(app, addresses) as bound:
            for host, port in bound:
                logs.info("listening", address=f"{host}:{port}")
            working = asyncio.create_task(self._work(refs, notifiers))
            for ending in (signal.SIGTERM, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(ending, working.cancel)
            with suppress(asyncio.CancelledError):
                await working
        if self._fleet.recorder:
            try:
                await self._fleet.recorder.flush()
            except Failure as error:
                _log_record_error(error)
        logs.info("stopped")

    async def _work(self, refs: list[Path], notifiers: Sequence[Notifier]) -> None:
        metrics.BY_NAMESPACE.stream = self.stream
        async with self._tasks:
            for notifier in notifiers:
                self._tasks.create_task(notifier.run(self.stream))
            self._watch(refs, self._fetch_now, recursive=True)
            if self._fleet.recorder:
                self._tasks.create_task(self._fleet.recorder.run(_log_record_error))
            if kubeconfig := self._fleet.connections.kubeconfig:
                # Its folder, because a mounted Secret changes by swapping a link there.
                self._watch([file.parent for file in kubeconfig.files if file.exists()], self._reload, recursive=False)
            await asyncio.sleep(0)  # the watchers start, so that no commit falls between the first read and them
            while True:
                self._wake.clear()
                await self._follower.refresh()
                snapshot = self._follower.snapshot
                names = list(filter(self._duty.covers, snapshot.plan.clusters)) if snapshot else []
                self.stream.follow(self._follower.branch, names)
                if snapshot:
                    self._offer(snapshot, names)
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._duty.interval_seconds):
                        await self._wake.wait()

    def _offer(self, snapshot: Snapshot, names: list[str]) -> None:
        for name in set(self._duty.targets) - snapshot.plan.clusters.keys():
            logs.error("no such SyncTarget", cluster=name, commit=snapshot.commit)
        for name in self._workers.keys() - set(names):
            self._workers.pop(name)[1].cancel()
            metrics.forget(name)
            self._fleet.connections.forget(name)
        for name in names:
            if name in self._workers:
                self._workers[name][0].offer(snapshot)
            else:
                reporter = self._new_reporter() if self._new_reporter else None
                worker = Worker(name, self._fleet, self._follower, self.stream, reporter)
                self._workers[name] = worker, self._tasks.create_task(worker.run())

    def _watch(self, folders: list[Path], react: Callable[[], Awaitable[None]], recursive: bool) -> None:
        async def watch() -> None:
            try:
                async for _ in watchfiles.awatch(*folders, watch_filter=None, recursive=recursive, step=20):
                    await react()
            except OSError as error:
                logs.error("cannot watch for changes", folders=folders, error=str(error))

        if folders:
            self._tasks.create_task(watch())

    async def _fetch_now(self) -> None:
        self._wake.set()

    async def _reload(self) -> None:
        try:
            if await asyncio.to_thread(self._fleet.connections.reload):
                logs.info("kubeconfig changed")
                self._wake.set()
                for worker, _ in self._workers.values():
                    if worker.result is None or worker.result.error or worker.result.status.is_pulled:
                        worker.wake()
        except ActuatorError as error:  # perhaps half written
            logs.error("keeping the old kubeconfig", error=str(error))


def _log_record_error(error: Failure) -> None:
    logs.error("cannot write the record; its events wait in the clusters", error=str(error))

"""The reconciler of one cluster. `sync`, `status`, `approve` and `run` all drive it.

One reconcile goes through these stages:

1. Read the inventory, and check that this is the right cluster and that the commit may enter it.
2. Read the live objects.
3. Decide, with `steps()`.
4. Under the Lease: record the intent in the inventory, write, and record the result. Decide again after each round.
5. Report. Then ask the clusters that some step waits for, and go back to 3 with each answer.

Stages 1 and 2 are in `reading.py`. Stages 3 and 4 are in `rounds.py`, which says what a crash leaves.

Under `run`, the reader is a cache that watches keep, and a reconcile goes on from the one before it: it decides only on
the objects that a commit or a watch has touched (`steps/scope.py`). After any failure it starts afresh. A cache is
never the evidence for giving up a copy: before that, this cluster and those that it waits for are read live.
"""

import asyncio
from dataclasses import replace

from actuator.cluster.dry_run import try_applies
from actuator.cluster.errors import is_retryable
from actuator.cluster.lease import LeaseHeld
from actuator.cluster.watching import WatchingReader
from actuator.model.errors import Failure
from actuator.model.report import Answer
from actuator.model.step import Reason, Step
from actuator.reconcile.connections import Connection
from actuator.reconcile.journal import JournalKeeper
from actuator.reconcile.reading import StateReader
from actuator.reconcile.reports import is_same
from actuator.reconcile.result import Result, make_result
from actuator.reconcile.rounds import Rounds
from actuator.reconcile.schedule import Schedule
from actuator.reconcile.state import Fleet, State, may_change
from actuator.snapshot import Snapshot
from actuator.steps import Freeze


class Reconciler:
    """Keeps one cluster at the commit that it is given. A driver calls `reconcile` and `wait_for_next` in turns."""

    def __init__(self, name: str, fleet: Fleet) -> None:
        self.name, self._fleet, self._turns = name, fleet, fleet.connections.turns
        self._schedule = Schedule(fleet.retry)
        self._reader = StateReader(name, fleet, self._schedule)
        self._journal = JournalKeeper(name, fleet.recorder.unrecorded if fleet.recorder else None)
        self._rounds = Rounds(name, fleet, self._reader, self._journal)
        self._watched: Connection | None = None
        self._last: State | None = None  # only while watching, and only if it ended well

    async def reconcile(self, snapshot: Snapshot, freeze: Freeze | None = None) -> Result:
        """Do all that can be done now. A cluster's failure is in the result, and is not raised."""
        result = await self._reconcile(snapshot, freeze)
        return replace(result, events=self._journal.take_added())

    async def _reconcile(self, snapshot: Snapshot, freeze: Freeze | None) -> Result:
        is_sweep = self._schedule.start()
        last = None if is_sweep else self._last
        self._last = state = None
        reports, watches = self._fleet.reports, self._fleet.retry.sweep_seconds is not None
        if reports.is_pulled(self.name, snapshot):
            return await self._result_of_agent(snapshot)
        try:
            with reports.publishing(self.name, snapshot, self._is_watched if watches else None) as publish:
                state = await self._reader.read(self._connect(snapshot, watches), snapshot, freeze, last)
                await self._rounds.decide_and_write(state)
                publish(state.report)
                await self._follow_other_clusters(state, snapshot)
                publish(state.report)
            if self._fleet.options.ask_server:
                return await self._result_of_server_dry_run(state)
        except LeaseHeld as held:
            return make_result(self.name, state.writes if state else (), blocked=str(held))
        except Failure as error:
            so_far = make_result(self.name, state.writes) if state else Result(self.name)
            journal = state.stored.inventory.journal if state else None
            return replace(so_far, error=str(error), retryable=is_retryable(error), journal=journal)
        left = [*state.steps, *state.prunes]
        result = make_result(self.name, state.writes, left, state.live, state.report, state.blocked)
        is_noted = await self._rounds.note_what_is_seen(state, result, snapshot)
        if watches and is_noted:
            self._keep_for_next(state, last)
        return replace(result, unwatched=state.connection.reader.problem, journal=state.stored.inventory.journal)

    async def wait_for_next(self, result: Result) -> None:
        """Wait until the retry policy, a watch or `wake` says that it is time to reconcile again."""
        await self._schedule.wait(result, self._is_watched())

    def wake(self) -> None:
        """End the wait for the next reconcile, and the backoff."""
        self._schedule.wake()

    async def trim_journal(self, snapshot: Snapshot) -> None:
        """Drop the events that the record has from the cluster's inventory."""
        await self._rounds.trim_journal(snapshot)

    def close(self) -> None:
        """End its watches."""
        if self._watched:
            self._watched.reader.forget_all()
        self._fleet.reports.forget(self.name)

    def _is_watched(self) -> bool:
        return self._watched is not None and self._watched.reader.is_watching

    def _connect(self, snapshot: Snapshot, watches: bool) -> Connection:
        connection = self._fleet.connections.open(snapshot.plan.clusters[self.name])
        if not watches:
            return connection
        if self._watched is None or self._watched.api is not connection.api:
            if self._watched:
                self._watched.reader.forget_all()
            reader = WatchingReader(connection.api, connection.discovery, self._schedule.note_change)
            self._watched = connection._replace(reader=reader)
            self._fleet.reports.wake_when_behind(self.name, self.wake)
        return self._watched

    def _keep_for_next(self, state: State, last: State | None) -> None:
        """Remember a reconcile that ended well, and arrange to be woken by what it waits for."""
        state.steps = [step for step in state.steps if step.reason is not Reason.CURRENT or step.awaits]
        state.writes = [write for write in {write.step.id: write for write in state.writes}.values() if write.error]
        awaited = {*state.wave_answers, *(name for step in state.steps for name in step.awaits)}
        for name in awaited - {self.name}:
            self._fleet.reports.wake_on_change(name, state.answers.get(name) or state.wave_answers.get(name), self.wake)
        # A partial reconcile judges no obsolete object, and one may have waited for this cluster's own health.
        if last and may_change(state.prunes) and not is_same(last.report, state.report):
            self.wake()
        self._last = state

    async def _result_of_agent(self, snapshot: Snapshot) -> Result:
        """Return what the cluster's pull agent has reported, since this process cannot reach it."""
        try:
            report = await self._fleet.reports.get(self.name, snapshot)
            is_current = await asyncio.to_thread(self._fleet.snapshots.is_current, self.name, report.commit, snapshot)
        except Failure as error:
            return Result(self.name, error=str(error), retryable=is_retryable(error), is_pulled=True)
        self._journal.see_agent(report)
        blocked = None if is_current else f"its agent is at commit {report.commit[:8] or 'none'}"
        left = [Step(notice.action, notice.object, notice.reason, None, notice.detail) for notice in report.notices]
        return Result(self.name, left=left, blocked=blocked, report=report, is_pulled=True)

    async def _result_of_server_dry_run(self, state: State) -> Result:
        """Return the steps, with those that the API server would reject as failures."""
        api, discovery, _ = state.connection
        async with self._turns.turn():
            tried = await try_applies(api, discovery, state.inventory.owner, state.steps, state.live)
        result = make_result(self.name, tried.rejected, state.steps, state.live, state.report, state.blocked)
        return replace(result, unchecked=tried.unchecked)

    async def _follow_other_clusters(self, state: State, snapshot: Snapshot) -> None:
        """Ask each awaited cluster once, and act on each answer at once, so that a dead one delays no other move."""
        asking: dict[str, asyncio.Task[Answer]] = {}
        try:
            while awaited := {name for step in state.steps for name in step.awaits} - {self.name, *state.answers}:
                for name in awaited - asking.keys():
                    self._fleet.reports.ask_to_catch_up(name, snapshot.commit)
                    asking[name] = asyncio.create_task(self._fleet.reports.answer(name, snapshot, not state.is_cached))
                await asyncio.wait([asking[name] for name in awaited], return_when=asyncio.FIRST_COMPLETED)
                for name in [name for name, task in asking.items() if task.done()]:
                    state.answers[name] = asking.pop(name).result()
                was_cached = state.is_cached
                await self._rounds.decide_and_write(state)
                while asking and was_cached != state.is_cached:  # those answers would come from caches
                    asking.popitem()[1].cancel()
        finally:
            for task in asking.values():
                task.cancel()

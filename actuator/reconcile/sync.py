"""A pass: every cluster at once, each on its own."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from actuator.cluster.inventory import Stored, read_inventory
from actuator.cluster.lease import Busy, holding_lease
from actuator.model.errors import Failure
from actuator.model.report import Report
from actuator.model.step import Action, Reason, Step
from actuator.reconcile.connections import Connections
from actuator.reconcile.execute import Execution, intended
from actuator.reconcile.guards import check_identity, check_order
from actuator.reconcile.outcome import Options, Outcome
from actuator.reconcile.release import Release, Releases
from actuator.reconcile.reports import Reports
from actuator.reconcile.state import State
from actuator.reconcile.waves import wave_blocker
from actuator.steps import Approvals, steps
from actuator.steps.report import notices


@dataclass
class Reconciler:
    releases: Releases
    connections: Connections
    reports: Reports
    options: Options = field(default_factory=Options)
    progress: Callable[[int, int], None] = lambda done, found: None  # counts writes

    async def sync(self, release: Release, names: Iterable[str], frozen: str = "") -> list[Outcome]:
        """With a reason in `frozen`, nothing is deleted."""

        async def report_of(name: str) -> Report:
            return await (passes[name].report() if name in passes else self.reports.get(name, release))

        passes = {name: _ClusterPass(self, release, name, report_of, frozen) for name in names}
        return await asyncio.gather(*(each.run() for each in passes.values()))


class _ClusterPass:
    """Applies first. Then, as the reports that it needs come in, it finishes the steps that waited for them."""

    def __init__(
        self,
        reconciler: Reconciler,
        release: Release,
        name: str,
        report_of: Callable[[str], Awaitable[Report]],
        frozen: str,
    ) -> None:
        self._reconciler, self._options, self._releases = reconciler, reconciler.options, reconciler.releases
        self._release, self._name, self._report_of, self._frozen = release, name, report_of, frozen
        self._outcome = Outcome(name)
        self._reports: dict[str, Report] = {}
        self._applied = asyncio.Event()
        self._failure = Failure("another writer is busy with it")

    async def run(self) -> Outcome:
        try:
            if self._reconciler.reports.is_remote(self._name, self._release):
                await self._hear_from_agent()
            else:
                await self._start()
                self._applied.set()
                await self._finish()
        except Busy as busy:
            self._outcome.blocked = str(busy)
        except Failure as error:
            self._outcome.error, self._failure = str(error), error
        finally:
            self._applied.set()
        return self._outcome

    async def report(self) -> Report:
        """Its report once it has applied what it can. Raises Failure."""
        await self._applied.wait()
        if self._outcome.report is None:
            raise self._failure
        return self._outcome.report

    async def _hear_from_agent(self) -> None:
        report = self._outcome.report = await self._reconciler.reports.get(self._name, self._release)
        if not self._is_current(report):
            self._outcome.blocked = f"its agent is at commit {report.commit[:8] or 'none'}"
        self._outcome.left = [Step(n.action, n.object, n.reason, None, n.detail) for n in report.notices]

    async def _start(self) -> None:
        name, release = self._name, self._release
        api = self._reconciler.connections.api(release.plan.clusters[name])
        stored = await read_inventory(api, release.owner, name)
        await self._check(stored)
        commit = stored.inventory.commit
        if commit != release.commit and (
            blocker := await wave_blocker(name, commit, release, self._releases, self._report_of)
        ):
            # Until its turn, the cluster is held to the commit that it has.
            self._outcome.blocked = self._frozen = blocker
            earlier = await asyncio.to_thread(self._releases.earlier, commit)
            if not earlier or name not in earlier.plan.clusters or release.plan.clusters[name].paused:
                self._outcome.report = (await State.read(api, name, stored, None)).report()
                return
            self._release = earlier
        self._state = await State.read(api, name, stored, self._release.plan)
        await self._advance()

    async def _finish(self) -> None:
        asked = {self._name}
        asking: dict[str, asyncio.Task[None]] = {}
        try:
            while awaited := {name for step in self._outcome.left for name in step.awaits}:
                asking |= {name: asyncio.create_task(self._ask(name)) for name in awaited - asked}
                asked |= awaited
                if not (tasks := [asking[name] for name in awaited & asking.keys()]):
                    break
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                asking = {name: task for name, task in asking.items() if not task.done()}
                await self._advance()
        finally:
            for task in asking.values():
                task.cancel()

    async def _ask(self, name: str) -> None:
        with suppress(Failure):  # it is then unknown, and what waits for it goes on waiting
            if not self._frozen and self._is_current(report := await self._report_of(name)):
                self._reports[name] = report

    def _is_current(self, report: Report) -> bool:
        if self._options.rollback and not self._options.dry_run:  # a descendant is what we are leaving
            return report.commit == self._release.commit
        return self._releases.checkout.git.is_ancestor(self._release.commit, report.commit)

    async def _check(self, stored: Stored) -> None:
        if not self._options.adopt:
            check_identity(stored.inventory, self._name, self._release, self._releases)
        if not self._options.rollback:
            await check_order(stored.inventory, self._release, self._releases)

    def _steps(self) -> list[Step]:
        release, state, options = self._release, self._state, self._options
        self._own = state.report()
        if self._own.commit == release.commit:
            self._reports[self._name] = self._own
        approvals = Approvals.in_repo(release.plan.repo, options.allow_deletes, options.adopt)
        return [
            Step(Action.WAIT, step.id, Reason.FROZEN, step.entry, self._frozen)
            if self._frozen and step.action is Action.DELETE
            else step
            for step in steps(release.plan, state.inventory, state.live, self._reports, approvals, release.commit)
        ]

    def _writes(self, planned: list[Step]) -> list[Step]:
        """Each object is written at most once in a pass."""
        tried = {step.id for step in self._outcome.done} | self._outcome.refused.keys()
        return [step for step in planned if step.writes and step.id not in tried]

    def _has_work(self, planned: list[Step]) -> bool:
        if self._options.dry_run or self._release.plan.clusters[self._name].paused:
            return False
        if self._writes(planned):
            return True
        entries = self._state.stored.inventory.entries
        settled = [replace(s, action=Action.KEEP, entry=entries.get(s.id)) if s.writes else s for s in planned]
        return intended(self._state, settled, self._release.commit) != self._state.stored.inventory

    async def _advance(self) -> None:
        """Writes until nothing more can be done with the reports at hand."""
        planned = self._steps()
        if self._has_work(planned):
            async with holding_lease(self._state.api, self._options.lease_seconds):
                planned = await self._write(planned)
        outcome = self._outcome
        outcome.left = [step for step in planned if step.id not in outcome.refused]
        outcome.refused |= {step.id: step.detail for step in planned if step.reason is Reason.UNREADABLE}
        outcome.report = self._own.model_copy(update={"notices": notices(outcome.left)})

    async def _write(self, planned: list[Step]) -> list[Step]:
        state, release = self._state, self._release
        stored = await read_inventory(state.api, release.owner, self._name, state.stored)
        await self._check(stored)
        if stored is not state.stored:  # someone wrote before we had the Lease, so all that we know is stale
            self._state = await State.read(state.api, self._name, stored, release.plan)
            self._reports.clear()
            planned = self._steps()
        while self._has_work(planned):
            execution = Execution(self._state, self._outcome, self._reconciler.progress)
            await execution.run(intended(self._state, planned, release.commit), self._writes(planned))
            self._outcome.done += [step for step in planned if step.reason is Reason.DISOWNED]
            planned = self._steps()
        return planned

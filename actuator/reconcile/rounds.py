"""The rounds of a reconcile: decide, record the intent, write, record the result, and decide again.

A crash before the intent is recorded has changed nothing. A crash after it leaves entries that are marked as not
applied, so the cluster does not pass for ready, and the next reconcile applies or prunes them. A deleted object keeps
its entry until it is known to be gone. So the inventory is all that must outlive a reconcile.

What is done and seen goes into the cluster's journal, which is written with the inventory (`steps/journal.py`).
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from actuator.cluster import clock
from actuator.cluster.inventory import write_inventory
from actuator.cluster.lease import LeaseHeld, holding_lease, read_free_lease
from actuator.cluster.write import send_writes
from actuator.model.errors import Failure
from actuator.model.inventory import Inventory
from actuator.model.objects import Body
from actuator.model.step import Reason
from actuator.reconcile.journal import JournalKeeper
from actuator.reconcile.reading import StateReader
from actuator.reconcile.result import Result
from actuator.reconcile.state import Fleet, State
from actuator.snapshot import Snapshot
from actuator.steps import Approvals, Inputs, steps
from actuator.steps.journal import Notes
from actuator.steps.record import Write, after_writes, gives_up_a_copy, next_intent, untried


class Rounds:
    """Makes every write to one cluster: to its objects, and to its inventory."""

    def __init__(self, name: str, fleet: Fleet, reader: StateReader, journal: JournalKeeper) -> None:
        self._name, self._fleet, self._turns = name, fleet, fleet.connections.turns
        self._reader, self._journal = reader, journal

    async def decide_and_write(self, state: State) -> None:
        """Write until nothing more can be done with the answers at hand."""
        async with self._turns.turn():
            await self._decide(state)
            intent = await self._next_intent(state)
            if intent and _only_records(state):  # which is not worth the two writes that the Lease costs
                await read_free_lease(state.connection.api)
                intent = await self._write_rounds(state, intent, _only_records)
            if intent:
                async with holding_lease(state.connection.api, self._fleet.options.lease_seconds):
                    await self._write_rounds(state, intent, lambda _: True)

    # Decide

    async def _decide(self, state: State) -> None:
        """Set the steps. Before one gives up a copy, read afresh what came from a cache, and decide again."""
        state.steps = await asyncio.to_thread(steps, self._inputs(state))
        if namespaces := {step.id.namespace for step in state.steps if step.awaits_pods} - state.live.pods.keys():
            state.live = await state.connection.reader.with_pods(state.live, namespaces)
            state.steps = await asyncio.to_thread(steps, self._inputs(state))
        to_send = untried(state.steps, state.writes) if state.is_cached else []
        if any(gives_up_a_copy(step, state.inventory) for step in to_send):
            await self._reader.read_live(state)
            await self._decide(state)

    def _inputs(self, state: State) -> Inputs:
        options, snapshot = self._fleet.options, state.snapshot
        return Inputs(
            plan=snapshot.plan,
            commit=snapshot.commit,
            inventory=state.inventory,
            live=state.live,
            history=self._fleet.snapshots,
            reports=state.answers | ({self._name: state.report} if state.report else {}),
            approvals=replace(
                Approvals.in_repo(snapshot.plan.repo),
                all_deletions=options.allow_deletes,
                adopt=options.adopt,
                rollback=options.rollback and not options.dry_run,
            ),
            freeze=state.freeze,
            scope=state.scope,
        )

    # Record the intent, write, record the result

    async def _write_rounds(
        self, state: State, intent: Inventory | None, may_go_on: Callable[[State], bool]
    ) -> Inventory | None:
        """Record, write and decide again for as long as allowed. Return the intent that is left."""
        if await self._reader.read_again_if_overtaken(state):
            await self._decide(state)
            intent = await self._next_intent(state)
        while intent and may_go_on(state):
            await self._record(
                state, intent, await asyncio.to_thread(self._note_intent, state, intent, clock.monotonic())
            )
            await self._write(state)
            await self._reader.report(state)
            await self._decide(state)
            intent = await self._next_intent(state)
        return intent

    async def _next_intent(self, state: State) -> Inventory | None:
        """Return the inventory to record before the next writes, or None if there is nothing to write or record."""
        if state.read_only:
            return None
        intent = await asyncio.to_thread(next_intent, self._inputs(state), state.steps, state.writes)
        return intent if untried(state.steps, state.writes) or intent != state.stored.inventory else None

    async def _write(self, state: State) -> None:
        """Send the untried writes, and record their results."""
        api, discovery, reader = state.connection
        to_send = untried(state.steps, state.writes)
        fleet = self._fleet

        async def decrypt(secret: Body, tenant: str) -> Body:
            return await fleet.decryptor.decrypt(secret, fleet.options.key_services, tenant, fleet.options.tenant_keys)

        writes = await send_writes(api, discovery, state.inventory.owner, to_send, state.live, fleet.progress, decrypt)
        writes = [
            item if item.error else item._replace(live=reader.remember(item.step.id, item.live)) for item in writes
        ]
        # A disowned object only loses its entry. That needs no request, but belongs in the result.
        state.writes += [*writes, *(Write(step) for step in state.steps if step.reason is Reason.DISOWNED)]
        inventory, live = await asyncio.to_thread(after_writes, state.inventory, state.live, writes)
        # A kind that a CRD has just brought was unknown when the cluster was read.
        state.live = replace(live, with_status=discovery.with_status)
        notes = self._journal.notes(inventory, live)
        await asyncio.to_thread(notes.sent, writes)
        await self._record(state, inventory, notes)

    async def _record(self, state: State, inventory: Inventory, notes: Notes) -> None:
        """Store an inventory with its journal, if either has changed. Only then are the recorded events dropped."""
        inventory = self._journal.stamped(inventory, notes)
        if inventory != state.stored.inventory:
            inventory = self._journal.trimmed(inventory)
            state.stored = await write_inventory(state.connection.api, state.stored, inventory)
        state.inventory = inventory
        self._journal.stored(notes)

    # Keep the journal

    async def trim_journal(self, snapshot: Snapshot) -> None:
        """Drop the events that the record has. If that fails, the next writer does it."""
        with suppress(Failure, LeaseHeld):
            api, _, reader = self._fleet.connections.open(snapshot.plan.clusters[self._name])
            async with self._turns.turn():
                stored = await reader.inventory(snapshot.owner, self._name)
                await read_free_lease(api)
                if (trimmed := self._journal.trimmed(stored.inventory)) != stored.inventory:
                    await write_inventory(api, stored, trimmed)

    def _note_intent(self, state: State, intent: Inventory, now: float) -> Notes:
        assert state.report
        notes = self._journal.notes(state.inventory, state.live)
        if intent.commit != notes.journal.commit:
            self._journal.see_health(notes, state.report, now)  # the last look at the commit that it had
            notes.arrived(intent.commit, state.report.unhealthy, self._fleet.snapshots.signers.get(intent.commit, ""))
        notes.about_to_send(untried(state.steps, state.writes), self._inputs(state))
        return notes

    async def note_what_is_seen(self, state: State, result: Result, snapshot: Snapshot) -> bool:
        """Note health, holds and a block. Return false if that could not be stored, and is left to the next time."""
        if state.read_only or not state.stored.version:
            return True
        assert result.report
        notes = await asyncio.to_thread(self._journal.notes, state.inventory, state.live)
        await asyncio.to_thread(self._journal.see_health, notes, result.report, clock.monotonic())
        notes.holds(result.report)
        if state.blocked:
            notes.blocked(snapshot.commit, state.blocked)
        try:
            if self._journal.stamped(state.inventory, notes) != state.stored.inventory:
                await read_free_lease(state.connection.api)  # so as not to overtake a writer that is at work
            await self._record(state, state.inventory, notes)
        except (Failure, LeaseHeld):
            return False
        return True


def _only_records(state: State) -> bool:
    """Return whether the next round changes nothing but an inventory that exists."""
    return bool(state.stored.version) and not untried(state.steps, state.writes)

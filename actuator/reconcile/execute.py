"""Carries steps out on one cluster, under its Lease."""

from collections.abc import Callable
from dataclasses import replace
from itertools import groupby

from actuator.cluster.concurrency import for_each
from actuator.cluster.errors import Refused
from actuator.cluster.inventory import write_inventory
from actuator.cluster.write import Writer, may_recreate
from actuator.model import catalog
from actuator.model.inventory import Entry, Inventory
from actuator.model.objects import CRD, ObjectId
from actuator.model.step import Action, Step
from actuator.reconcile.state import State
from actuator.steps.ownership import fingerprint


def intended(state: State, steps: list[Step], commit: str) -> Inventory:
    """The inventory to record before any write: whatever happens next, nothing that we made is unlisted."""
    return replace(state.inventory, commit=commit, entries={s.id: _intent(s, s.entry) for s in steps if s.entry})


def _intent(step: Step, entry: Entry) -> Entry:
    if step.action is not Action.APPLY:
        return entry
    return entry._replace(applied="", uid="" if may_recreate(step) else entry.uid)


class Execution:
    def __init__(self, state: State, on_done: Callable[[Step, str], None]) -> None:
        """`on_done` gets each write with its error, which is empty on success."""
        self._state, self._on_done = state, on_done
        self._owner = state.inventory.owner
        self._writer = Writer(state.api, state.discovery, self._owner)
        self._objects = dict(state.live.objects)
        self._entries: dict[ObjectId, Entry] = {}
        self._failed: dict[ObjectId, Step] = {}

    async def run(self, intent: Inventory, writes: list[Step]) -> None:
        """Leaves the state as the cluster now is."""
        await self._record(intent)
        self._entries = dict(intent.entries)
        for _, stage in groupby(writes, key=lambda step: (step.action, catalog.stage(step.id))):
            await for_each(list(stage), self._write)
        # A kind that a CRD has just brought was unknown when the cluster was read.
        with_status = self._state.discovery.with_status
        self._state.live = replace(self._state.live, objects=self._objects, with_status=with_status)
        await self._record(replace(intent, entries=self._entries))

    async def _record(self, inventory: Inventory) -> None:
        if inventory != self._state.stored.inventory:
            self._state.stored = await write_inventory(self._state.api, self._state.stored, inventory)

    async def _write(self, step: Step) -> None:
        try:
            await (self._apply(step) if step.action is Action.APPLY else self._delete(step))
            self._on_done(step, "")
        except Refused as error:
            self._failed[step.id] = step
            self._on_done(step, str(error))

    async def _apply(self, step: Step) -> None:
        live = self._objects[step.id] = await self._writer.apply(step, self._objects.get(step.id))
        if step.entry and not step.entry.leftover:
            self._entries[step.id] = step.entry._replace(
                uid=live["metadata"]["uid"], fields=fingerprint(live, self._owner)
            )
        if step.id.group_kind == CRD:
            await self._writer.await_kinds(live)

    async def _delete(self, step: Step) -> None:
        assert step.entry is not None
        if not step.entry.workload and (user := self._undeleted_workload(step.id.namespace)):
            raise Refused(0, {"message": f"it stays while {user} does"})
        if terminating := await self._writer.delete(step.id, step.entry.api_version, step.entry.uid):
            self._objects[step.id] = terminating
        else:
            del self._objects[step.id], self._entries[step.id]

    def _undeleted_workload(self, namespace: str) -> ObjectId | None:
        deletions = [step.entry for step in self._failed.values() if step.action is Action.DELETE]
        return next((e.id for e in deletions if e and e.workload and e.id.namespace == namespace), None)

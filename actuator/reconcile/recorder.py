"""Copies clusters' journals to the record, in batches and apart from every reconcile.

An event leaves its journal only once the record is known to have it, and the record's head says which it has. So a
crash at any point loses none and repeats none.
"""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from actuator.model.errors import Failure
from actuator.model.events import ClusterStatus, Journal
from actuator.model.record import Baseline, RecordHead, addition, by_cluster, needs_baseline, without_recorded
from actuator.source.git.record import RecordRepo

_BATCH_SECONDS = 2
_LONGEST_BACKOFF_SECONDS = 60
_TRIES = 3  # another writer may push between our fetch and our push
_MOST_STATUSES = 200


@dataclass(frozen=True)
class _Unrecorded:
    """What has been offered for one cluster."""

    journals: dict[str, Journal] = field(default_factory=dict)  # by id
    statuses: tuple[ClusterStatus, ...] = ()  # each where it stopped or started to be usable, and the last
    baseline: Baseline | None = None

    def with_status(self, status: ClusterStatus) -> "_Unrecorded":
        statuses = list(self.statuses[-_MOST_STATUSES:])
        if len(statuses) > 1 and bool(statuses[-1].error) == bool(statuses[-2].error):
            statuses.pop()
        return replace(self, statuses=(*statuses, status))

    def with_journal(self, journal: Journal) -> "_Unrecorded":
        return replace(self, journals=self.journals | {journal.id: journal})

    def ready_journals(self, cluster: str, head: RecordHead) -> list[Journal]:
        """Return the journals to record now. One that needs a baseline waits, or its gap would close without one."""
        covered = self.baseline and self.baseline.journal.id
        return [
            journal
            for journal in self.journals.values()
            if journal.id == covered or journal.cluster != cluster or not needs_baseline(head, journal)
        ]


class Recorder:
    """Takes what reconcilers offer, and appends it to the record."""

    def __init__(self, repo: RecordRepo) -> None:
        self._repo = repo
        self._unrecorded: dict[tuple[str, str], _Unrecorded] = {}  # by owner and cluster
        self._heads: dict[str, RecordHead] = {}  # by cluster, as the status repo is known to have them
        self._appending = threading.Lock()  # the thread of a flush that is cancelled goes on
        self._is_offered = asyncio.Event()

    def unrecorded(self, journal: Journal) -> Journal:
        """Return a journal without the events that the record is known to have."""
        return without_recorded(journal, self._heads)

    def may_need_baseline(self, journal: Journal) -> bool:
        """Return whether to offer a baseline with a journal. Before the first flush, the record may lack anything."""
        return needs_baseline(self._heads.get(journal.cluster, RecordHead()), journal)

    def offer_baseline(self, owner: str, baseline: Baseline) -> None:
        """Take what runs on a cluster, for a record that lacks the start of the cluster's journal."""
        key = owner, baseline.journal.cluster
        self._unrecorded[key] = replace(self._unrecorded.get(key, _Unrecorded()), baseline=baseline)

    def offer(self, owner: str, status: ClusterStatus, journal: Journal | None) -> None:
        """Take a cluster's status, and its journal as the inventory holds it."""
        key = owner, status.cluster
        self._unrecorded[key] = self._unrecorded.get(key, _Unrecorded()).with_status(status)
        for name, part in by_cluster(journal).items() if journal else ():
            self._unrecorded[owner, name] = self._unrecorded.get((owner, name), _Unrecorded()).with_journal(part)
        self._is_offered.set()

    def journal_length(self, owner: str, cluster: str) -> int:
        """Return how many events and objects are in the journals that were offered for a cluster since the flush."""
        journals = self._unrecorded.get((owner, cluster), _Unrecorded()).journals.values()
        return sum(1 + len(event.objects) for journal in journals for event in journal.events)

    async def flush(self) -> None:
        """Append all that has been offered. Raises Failure, and then keeps what could not be appended."""
        batch = dict(self._unrecorded)
        errors = await asyncio.to_thread(self._append_with_retries, batch)
        for key, written in batch.items():
            if key not in errors and self._unrecorded[key] is written:
                del self._unrecorded[key]
        if errors:
            raise next(iter(errors.values()))

    async def run(self, on_outcome: Callable[[Failure | None], None]) -> None:
        """Flush whenever something has been offered, until cancelled. Each flush is told of, with its error."""
        delay = _BATCH_SECONDS
        while await self._is_offered.wait():
            await asyncio.sleep(delay)
            self._is_offered.clear()
            try:
                await self.flush()
                on_outcome(None)
                delay = _BATCH_SECONDS
            except Failure as error:
                on_outcome(error)
                delay = min(2 * delay, _LONGEST_BACKOFF_SECONDS)
                self._is_offered.set()

    def _append_with_retries(self, batch: dict[tuple[str, str], _Unrecorded]) -> dict[tuple[str, str], Failure]:
        with self._appending:
            self._repo.follow(cluster for _, cluster in batch)
            for _ in range(_TRIES - 1):
                self._repo.fetch()  # outside the try, since a remote that is down is not worth trying again now
                with suppress(Failure):
                    return self._append(batch)
            self._repo.fetch()
            return self._append(batch)

    def _append(self, batch: dict[tuple[str, str], _Unrecorded]) -> dict[tuple[str, str], Failure]:
        """Append a batch. Return the errors of the branches that cannot be read, which stop no other."""
        additions, errors = {}, {}
        for (owner, cluster), item in batch.items():
            try:
                head = self._heads[cluster] = self._repo.head(owner, cluster)
            except Failure as error:
                errors[owner, cluster] = error
                continue
            if found := addition(head, item.ready_journals(cluster, head), item.statuses, item.baseline):
                additions[owner, cluster] = found
        if additions:
            self._repo.append(additions)
        self._heads |= {cluster: found.head for (_, cluster), found in additions.items()}
        return errors

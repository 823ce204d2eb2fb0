"""What the reconcilers of a process share, and the values that the stages of one reconcile take and return."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

from actuator.cluster.inventory import StoredInventory
from actuator.model.at_apply import Renders
from actuator.model.inventory import Inventory
from actuator.model.live import Live
from actuator.model.objects import ObjectId
from actuator.model.progress import Progress, no_progress
from actuator.model.report import Answer, Report
from actuator.model.step import Step
from actuator.reconcile.connections import Connections
from actuator.reconcile.event_writer import EventWriter
from actuator.reconcile.recorder import Recorder
from actuator.reconcile.reports import Reports
from actuator.reconcile.result import SyncOptions
from actuator.reconcile.schedule import RetryPolicy
from actuator.snapshot import Snapshot, Snapshots
from actuator.source.builders.sops import Decryptor
from actuator.steps import Restriction
from actuator.steps.scope import Scope


@dataclass(frozen=True)
class Fleet:
    """What the reconcilers of one process share: the repo, the ways to reach clusters, and the user's options."""

    snapshots: Snapshots
    connections: Connections
    reports: Reports
    options: SyncOptions
    retry: RetryPolicy
    progress: Progress = no_progress  # counts writes
    decryptor: Decryptor = field(default_factory=Decryptor)
    recorder: Recorder | None = None  # where a status repo keeps the record
    event_writer: EventWriter | None = None


@dataclass(frozen=True)
class Goal:
    """What a cluster is to have now."""

    snapshot: Snapshot  # an earlier one than the desired, while a cluster wave blocks that
    restriction: Restriction | None
    read_only: bool
    blocked: str = ""  # why the desired commit may not enter
    blocked_by: Mapping[str, Answer] = field(default_factory=dict)  # the answers that keep it out, by cluster


@dataclass(frozen=True)
class Narrowing:
    """The part of a cluster that a reconcile looks at when it goes on from the previous one."""

    scope: Scope
    objects: Set[ObjectId]  # that were read again; the health of all others stands
    standing: Sequence[Step]  # the earlier steps for the obsolete objects outside the scope


@dataclass(frozen=True)
class Seen:
    """What a reconcile knows of its cluster and of others, at one moment."""

    stored: StoredInventory
    inventory: Inventory  # as it is to be stored: under the SyncTarget's present name, and rebuilt if it was lost
    live: Live
    report: Report
    is_cached: bool  # the live objects and the answers may come from caches
    answers: Mapping[str, Answer] = field(default_factory=dict)  # of other clusters
    narrowing: Narrowing | None = None
    renders: Renders = field(default_factory=Renders)


@dataclass(frozen=True)
class Round:
    """The steps that lead from what was seen to the goal."""

    goal: Goal
    seen: Seen
    steps: Sequence[Step]

    @property
    def standing(self) -> Sequence[Step]:
        """Return the steps of an earlier reconcile that this round has not decided again."""
        return self.seen.narrowing.standing if self.seen.narrowing else ()

    def may_change(self, prune: Step) -> bool:
        """Return whether an obsolete object's fate depends on more than the object, unlike a protected one's."""
        return not (prune.is_left_for_good and prune.id in self.seen.live.objects)

    @property
    def awaited(self) -> set[str]:
        """Return the other clusters whose reports could change a step."""
        return {name for step in self.steps for name in step.awaits} - {self.seen.inventory.cluster}

    @property
    def unsettled(self) -> set[ObjectId]:
        """Return the desired objects that are not both current and healthy."""
        waiting = {step.id for step in self.steps if not step.is_settled and not step.is_obsolete}
        return waiting | {item.object for item in self.seen.report.unhealthy}

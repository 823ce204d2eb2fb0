"""A step: what a sync does about one object, and why."""

from dataclasses import dataclass
from enum import StrEnum

from actuator.model.inventory import Entry
from actuator.model.objects import Body, ObjectId


class Action(StrEnum):
    """What is done about an object."""

    APPLY = "apply"
    DELETE = "delete"
    KEEP = "keep"
    WAIT = "wait"  # ends by itself
    HOLD = "hold"  # needs a person


class Reason(StrEnum):
    """Why it is done."""

    NEW = "new"
    CHANGED = "changed"
    DRIFTED = "drifted"
    ADOPTED = "adopted"
    CURRENT = "current"
    MOVED = "moved"
    REMOVED = "removed"
    PENDING = "pending"
    PROTECTED = "protected"
    PAUSED = "paused"
    CLAIMED = "claimed"  # by another tool or repo
    GONE = "gone"
    DISOWNED = "disowned"  # no longer provably ours
    UNREADABLE = "unreadable"
    IN_USE = "in use"
    SHARE = "share"
    SIZE = "size"  # an autoscaled workload arrives as large as its old copy is
    TERMINATING = "terminating"
    FROZEN = "frozen"  # an older commit is being enforced, or its tenant's files have errors
    BUDGET = "budget"
    STATEFUL = "stateful"
    REJECTED = "rejected"  # what may replace it could not be applied
    HOOK = "hook"
    ORDER = "order"  # a dependency, a hook or a sync wave comes first
    UNKNOWN = "unknown"  # a later version's reason, in an agent's report


@dataclass(frozen=True, slots=True)
class Step:
    """The decision about one object on one cluster."""

    action: Action
    id: ObjectId
    reason: Reason
    entry: Entry | None  # what the inventory records once the step is done, or for a deletion until it is
    detail: str = ""
    body: Body | None = None  # what to apply
    shared: bool = False  # a Namespace that is not ours alone, so no field is taken from anyone
    awaits: tuple[str, ...] = ()  # the clusters whose reports could change this step
    awaits_pods: bool = False  # the pods in its namespace could change it
    approval_commit: str | None = None  # an Approval that names this commit releases it
    tenant: str = ""  # whose object a write is for
    user: str = ""  # whom a write impersonates

    @property
    def writes(self) -> bool:
        return self.action in (Action.APPLY, Action.DELETE)

    @property
    def is_current(self) -> bool:
        """Return whether the object is as git has it, so that there is nothing to tell."""
        return self.reason is Reason.CURRENT

    @property
    def is_settled(self) -> bool:
        """Return whether only a commit, or a change to the object itself, can give it another step."""
        return self.is_current and not self.awaits

    @property
    def is_obsolete(self) -> bool:
        """Return whether the plan no longer puts the object on the cluster."""
        return self.entry is not None and self.entry.obsolete

    @property
    def is_repair(self) -> bool:
        """Return whether it undoes drift."""
        return self.reason is Reason.DRIFTED

    @property
    def is_blocked(self) -> bool:
        """Return whether a Blocker stops it. Any commit may end that, even one that changes nothing here."""
        return self.action in (Action.WAIT, Action.HOLD) or self.reason is Reason.PENDING

    @property
    def is_unreadable(self) -> bool:
        """Return whether it waits because a read has failed."""
        return self.reason is Reason.UNREADABLE

    @property
    def ends_by_itself(self) -> bool:
        """Return whether it is a wait that time can end. What is kept for another object follows that object's step."""
        return self.action is Action.WAIT and (self.reason is not Reason.IN_USE or self.awaits_pods)

    @property
    def needs_person(self) -> bool:
        """Return whether the object stays as it is until a person acts."""
        return self.action is Action.HOLD or self.reason is Reason.PAUSED

    @property
    def is_left_for_good(self) -> bool:
        """Return whether an obsolete object is gone, or is never going to be deleted."""
        return self.reason in (Reason.PROTECTED, Reason.GONE, Reason.DISOWNED)

    @property
    def is_disowned(self) -> bool:
        """Return whether the object only loses its entry, which takes no request."""
        return self.reason is Reason.DISOWNED

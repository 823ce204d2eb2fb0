"""A large inventory is stored as its changes since a base: an earlier inventory that was stored whole.

The journal's events that the base has are only named, so that a long wait for the record makes no write larger.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import takewhile

from actuator.model.entry import Entry
from actuator.model.events import ClusterEvent, Journal
from actuator.model.inventory import Inventory
from actuator.model.objects import ObjectId


@dataclass(frozen=True)
class SinceBase:
    """Where an inventory differs from its base."""

    objects: frozenset[ObjectId] = frozenset()  # whose entries were added, changed or removed
    # For all other entries: new keys of groups, by old. A group's key changes whenever it gains or loses a member.
    groups: Mapping[str, str] = field(default_factory=dict)
    base_events: tuple[ClusterEvent, ...] = ()  # of the base's journal, those that may still wait

    def size(self, journal: Journal | None) -> int:
        """Return about how many objects must be stored beside the base, with this journal."""
        events = journal.events[self.events_in_base(journal) :] if journal else ()
        return max(len(self.objects) + len(self.groups), sum(1 + len(event.objects) for event in events))

    def events_in_base(self, journal: Journal) -> int:
        """Return how many of a journal's first events the base has."""
        by_number = {event.number: event for event in self.base_events}
        # Only the very same object is taken for the same event, which spares a comparison of its contents.
        return len(list(takewhile(lambda event: by_number.get(event.number) is event, journal.events)))

    def followed_by(self, old: Inventory, new: Inventory) -> "SinceBase":
        """Return the changes that lead from the base to `new`, where these lead to `old`."""
        before, after = old.entries, new.entries
        changed = _differing(before, after)
        renamed = _new_group_keys([(before[key], after[key]) for key in changed if key in before and key in after])
        if renamed:
            unchanged = (key for key, entry in before.items() if not renamed.keys().isdisjoint(entry.groups))
            doubtful = {*changed, *unchanged}
            changed = [key for key in doubtful if key not in before or before[key].regrouped(renamed) != after.get(key)]
        groups = renamed | {first: renamed.get(last, last) for first, last in self.groups.items()}
        waiting = new.journal.events[: self.events_in_base(new.journal)] if new.journal else ()
        return SinceBase(self.objects.union(changed), groups, waiting)


def _differing(before: Mapping[ObjectId, Entry], after: Mapping[ObjectId, Entry]) -> list[ObjectId]:
    """Return the ids whose entries differ. Most entries are the very same objects, which is quickest to check."""
    changed = [key for key, entry in after.items() if (was := before.get(key)) is not entry and was != entry]
    has_lost_none = len(before) == len(after) - sum(key not in before for key in changed)
    return changed if has_lost_none else [*changed, *(key for key in before if key not in after)]


def _new_group_keys(pairs: list[tuple[Entry, Entry]]) -> dict[str, str]:
    """Return, for each group key that some entries have lost, the one that most of them got in its place."""
    swaps = Counter(swap for was, now in pairs for swap in zip(was.groups, now.groups, strict=False))
    commonest = dict(sorted(swaps, key=lambda swap: (swaps[swap], swap)))
    return {old: new for old, new in commonest.items() if old != new}

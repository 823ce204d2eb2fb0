"""Where a hook stands in its app's queue."""

from typing import NamedTuple

from actuator.model.entry import Entry
from actuator.model.hooks import Phase


class Place(NamedTuple):
    """An object's place in its app's queue. Objects with the same place go together."""

    rank: int  # of its phase
    sync_wave: int
    name: str = ""  # only of a hook that runs alone


def rank_of(phase: str) -> int:
    return list(Phase).index(Phase(phase))


def place_of_hook(entry: Entry) -> Place:
    """Return the place of a hook's next run."""
    assert entry.hook
    name = entry.id.name if entry.hook.runs_alone else ""
    return Place(rank_of(entry.hook.phases[0]), entry.membership.sync_wave, name)

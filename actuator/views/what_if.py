"""Shows what would happen if clusters were lost."""

from dataclasses import replace
from datetime import datetime, timedelta

from actuator.brains.observation import Observation
from actuator.decide.message import change_lines
from actuator.decide.what_if import LossOutcome, UnplacedGroup
from actuator.model.objects import Body
from actuator.model.quantity import show_requests
from actuator.model.words import counted, listing
from actuator.views.decide import change_json, load_json, show_unplaced
from actuator.views.terminal import note, say, say_table

_MOST_DETAILED = 5  # losses
_MOST_UNPLACED = 10  # for each of those


def note_record(recorded_at: datetime, now: datetime) -> None:
    """Say on stderr how old the recorded capacity is."""
    age = max(now - recorded_at, timedelta())
    hours = age // timedelta(hours=1)
    ago = counted(hours, "hour") if hours else "under an hour"
    if age.days > 1:
        ago = counted(age.days, "day")
    note(
        f"Offline: capacity is as recorded {ago} ago, at {recorded_at:%Y-%m-%d %H:%M} UTC. "
        "A cluster that the record lacks has its SyncTarget's status.allocatable."
    )


def show_outcome(outcome: LossOutcome) -> None:
    """Print what would move where after one loss, the load that results, and what would have no place."""
    for line in change_lines(outcome.changes):
        say(line)
    if changed := [each for each in outcome.clusters if each.is_changed and each.state != "lost"]:
        say()
        say_table(["cluster", "load before", "after"], ([c.name, c.before or "", c.after or ""] for c in changed))
        say()
    _show_unplaced_groups(outcome, len(outcome.unplaced))
    lost = listing(sorted(outcome.loss.clusters))
    if outcome.unplaced:
        say(f"The fleet would not survive the loss of {lost}: {_summary(outcome)}.", "red")
    else:
        say(f"The fleet would survive the loss of {lost}, with {counted(len(outcome.changes), 'change')}.", "green")


def show_outcomes(outcomes: list[LossOutcome]) -> None:
    """Print a row for each loss, and the details of the worst."""
    say_table(["loss of", "survives", "moves to", "fullest after", "no place", "short of"], map(_row, outcomes))
    failing = sorted((each for each in outcomes if each.unplaced), key=lambda each: -len(each.unplaced))
    shown: set[str] = set()  # a group that fits nowhere at all would come up under every loss
    for outcome in failing[:_MOST_DETAILED]:
        if unplaced := [item for item in outcome.unplaced if item.name not in shown]:
            say(f"\nWithout {outcome.loss.name}, {_summary(outcome)}:", "bold")
            _show_unplaced_groups(replace(outcome, unplaced=unplaced), _MOST_UNPLACED)
            shown.update(item.name for item in unplaced)
    if failing:
        verdict = f"The fleet would not survive {len(failing)} of these {len(outcomes)} losses"
        say(f"\n{verdict}; --without {failing[0].loss.name} shows one in full.", "red")
    else:
        say(f"\nThe fleet would survive any one of these {len(outcomes)} losses.", "green")


def _row(outcome: LossOutcome) -> list[object]:
    remaining = [(each.after.share, each.name) for each in outcome.clusters if each.after and each.state != "lost"]
    share, fullest = max(remaining, default=(0, ""))
    destinations = {
        name for change in outcome.changes for name, gain in change.load.items() if gain.get("pods", 0) >= 0
    }
    return [
        outcome.loss.name,
        "no" if outcome.unplaced else "yes",
        listing(sorted(destinations - outcome.loss.clusters), 2),
        f"{fullest} {share:.0%}" if fullest else "",
        len(outcome.unplaced) or "",
        ", ".join(show_requests(outcome.short)),
    ]


def _show_unplaced_groups(outcome: LossOutcome, most: int) -> None:
    for item in outcome.unplaced[:most]:
        show_unplaced(item.name, item.why, {k: v for k, v in item.shortfalls.items() if k not in outcome.loss.clusters})
    if len(outcome.unplaced) > most:
        say(f"And {counted(len(outcome.unplaced) - most, 'more group')}")
    for text in outcome.notes[:most]:
        say(f"Note: {text}")


def _summary(outcome: LossOutcome) -> str:
    """Return how many groups lack room and how much, and how many no brain can move."""
    roomless = sum(item.reason == "no room" for item in outcome.unplaced)
    parts = []
    if roomless:
        needs = " and ".join(show_requests(outcome.short))
        parts.append(f"{counted(roomless, 'group')} would find no room" + (f", for {needs}" if needs else ""))
    if fixed := len(outcome.unplaced) - roomless:
        parts.append(f"no brain could move {counted(fixed, 'group')}")
    return ", and ".join(parts)


def what_if_json(brain: str, outcomes: list[LossOutcome], seen: Observation, recorded_at: datetime | None) -> Body:
    """Return the answer as JSON. `changes` and `unplaced` hold those of every loss, each marked with its loss."""
    return {
        "brain": brain,
        "survives": not any(outcome.unplaced for outcome in outcomes),
        "offline": seen.offline,
        "recordedAt": recorded_at.isoformat() if recorded_at else None,
        "unknown": dict(seen.errors),
        "losses": [
            {
                "name": outcome.loss.name,
                "clusters": sorted(outcome.loss.clusters),
                "survives": not outcome.unplaced,
                "short": outcome.short,
                "load": [load_json(cluster) for cluster in outcome.clusters if cluster.is_changed],
                "notes": list(outcome.notes),
            }
            for outcome in outcomes
        ],
        "changes": [{"loss": each.loss.name, **change_json(change)} for each in outcomes for change in each.changes],
        "unplaced": [{"loss": each.loss.name, **_unplaced_json(item)} for each in outcomes for item in each.unplaced],
    }


def _unplaced_json(item: UnplacedGroup) -> Body:
    details = {"why": item.why, "shortfalls": item.shortfalls, "requests": item.requests}
    return {"group": item.name, "reason": item.reason, **details}

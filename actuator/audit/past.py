"""Plans of earlier commits, some of which may be invalid."""

from datetime import datetime

from actuator.model.errors import UsageError
from actuator.model.plan import Plan
from actuator.plan import make_plan
from actuator.source.checkout import Checkout


def last_valid(checkout: Checkout, commit: str) -> tuple[str, Plan]:
    """What a reconciler at this commit enforces: it, or the nearest valid commit before it."""
    for candidate in checkout.git.run("rev-list", "--first-parent", "--max-count=200", commit, "--").split():
        try:
            return candidate, make_plan(checkout.load(candidate))
        except UsageError:
            continue
    return commit, make_plan(checkout.load(commit))  # raises, with that commit's faults


def commit_at(checkout: Checkout, tip: str, time: datetime) -> str:
    before = f"--min-age={int(time.timestamp())}"
    if commit := checkout.git.run("rev-list", "-1", "--first-parent", before, tip, "--"):
        return commit
    remedy = "this clone is shallow, so run git fetch --unshallow" if checkout.git.is_shallow else "choose a later date"
    raise UsageError(f"there is no commit by {time:%Y-%m-%d %H:%M} UTC; {remedy}")

"""Reads the revision that the options name."""

from pathlib import Path

from actuator.cli.options import parse_date
from actuator.model.errors import UsageError
from actuator.model.plan import Plan
from actuator.snapshot import Snapshot, Snapshots
from actuator.source.checkout import Checkout, LocalCheckout
from actuator.source.git.signatures import Keys
from actuator.views.tenants import show_frozen_tenants
from actuator.views.terminal import note


def read_plan(snapshots: Snapshots, rev: str | None, at: str | None = None) -> tuple[str | None, Plan]:
    """Return the commit that --rev and --at name, and its plan. The commit is None for the working tree."""
    checkout = snapshots.checkout
    commit = checkout.resolve(rev) if rev else None
    if at is None:
        return commit, snapshots.plan(commit).complete()
    then = snapshots.commit_at(commit or checkout.head(), parse_date(at))
    commit, plan = snapshots.last_valid(then, past=True)
    note(f"As of commit {commit[:8]}" + (f", since {then[:8]} is invalid." if commit != then else "."))
    show_frozen_tenants(plan)
    return commit, plan


def plan_of_revision(snapshots: Snapshots, rev: str | None, at: str | None = None) -> Plan:
    """Return the plan of the revision that --rev and --at name."""
    return read_plan(snapshots, rev, at)[1]


def note_uncommitted(checkout: Checkout) -> None:
    """Warn if the working tree has changes that the command will not read."""
    if checkout.has_uncommitted_changes():
        note("The working tree has uncommitted changes; only what is committed is read.", "yellow")


def head_snapshot(snapshots: Snapshots) -> Snapshot:
    """Return the branch's last commit with its plan, and warn of uncommitted changes."""
    snapshot = snapshots.head()
    note_uncommitted(snapshots.checkout)
    return snapshot


def keys_for(
    checkout: Checkout, allowed_signers: Path | None, gpg_keyring: Path | None, signing_key: str | None = None
) -> Keys:
    """Return the keys that the options name. Raises UsageError for a file that is missing, or is in the repo."""
    for file in filter(None, (allowed_signers, gpg_keyring)):
        if not file.is_file():
            raise UsageError(f"{file} is not a file; name the one that lists the allowed keys")
        folders = (file.absolute().parent.resolve(), file.resolve())  # where it is, and where it leads if it is a link
        if isinstance(checkout, LocalCheckout) and any(path.is_relative_to(checkout.top) for path in folders):
            raise UsageError(f"{file} is inside the repo, so a commit could allow itself; keep it elsewhere")
    return Keys(allowed_signers and allowed_signers.absolute(), gpg_keyring and gpg_keyring.absolute(), signing_key)

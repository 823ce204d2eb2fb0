"""Keeps one pull request, from a bot branch, in step with what the brain proposes.

A run keeps no state of its own. It reads the forge, and a hidden marker in each pull request's description. Then:

1. While the pull request that it waits for is open, it closes its own, since the two could promise the same room.
2. If a person has pushed to the branch, or a cluster in the open pull request cannot be observed, it does nothing.
3. If there is nothing to propose, or a person has rejected the same changes, it closes the open pull request.
4. If the open pull request has the same changes on the same base, it does nothing.
5. Otherwise it replaces the branch's commit, and then opens or updates the pull request.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from actuator.audit.diff import Diff
from actuator.audit.preview import diff_plans
from actuator.decide.commit import make_commit
from actuator.decide.message import title
from actuator.decide.publish import Published, Recommend, remote_of, remote_snapshot
from actuator.decide.recommendation import Recommendation
from actuator.forge import Forge, Pull
from actuator.model.errors import UsageError
from actuator.model.objects import digest
from actuator.snapshot import Snapshots
from actuator.source.git.repository import BOT_EMAIL

# Not "reopen it": GitHub refuses that once the branch has been rewritten.
_HOW_TO_UNDO = "to undo that, delete the first line of its description"
_CLOSING_NOTE = "Closed by the actuator: the brain no longer proposes this."

# Returns the description, given the recommendation and what its commit changes in the plan.
Describe = Callable[[Recommendation, Diff], str]


class _Marker(NamedTuple):
    """The hidden first line of a pull request's description: all that one run knows of an earlier one."""

    content: str  # see _content_key
    clusters: list[str]  # the sources and destinations of its changes

    @classmethod
    def read(cls, pull: Pull | None) -> "_Marker | None":
        """Return the pull request's marker, or None if it has none."""
        if pull is None:
            return None
        match = re.search(r"<!-- actuator version=1 content=(\w+) clusters=(\S*) -->", pull.body)
        return cls(match[1], match[2].split(",")) if match else None

    def __str__(self) -> str:
        return f"<!-- actuator version=1 content={self.content} clusters={','.join(self.clusters)} -->"


class _BranchTip(NamedTuple):
    """The last commit of the bot branch on the remote."""

    commit: str | None  # None if the branch does not exist
    parents: tuple[str, ...] = ()
    by_bot: bool = True


def reconcile_pull_request(
    snapshots: Snapshots,
    recommend: Recommend,
    forge: Forge,
    branch: str,
    describe: Describe,
    wait_for: str | None = None,
) -> Published:
    """Decide on the remote branch's tip, and open, update or close the pull request from `branch` to match."""
    checkout = snapshots.checkout
    if branch == checkout.branch_name():
        raise UsageError(f"--bot-branch is rewritten on every run, so it cannot be {branch} itself")
    if branch == wait_for:
        raise UsageError("--wait-for names this run's own --bot-branch; name that of the other run")
    snapshot = remote_snapshot(snapshots)
    pulls = forge.pulls(branch, checkout.branch_name())
    current = _open_pull(pulls)
    url = current.url if current else None
    tip = _fetch_tip(snapshots, branch)
    recommendation = recommend(snapshot)
    key = _content_key(recommendation)

    if tip.by_bot and wait_for and (urgent := _open_pull(forge.pulls(wait_for, checkout.branch_name()))):
        if current:
            _close(forge, current, f"Closed by the actuator until {urgent.url} is merged or closed.")
        closed = f" Closed {url} meanwhile." if current else ""
        return Published(recommendation, f"Nothing is raised until {urgent.url} is merged or closed.{closed}")
    if why := _reason_to_leave_alone(tip, pulls, current, recommendation):
        return Published(recommendation, f"Left {url or branch} alone: {why}.", pull_request=url)
    rejected = next((pull for pull in pulls if _is_rejection(pull, key)), None)
    if recommendation.is_empty or rejected:
        sentences = []
        if rejected:
            sentences.append(f"Not raised again: {rejected.url} proposed the same and was closed; {_HOW_TO_UNDO}.")
        if current:
            _close(forge, current, _CLOSING_NOTE)
            sentences.append(f"Closed {url}, which is moot.")
        return Published(recommendation, " ".join(sentences))
    is_on_base = tip.parents == (snapshot.commit,)
    if _describes(current, key) and is_on_base and _branch_has_changes(snapshots, tip, recommendation):
        return Published(recommendation, f"{url} is up to date.", tip.commit, url)

    commit = make_commit(snapshots, snapshot, recommendation)
    clusters = sorted({name for change in recommendation.changes for name in change.clusters})
    diff = diff_plans(snapshot.plan, snapshots.at(commit).plan, recommendation.problem)
    body = f"{_Marker(key, clusters)}\n{describe(recommendation, diff)}"
    remote_of(checkout).push(checkout.git, commit, f"refs/heads/{branch}", replacing=tip.commit or "")
    if current:
        forge.update(current.number, title(recommendation), body)
        return Published(recommendation, f"Updated {url}.", commit, url)
    url = forge.open(branch, checkout.branch_name(), title(recommendation), body).url
    return Published(recommendation, f"Opened {url}.", commit, url)


def _open_pull(pulls: list[Pull]) -> Pull | None:
    return next((pull for pull in pulls if pull.is_open), None)


def _close(forge: Forge, pull: Pull, note: str) -> None:
    """Close a pull request. Its marker goes, so that our own closing is never taken for a rejection."""
    forge.update(pull.number, "Decisions that are no longer proposed", note, close=True)


def _fetch_tip(snapshots: Snapshots, branch: str) -> _BranchTip:
    git, remote = snapshots.checkout.git, remote_of(snapshots.checkout)
    if (commit := remote.tip(git, branch)) is None:
        return _BranchTip(None)
    remote.fetch(git, f"refs/heads/{branch}")
    committer, parents = git.committer_and_parents(commit)
    return _BranchTip(commit, parents, committer == BOT_EMAIL)


def _describes(pull: Pull | None, key: str) -> bool:
    """Return whether the pull request's marker has this content key."""
    marker = _Marker.read(pull)
    return marker is not None and marker.content == key


def _is_rejection(pull: Pull, key: str) -> bool:
    """Return whether a person closed a pull request with the same changes, without merging it."""
    return not pull.is_open and not pull.merged and _describes(pull, key)


def _reason_to_leave_alone(
    tip: _BranchTip, pulls: list[Pull], current: Pull | None, recommendation: Recommendation
) -> str | None:
    """Return why neither the branch nor its pull request may be touched, or None if they may."""
    # A closed pull request keeps its commits on the forge, so its branch may be used again.
    if not tip.by_bot and (current or all(pull.commit != tip.commit for pull in pulls)):
        return "a person has pushed to it"
    observation = recommendation.observation
    unknown = observation.errors.keys() - observation.lost
    if recommendation.problem.signal == "usage":
        unknown |= {name for name, capacity in observation.capacities.items() if capacity.usage is None}
    marker = _Marker.read(current)
    if marker and (unknown_and_affected := unknown.intersection(marker.clusters)):
        return f"{min(unknown_and_affected)} cannot be observed just now"
    return None


def _branch_has_changes(snapshots: Snapshots, tip: _BranchTip, recommendation: Recommendation) -> bool:
    """Return whether the branch makes these changes. A run may have died between pushing and describing."""
    snapshot = snapshots.earlier(tip.commit) if tip.commit else None
    if snapshot is None:
        return not recommendation.changes
    decided = {group.id: group.decision.spec.describe() for group in snapshot.plan.groups if group.decision}
    return all(
        decided.get(change.group.id) == (None if change.targets == () else change.destination)
        for change in recommendation.changes
    )


def _content_key(recommendation: Recommendation) -> str:
    """Return a hash of the changes, which leaves out their reasons, since the figures in those vary from run to run.

    It includes each purpose, so that rejecting a rebalance does not also reject a failover to the same cluster.
    """
    moves = sorted(
        (change.name, change.source or "", change.destination, change.purpose) for change in recommendation.changes
    )
    return digest([moves, sorted(decision.where.file for decision in recommendation.stale_decisions)])

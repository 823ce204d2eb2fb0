"""Makes the decision commit. It changes only files under decisions/, and no branch or working file."""

import posixpath
import textwrap

from actuator.decide.propose import Advice, Change
from actuator.model.errors import Failure, InvalidRepo, counted
from actuator.model.kinds import Decision
from actuator.model.kinds.own import DECISIONS
from actuator.model.objects import digest
from actuator.reconcile.release import Release, Releases
from actuator.source.decisions import decision_name, decision_text
from actuator.source.record import Record
from actuator.source.tree import Type

_MOST_LISTED = 200


def make_commit(releases: Releases, release: Release, advice: Advice) -> str:
    checkout = releases.checkout
    tree = checkout.tree(release.commit)
    has_folder = tree.entries(tree.root).get(DECISIONS) is Type.FOLDER
    taken = (
        {name.rpartition(".")[0] for name in tree.entries(posixpath.join(tree.root, DECISIONS))}
        if has_folder
        else set()
    )
    taken |= {decision.name for decision in release.plan.repo.all(Decision)}
    files: dict[str, str | None] = {decision.where.file: None for decision in advice.tidied}
    for change in advice.changes:
        old = change.group.decision
        name = old.name if old else decision_name(change.group.id, taken)
        taken.add(name)
        extra = {"brain": advice.brain, "reason": change.reason, "decidedAt": f"{advice.seen.time:%Y-%m-%dT%H:%M:%SZ}"}
        files[old.where.file if old else f"{DECISIONS}/{name}.yaml"] = decision_text(
            name, change.group, change.destination, extra
        )
    checked = {item.group for item in advice.proposal.assignments}
    assigned = {change.name: change.destination for change in advice.changes if change.name in checked}
    record = Record(time=advice.seen.time, brain=advice.brain, problem=advice.problem, assigned=assigned)
    files[record.path] = record.encode()
    changes = {posixpath.join(checkout.root, path): text for path, text in files.items()}
    commit = checkout.git.commit(release.commit, changes, f"{title(advice)}\n\n{_body(advice)}\n")
    try:
        releases.at(commit)
    except InvalidRepo as error:
        raise Failure(f"these decisions would make the repo invalid, so nothing was written: {error}") from error
    return commit


def content_key(advice: Advice) -> str:
    """The same for the same choices, whatever the figures. To reject a rebalance is not to reject a failover."""
    moves = sorted((change.name, change.source or "", change.destination, change.purpose) for change in advice.changes)
    return digest([moves, sorted(decision.where.file for decision in advice.tidied)])


def headline(change: Change) -> str:
    if change.source:
        return f"Move {change.name} from {change.source} to {change.destination}"
    return f"Place {change.name} on {change.destination}"


def title(advice: Advice) -> str:
    if len(advice.changes) == 1:
        return headline(advice.changes[0])
    moves = sum(bool(change.source) for change in advice.changes)
    counts = {"place": len(advice.changes) - moves, "move": moves}
    parts = [f"{verb} {counted(number, 'group')}" for verb, number in counts.items() if number]
    return " and ".join(parts).capitalize() or f"Tidy away {counted(len(advice.tidied), 'Decision')}"


def explanation(advice: Advice) -> list[str]:
    lines = []
    for change in advice.changes[:_MOST_LISTED]:
        lines.append(f"{headline(change)}: {change.reason}")
        lines += [f"  not {name}: it {text}" for name, text in list(change.rejected.items())[:10]]
    if len(advice.changes) > _MOST_LISTED:
        lines.append(f"And {len(advice.changes) - _MOST_LISTED} more, each with its reason in its file")
    return lines + [f"Delete {decision.where.file}: its group is gone" for decision in advice.tidied]


def _body(advice: Advice) -> str:
    lines = [textwrap.fill(line, 72, subsequent_indent="    ", break_on_hyphens=False) for line in explanation(advice)]
    return "\n".join([*lines, "", f"Decided-by: {advice.brain}"])

"""Makes the decision commit. It changes only files under decisions/."""

import posixpath

from actuator.decide.message import commit_message
from actuator.decide.recommendation import Recommendation
from actuator.model.errors import Failure, InvalidRepo
from actuator.model.kinds import Decision
from actuator.model.kinds.own import DECISIONS
from actuator.model.plan import Plan
from actuator.snapshot import Snapshot, Snapshots
from actuator.source.decisions import DecisionRecord, decision_place, decision_text
from actuator.source.tree import Tree, Type


def make_commit(snapshots: Snapshots, snapshot: Snapshot, recommendation: Recommendation) -> str:
    """Create a commit on top of the snapshot, and return its id. No branch or working file changes.

    Raise Failure if the repo would be invalid at that commit.
    """
    checkout = snapshots.checkout
    taken = _taken_names(checkout.tree(snapshot.commit), snapshot.plan)
    files: dict[str, str | None] = {decision.where.file: None for decision in recommendation.stale_decisions}
    for change in recommendation.changes:
        name, file = decision_place(change.group, taken)
        taken.add(name)
        extra = {
            "brain": recommendation.brain,
            "reason": change.reason,
            "decidedAt": f"{recommendation.observation.time:%Y-%m-%dT%H:%M:%SZ}",
        }
        files[file] = None if change.targets == () else decision_text(name, change.group, change.fields | extra)

    record = _record(recommendation)
    files[record.path] = record.encode()
    changes = {posixpath.join(checkout.root, path): text for path, text in files.items()}
    commit = checkout.git.commit(snapshot.commit, changes, commit_message(recommendation), snapshots.keys.signing_key)
    try:
        for name, tenant in snapshots.at(commit).plan.frozen_tenants.items():
            if name not in snapshot.plan.frozen_tenants:
                raise InvalidRepo(*tenant.errors)
    except InvalidRepo as error:
        raise Failure(f"these decisions would make the repo invalid, so nothing was written: {error}") from error
    return commit


def _record(recommendation: Recommendation) -> DecisionRecord:
    """Return what `decide --replay` needs. It leaves out the changes that no brain proposed."""
    proposal = recommendation.proposal
    proposed = {item.group for item in proposal.assignments} | {item.group for item in proposal.targets}
    return DecisionRecord(
        time=recommendation.observation.time,
        brain=recommendation.brain,
        problem=recommendation.problem,
        assigned={change.name: change.destination for change in recommendation.changes if change.name in proposed},
    )


def _taken_names(tree: Tree, plan: Plan) -> set[str]:
    """Return the names that a new Decision may not have: those of other Decisions, and of files under decisions/."""
    names = {decision.name for decision in plan.repo.all(Decision)}
    if tree.entries(tree.root).get(DECISIONS) is Type.FOLDER:
        names |= {file.rpartition(".")[0] for file in tree.entries(posixpath.join(tree.root, DECISIONS))}
    return names

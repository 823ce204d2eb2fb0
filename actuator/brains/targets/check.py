"""The part of the checker that vets the targets of groups that have several."""

from collections import Counter
from collections.abc import Sequence

from actuator.brains.check import BadProposal
from actuator.brains.targets.parts import Parts
from actuator.model.problem import MultiTargetGroup, Problem, Shares, TargetsAssignment


def with_checked_targets(problem: Problem, assignments: Sequence[TargetsAssignment]) -> Problem:
    """Return the problem that is left once these assignments have their room. Raises BadProposal."""
    if not assignments:
        return problem
    groups = {group.name: group for group in problem.multi_target_groups}
    before, parts, moves = Parts(problem), Parts(problem), 0
    for name, count in Counter(item.group for item in assignments).items():
        if name not in groups:
            raise BadProposal(f"{name} cannot have several targets")
        if count > 1:
            raise BadProposal(f"{name} is assigned twice")
    for item in assignments:
        group = groups[item.group]
        purpose = before.purpose(group)
        if purpose not in problem.purposes:
            raise BadProposal(f"deciding on {group.name} would be a {purpose}, which --only leaves out")
        if violation := _wrong_shape(group, item.targets) or _wrong_cluster(group, item.targets, parts):
            raise BadProposal(violation)
        parts.resize(group, item.targets)
        moves += problem.is_limited(purpose)
    if moves > problem.move_limit:
        raise BadProposal(f"it makes {moves} moves, and {problem.move_limit} are allowed")
    return parts.as_problem(moves)


def _wrong_shape(group: MultiTargetGroup, targets: Shares) -> str | None:
    if group.locked:
        return f"{group.name} must stay as it is ({group.locked})"
    if not targets or min(targets.values()) < 1:
        return f"{group.name} needs a target, and each target a share of at least 1"
    if not group.copies:
        total = sum(targets.values())
        return None if total == group.replicas else f"the shares of {group.name} sum to {total}, not {group.replicas}"
    if max(targets.values()) > 1 or not min(len(group.targets), group.copies) <= len(targets) <= group.copies:
        return f"{group.name} is to have {group.copies} full copies, each with the share 1, and may lose none of them"
    domains = Counter(group.domains.get(name, name) for name in targets)
    if shared := [name for name in targets if name not in group.targets and domains[group.domains.get(name, name)] > 1]:
        return f"{group.name} would have two copies where {shared[0]} is"
    return None


def _wrong_cluster(group: MultiTargetGroup, targets: Shares, parts: Parts) -> str | None:
    for name in sorted(targets | group.targets):
        share, present = targets.get(name, 0), group.targets.get(name, 0)
        if share > present and not any(name in tier for tier in group.candidates):
            return f"{name} is no candidate for {group.name}"
        state = parts.clusters[name].state
        if share < parts.least(group, name):
            return f"{group.name} must stay while {name} is unknown"
        if share > present and state != "open":
            return f"{name} is {state}, so it cannot take {group.name}"
        if share > present and not parts.fits(parts.part(group, name, share)):
            return f"{group.name} does not fit on {name}"
    return None

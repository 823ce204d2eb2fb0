"""A brain as a Python package: `pip install` this folder, then `actuator decide --brain cheapest`."""

from actuator.brains import Problem, Proposal, fill_and_spill


def cheapest(problem: Problem) -> Proposal:
    """Fills and spills in order of cost, instead of the policy's order."""
    cost = {cluster.name: cluster.cost for cluster in problem.clusters}
    groups = []
    for group in problem.groups:
        names = sorted((name for tier in group.candidates for name in tier), key=lambda name: cost[name])
        groups.append(group.model_copy(update={"candidates": (tuple(names),)}))
    return fill_and_spill(problem.model_copy(update={"groups": tuple(groups)}))

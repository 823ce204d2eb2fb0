"""resource-fit. Its goals are ranked: place groups, honour the order, clear overload, then the objective.

Every search is bounded by steps and seeded, so the same problem gives the same proposal.
"""

from actuator.brains.layout import Layout
from actuator.brains.resource_fit.balance import balance, return_to_preferred
from actuator.brains.resource_fit.pack import pack
from actuator.brains.resource_fit.place import place
from actuator.brains.resource_fit.relieve import relieve
from actuator.model.problem import Problem, Proposal


def resource_fit(problem: Problem) -> Proposal:
    layout = Layout(problem)
    place(layout)
    relieve(layout)
    return_to_preferred(layout)
    if problem.objective == "pack":
        pack(layout)
    else:
        balance(layout)
    return layout.proposal()

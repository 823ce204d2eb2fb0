"""What a rule is given, and what it gives back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from actuator.model.entry import Entry
from actuator.model.step import Action, Blocker, Step
from actuator.steps.inputs import Inputs


@dataclass(frozen=True)
class Draft:
    """The steps that objects would have if each were alone: those of the desired objects, or of the obsolete ones.

    Under `run`, a desired object that is current and healthy may have no step here. Ask `inputs.inventory` or
    `inputs.plan` about such an object.
    """

    steps: Sequence[Step]
    inputs: Inputs
    staying: Sequence[Step] = ()  # beside the obsolete objects' steps: the resolved steps of all others

    @cached_property
    def writes(self) -> list[Step]:
        """Return the steps that would write, those of hooks included."""
        return [step for step in self.steps if step.writes]

    @cached_property
    def deletions(self) -> list[tuple[Step, Entry]]:
        """Return the steps that would prune an object, with their entries. Each such object is in `inputs.live`."""
        return [
            (step, step.entry)
            for step in self.writes
            if step.action is Action.DELETE and step.entry and step.entry.obsolete and not step.entry.hook_phases
        ]

    @cached_property
    def remaining(self) -> list[tuple[Step, Entry]]:
        """Return the obsolete objects that are yet to go, whether or not they may go now. Delete hooks are left out."""
        return [
            (step, step.entry)
            for step in self.steps
            if step.entry and step.entry.obsolete and (step.writes or step.blocker) and not step.entry.hook_phases
        ]

    @cached_property
    def due_hooks(self) -> list[tuple[Step, Entry]]:
        """Return the hooks that have yet to run, with their entries."""
        return [(step, step.entry) for step in self.steps if step.entry and step.entry.hook_phases]


Blocked = Iterator[tuple[Step, Blocker]]
Rule = Callable[[Draft], Blocked]

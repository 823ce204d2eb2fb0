"""Label selectors, and an index that answers them without trying every item."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import Generic, Literal, Self, TypeVar

from pydantic import model_validator

from actuator.model.errors import InvalidValue
from actuator.model.objects import Labels
from actuator.model.spec import Spec

Key = TypeVar("Key", bound=Hashable)

_TERM = re.compile(r"\s*(!?)([\w./-]+)\s*(?:(==?|!=)\s*([\w.-]*)|\s(in|notin)\s*\(([\w.,\s-]+)\))?\s*")


class Requirement(Spec):
    """One of a selector's matchExpressions."""

    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _values_fit_the_operator(self) -> Self:
        if self.operator in ("In", "NotIn") and not self.values:
            remedy = "list at least one, or remove the expression to match any value"
            raise InvalidValue(f"{self.operator} has no values", remedy)
        if self.operator in ("Exists", "DoesNotExist") and self.values:
            raise InvalidValue(f"{self.operator} takes no values", "remove them, or use In or NotIn")
        return self

    def matches(self, labels: Mapping[str, str]) -> bool:
        """Return whether labels meet it."""
        found = labels.get(self.key) in self.values if self.values else self.key in labels
        return found == (self.operator in ("In", "Exists"))

    def __str__(self) -> str:
        if not self.values:
            return self.key if self.operator == "Exists" else f"!{self.key}"
        return f"{self.key} {self.operator.lower()} ({', '.join(self.values)})"


class Selector(Spec):
    """A Kubernetes label selector. An empty one selects everything."""

    match_labels: Labels = {}
    match_expressions: tuple[Requirement, ...] = ()

    @property
    def is_empty(self) -> bool:
        """Return whether it has no requirement, and so selects everything."""
        return not self.match_labels and not self.match_expressions

    @property
    def requirements(self) -> list[Requirement]:
        """Return matchLabels and matchExpressions as one list."""
        equal = [Requirement(key=k, operator="In", values=(v,)) for k, v in sorted(self.match_labels.items())]
        return [*equal, *self.match_expressions]

    def matches(self, labels: Mapping[str, str]) -> bool:
        """Return whether labels meet every requirement."""
        return self.match_labels.items() <= labels.items() and all(
            requirement.matches(labels) for requirement in self.match_expressions
        )

    def __str__(self) -> str:
        equal = [f"{key}={value}" for key, value in sorted(self.match_labels.items())]
        return ", ".join([*equal, *map(str, self.match_expressions)]) or "{}"


def parse_selector(text: str) -> Selector:
    """Return the selector that a text in the syntax of kubectl's --selector stands for. Raises InvalidValue."""
    requirements = []
    for term in re.split(r",(?![^(]*\))", text):
        match = _TERM.fullmatch(term)
        if not match or (match[1] and (match[3] or match[5])):
            raise InvalidValue(f"{term!r} is not a label selector", "write it like region=eu or 'zone in (a,b)'")
        negated, key, comparison, value, membership, values = match.groups()
        if comparison:
            requirement = Requirement(key=key, operator="NotIn" if comparison == "!=" else "In", values=(value,))
        elif membership:
            listed = tuple(each.strip() for each in values.split(","))
            requirement = Requirement(key=key, operator="In" if membership == "in" else "NotIn", values=listed)
        else:
            requirement = Requirement(key=key, operator="DoesNotExist" if negated else "Exists")
        requirements.append(requirement)
    return Selector(match_expressions=tuple(requirements))


class LabelIndex(Generic[Key]):
    """Answers selectors over many labelled items without trying each one."""

    def __init__(self, labels: Mapping[Key, Labels]) -> None:
        self._labels = labels
        self._having: dict[tuple[str, str], set[Key]] = defaultdict(set)
        for key, own in labels.items():
            for pair in own.items():
                self._having[pair].add(key)

    def select(self, selector: Selector) -> set[Key]:
        """Return the items that match a selector."""
        required = [self._having[pair] for pair in selector.match_labels.items()]
        others = []
        for requirement in selector.match_expressions:
            if requirement.operator == "In":
                required.append(set().union(*(self._having[requirement.key, v] for v in requirement.values)))
            else:
                others.append(requirement)
        found = set.intersection(*sorted(required, key=len)) if required else set(self._labels)
        for requirement in others:
            found = {key for key in found if requirement.matches(self._labels[key])}
        return found

    def meeting(self, requirement: Requirement) -> set[Key]:
        """Return the items that meet one requirement."""
        return self.select(Selector(match_expressions=(requirement,)))

    def select_any(self, selectors: Iterable[Selector]) -> set[Key]:
        """Return the items that match any of these selectors."""
        return set().union(*map(self.select, selectors))

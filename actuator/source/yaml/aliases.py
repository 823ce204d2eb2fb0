"""Limits what YAML aliases expand to, in the texts that are parsed here or handed to a program that has no limit."""

import math
import re

import yaml

from actuator.model.errors import InvalidRepo, Position
from actuator.source import limits

TOO_MANY_ALIASES = "its aliases expand past the limit", "use fewer aliases of aliases"

_ANCHOR = re.compile(r"&([\w-]+)", re.ASCII)
_ALIAS = re.compile(r"\*([\w-]+)", re.ASCII)


class AliasBudget:
    """What the aliases in some texts that belong together, such as the inputs of one build, may still expand to."""

    def __init__(self, characters: int = limits.BUILD_ALIAS_CHARACTERS) -> None:
        self._left: float = characters

    @property
    def is_overdrawn(self) -> bool:
        """Whether the aliases have expanded past the limit."""
        return self._left < 0

    def take(self, characters: float) -> None:
        """Count what aliases stand for."""
        self._left -= characters

    def spend(self, text: str, where: Position) -> None:
        """Count a text's aliases. Raises InvalidRepo past the limit, and leaves other faults to the program."""
        if set(_ANCHOR.findall(text)).isdisjoint(_ALIAS.findall(text)):
            return
        try:
            self.take(_expansion(text, self._left))
        except (yaml.YAMLError, UnicodeDecodeError):
            # The program's parser may get further than ours, to aliases that were not counted.
            remedy = "check the indentation, quotes and brackets"
            raise InvalidRepo(where.diagnostic((), "it has aliases, and is not YAML", remedy)) from None
        if self.is_overdrawn:
            raise InvalidRepo(where.diagnostic((), *TOO_MANY_ALIASES))


def _expansion(text: str, most: float) -> float:
    """Return the characters that a text's aliases stand for, counting no further than just past `most`."""
    sizes: dict[str, float] = {}  # by anchor
    enclosing: list[tuple[str | None, float]] = []  # each open map or list: its anchor, and the total at its start
    total = expanded = 0.0
    for event in yaml.parse(text, yaml.CBaseLoader):
        if isinstance(event, yaml.AliasEvent):
            size = sizes.get(event.anchor or "", 0)
            total, expanded = total + size, expanded + size
            if expanded > most:
                break
        elif isinstance(event, yaml.ScalarEvent):
            size = max(limits.VALUE_CHARACTERS, len(event.value))
            total += size
            if event.anchor:
                sizes[event.anchor] = size
        elif isinstance(event, yaml.CollectionStartEvent):
            enclosing.append((event.anchor, total))
            total += limits.VALUE_CHARACTERS
            if event.anchor:
                sizes[event.anchor] = math.inf  # an alias inside its own anchor has no end
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = enclosing.pop()
            if anchor and sizes[anchor] == math.inf:  # unless something inside has taken the name
                sizes[anchor] = total - start
    return expanded

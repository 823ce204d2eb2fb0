"""Fixes the names that a chart makes up, such as a Job's `migrate-{{ randAlpha 5 }}`, since the plan must know them.

The part that differs between two renders is replaced by one that follows the release's revision. So there is a new
object for each change, as under Helm.
"""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from actuator.model.objects import dig, digest

_LENGTH = 5  # of each part that is replaced


class RandomName(NamedTuple):
    """The name of an object, in the parts between its dashes. A random part is empty."""

    kind: str
    parts: tuple[str, ...]
    fixed: str
    others: tuple[str, ...] = ()  # names that fit these parts and are not random, as `shop-cache` fits `shop-*`

    def matches(self, document: Any) -> bool:
        parts = _name(document).split("-")
        is_alike = len(parts) == len(self.parts) and all(
            own in ("", it) for own, it in zip(self.parts, parts, strict=True)
        )
        return is_alike and dig(document, "kind") == self.kind and _name(document) not in self.others


def random_names(one: list[Any], other: list[Any], revision: int) -> tuple[RandomName, ...]:
    """Return the names that differ between two renders of the same input. Helm keeps the order of the documents."""
    found = []
    for first, second in zip(one, other, strict=False):
        own, others = _name(first).split("-"), _name(second).split("-")
        if own != others and len(own) == len(others) and dig(first, "kind") == dig(second, "kind"):
            parts = tuple(part if part == again else "" for part, again in zip(own, others, strict=True))
            fixed = "-".join(part or digest([revision, parts, n])[:_LENGTH] for n, part in enumerate(parts))
            name = RandomName(str(dig(first, "kind")), parts, fixed)
            stable = {_name(item) for item in one if name.matches(item)}.intersection(map(_name, other))
            found.append(name._replace(others=tuple(sorted(stable))))
    return tuple(found)


def with_fixed_names(documents: list[Any], names: Iterable[RandomName]) -> list[Any]:
    """Return a render with each random name fixed, wherever it stands."""
    text = original = json.dumps(documents)
    for name in names:
        if document := next(filter(name.matches, documents), None):
            text = text.replace(json.dumps(_name(document))[1:-1], name.fixed)
    result: list[Any] = documents if text is original else json.loads(text)
    return result


def _name(document: Any) -> str:
    return str(dig(document, "metadata", "name") or "")

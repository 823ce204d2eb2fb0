"""The fields in which two versions of an object differ."""

import difflib
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from actuator.model.errors import FieldPath, dotted
from actuator.model.objects import SECRET, Manifest

_ABSENT = object()


class FieldChange(NamedTuple):
    """Values are JSON text, or None where the field is absent."""

    field: str
    old: str | None
    new: str | None


def field_changes(old: Manifest, new: Manifest) -> tuple[FieldChange, ...]:
    def shown(value: Any) -> str | None:
        if value is _ABSENT:
            return None
        return "(hidden)" if new.id.group_kind == SECRET else json.dumps(value, ensure_ascii=False)

    return tuple(FieldChange(dotted(path), shown(a), shown(b)) for path, a, b in _differences(old.body, new.body, ()))


def _differences(old: Any, new: Any, path: FieldPath) -> Iterator[tuple[FieldPath, Any, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old | new):
            yield from _differences(old.get(key, _ABSENT), new.get(key, _ABSENT), (*path, key))
    elif isinstance(old, list) and isinstance(new, list):
        yield from _list_differences(old, new, path)
    elif old != new or type(old) is not type(new):
        yield path, old, new


def _list_differences(old: list[Any], new: list[Any], path: FieldPath) -> Iterator[tuple[FieldPath, Any, Any]]:
    """Aligned first, so that one inserted item does not show as a change to all that follow."""
    old_texts, new_texts = ([json.dumps(item, sort_keys=True) for item in items] for items in (old, new))
    matcher = difflib.SequenceMatcher(None, old_texts, new_texts)
    for verb, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        for offset in range(max(old_end - old_start, new_end - new_start) if verb != "equal" else 0):
            before = old[old_start + offset] if old_start + offset < old_end else _ABSENT
            after = new[new_start + offset] if new_start + offset < new_end else _ABSENT
            yield from _differences(before, after, (*path, (old_start if after is _ABSENT else new_start) + offset))

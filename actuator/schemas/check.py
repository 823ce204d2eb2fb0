"""Holds a value against a schema.

No message quotes the object's values, since a chart or a replacement can put a Secret's into any field.
"""

import json
import operator
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from actuator.model.errors import FieldPath
from actuator.model.objects import Body
from actuator.model.words import listing, suggest
from actuator.schemas.schema import Schema, identity

MOST_FAULTS = 50  # of one object
_LONGEST_QUOTE = 80
# A schema can ask for any amount of work on a small value. Each value earns a fixed amount, so a run stays linear.
_FIRST_STEPS = 500_000
_STEPS_FOR_EACH_VALUE = 50
_PATTERN_WORK_IN_A_STEP = 1000  # characters times instructions

_WANTED = {dict: "a map", list: "a list", str: "text", int: "a whole number", float: "a number", bool: "true or false"}
_FOUND = {**_WANTED, int: "a number", float: "a fraction", bool: "a boolean", type(None): "null"}
_TEXT_FORMATS = {
    "quantity": re.compile(r"\s*+(?=\S)[+-]?\d*+(\.\d*+)?([numkMGTPE]|[KMGTPE]i|[eE][+-]?\d+)?\s*"),
    "byte": re.compile(r"([A-Za-z0-9+/]{4})*+([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?"),
    "date-time": re.compile(r"\d{4}-\d\d-\d\dT\d\d?:\d\d:\d\d([.,]\d+)?(Z|[+-]\d\d:\d\d)"),
}
_BITS = {"int32": 31, "int64": 63}
# For each keyword: the types that it applies to, the test that must hold, and the remedy.
_BOUNDS: dict[str, tuple[tuple[type, ...], Callable[[float, float], bool], str]] = {
    "minimum": ((int, float), operator.ge, "use at least {}"),
    "maximum": ((int, float), operator.le, "use at most {}"),
    "exclusiveMinimum": ((int, float), operator.gt, "use more than {}"),
    "exclusiveMaximum": ((int, float), operator.lt, "use less than {}"),
    "minLength": ((str,), operator.ge, "use at least {} characters"),
    "maxLength": ((str,), operator.le, "use at most {} characters"),
    "minItems": ((list,), operator.ge, "list at least {}"),
    "maxItems": ((list,), operator.le, "list at most {}"),
    "minProperties": ((dict,), operator.ge, "set at least {} of its fields"),
    "maxProperties": ((dict,), operator.le, "set at most {} of its fields"),
}


class Fault(NamedTuple):
    """Something in an object that the API server would refuse, or drop."""

    path: FieldPath
    problem: str
    remedy: str


class TooCostly(Exception):
    """A schema asks for more work than its objects are worth."""


class _Enough(Exception):
    """No further fault is wanted."""


class Checker:
    """Checks values against one schema, within one allowance of work for all of them."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._steps_left = _FIRST_STEPS
        self._faults: list[Fault] = []
        self._is_trying = False  # whether a branch is being tried, which ends at its first fault

    def faults(self, value: Any) -> list[Fault]:
        """Return the first faults of a value. Raises TooCostly."""
        self._faults, self._is_trying = [], False
        with suppress(_Enough):
            self._check(self._schema, value, ())
        return self._faults

    def _spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise TooCostly

    def _fault(self, path: FieldPath, problem: str, remedy: Callable[[], str] | str) -> None:
        if self._is_trying:
            raise _Enough
        self._faults.append(Fault(path, problem, remedy if isinstance(remedy, str) else remedy()))
        if len(self._faults) == MOST_FAULTS:
            raise _Enough

    def _check(self, schema: Schema, value: Any, path: FieldPath) -> None:
        if self._is_trying:
            self._spend(1)
        else:
            self._steps_left += _STEPS_FOR_EACH_VALUE
        kind = type(value)
        # Unlike a create, a server-side apply does not drop a null that a CRD does not allow.
        if value is None and (schema.nullable or schema.default is not None):
            return
        if schema.types and kind not in schema.types:
            self._fault(path, *_wrong_type(schema, value))
            return
        if kind is dict:
            self._check_map(schema, value, path)
        elif kind is list:
            self._check_list(schema, value, path)
        if schema.has_limits:
            self._check_limits(schema, value, path)
        if schema.has_branches:
            self._check_branches(schema, value, path)

    def _check_map(self, schema: Schema, value: Body, path: FieldPath) -> None:
        properties = schema.properties
        self._spend(len(value) + len(schema.required))
        for key, item in value.items():
            if field := properties.get(key) or schema.values:
                self._check(field, item, (*path, key))
            elif schema.closed:
                self._spend(len(properties))
                remedy = suggest(_cut(key), properties.keys() - value.keys(), "remove it, or check its indentation")
                self._fault((*path, key), "unknown field", remedy)
        for key in schema.required:
            if value.get(key) is None and not _is_excused(properties.get(key), key in value):
                self._fault((*path, key), "a required field is missing", "add it")

    def _check_list(self, schema: Schema, value: list[Any], path: FieldPath) -> None:
        if schema.items is None:
            return
        seen = set()
        for number, item in enumerate(value):
            self._check(schema.items, item, (*path, number))
            if schema.list_keys is None:
                continue
            self._spend(len(schema.list_keys))
            if schema.list_keys and not isinstance(item, dict):
                if item is None and schema.items.nullable:  # any other has been reported as of the wrong type
                    self._fault((*path, number), "the item is empty", "remove it")
                continue
            key = {name: _or_default(schema.items, item, name) for name in schema.list_keys} or item
            if identity(key) in seen:
                same = " and ".join(schema.list_keys) or "value"
                self._fault((*path, number), f"an earlier item has the same {_cut(same)}", "remove or change one")
            seen.add(identity(key))

    def _check_limits(self, schema: Schema, value: Any, path: FieldPath) -> None:
        if schema.enum and identity(value) not in schema.enum:
            self._spend(len(schema.enum))
            self._fault(path, "its value is not allowed", lambda: _enum_remedy(schema, value))
        if schema.format and (fault := _format_fault(schema.format, value)):
            self._fault(path, *fault)
        for remedy in _broken_bounds(schema, value):
            self._fault(path, "it is out of range", remedy)
        if schema.pattern and isinstance(value, str) and (pattern := _compiled(schema.pattern)):
            self._spend(len(value) * pattern.programsize // _PATTERN_WORK_IN_A_STEP)
            if not pattern.search(value.encode(errors="replace")):
                self._fault(path, "it has the wrong form", f"make it match {_cut(schema.pattern)}")

    def _check_branches(self, schema: Schema, value: Any, path: FieldPath) -> None:
        value = self._as_stored(schema, value)

        def passing(branches: tuple[Schema, ...]) -> int:
            return sum(self._passes(branch, value) for branch in branches)

        broken = {
            "allOf": passing(schema.all_of) < len(schema.all_of),
            "anyOf": schema.any_of and not passing(schema.any_of),
            "oneOf": schema.one_of and passing(schema.one_of) != 1,
            "not": passing(schema.none_of),
        }
        for keyword in (keyword for keyword, is_broken in broken.items() if is_broken):
            self._fault(path, f"it breaks its CRD's {keyword} rule", "see there which fields and values go together")

    def _passes(self, branch: Schema, value: Any) -> bool:
        was_trying, self._is_trying = self._is_trying, True
        try:
            self._check(branch, value, ())
        except _Enough:
            return False
        finally:
            self._is_trying = was_trying
        return True

    def _as_stored(self, schema: Schema | None, value: Any) -> Any:
        """Return a value with its defaults filled in, which is how the server shows it to a branch."""
        if schema is None:
            return value
        self._spend(1 + len(schema.properties) // 10)
        if isinstance(value, list):
            return [self._as_stored(schema.items, item) for item in value]
        if not isinstance(value, dict):
            return value
        self._spend(len(value))
        defaults = {key: field.default for key, field in schema.properties.items() if field.default is not None}
        filled = defaults | {key: item for key, item in value.items() if item is not None}
        return {key: self._as_stored(schema.properties.get(key) or schema.values, filled[key]) for key in filled}


def _is_excused(field: Schema | None, is_null: bool) -> bool:
    """Return whether a required field that is absent, or null, needs no report."""
    if field is None:
        return False
    is_of_wrong_type = bool(field.types) and not field.nullable  # and so has been reported
    return field.default is not None or (is_null and (field.keeps_null or is_of_wrong_type))


def _or_default(schema: Schema, item: Body, name: str) -> Any:
    field = schema.properties.get(name)
    return field.default if field and item.get(name) is None else item.get(name)


def _wrong_type(schema: Schema, value: Any) -> tuple[str, str]:
    types = [each for each in schema.types if each is not int or float not in schema.types]
    problem = f"it is {_FOUND[type(value)]}, and must be {' or '.join(_WANTED[each] for each in types)}"
    if value is None:
        return problem, "give it a value, or remove it"
    if str in types and not isinstance(value, dict | list):
        return problem, "quote it"
    is_quoted_boolean = bool in types and value in ("true", "false")
    is_quoted_number = int in types and isinstance(value, str) and value.isdigit()
    if is_quoted_boolean or is_quoted_number:
        return problem, "remove the quotes"
    return problem, "start each item with a dash" if list in types else "correct it"


def _enum_remedy(schema: Schema, value: Any) -> str:
    choices = [_cut(choice) if isinstance(choice, str) else _quoted(choice) for choice in schema.enum.values()]
    choices, word = [choice for choice in choices if choice], _cut(str(value))
    same_letters = [choice for choice in choices if choice.lower() == word.lower()]
    return f"did you mean {same_letters[0]}?" if same_letters else suggest(word, choices, f"use {listing(choices, 10)}")


def _format_fault(name: str, value: Any) -> tuple[str, str] | None:
    if name in _BITS:
        fits = -(2 ** _BITS[name]) <= value < 2 ** _BITS[name]
        return None if fits else (f"it does not fit in an {name}", "use a smaller number")
    if name not in _TEXT_FORMATS or not isinstance(value, str):
        return None
    if _TEXT_FORMATS[name].fullmatch(re.sub("[\r\n]", "", value)):
        return None
    if name == "quantity":
        return "it is not a quantity", "write it like 500m, 2 or 512Mi"
    if name == "byte":
        return "it is not base64", "encode it"
    return "it is not a time", "write it like 2026-03-31T14:00:00Z"


def _broken_bounds(schema: Schema, value: Any) -> Iterator[str]:
    """Yield the remedy for each bound that a value breaks."""
    for keyword, bound in schema.bounds.items():
        types, holds, remedy = _BOUNDS[keyword]
        if type(value) in types and not holds(value if int in types else len(value), bound):
            yield remedy.format(bound)


@lru_cache(maxsize=512)
def _compiled(pattern: str) -> Any:
    """Return a pattern compiled by RE2, which has Go's syntax and takes linear time, or None if RE2 refuses it."""
    import re2

    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, True, 2**21
    try:
        return re2.compile(pattern.encode(errors="replace"), options)
    except re2.error:
        return None


def _quoted(value: Any) -> str:
    return _cut(json.dumps(value, ensure_ascii=False))


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…"

"""Turns the bytes of a YAML or JSON file into plain values, as kubectl would."""

import base64
import json
import math
import re
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple, NoReturn

import yaml

from actuator.model.errors import Diagnostic, FieldPath, InvalidRepo, Position
from actuator.source import limits
from actuator.source.yaml.aliases import TOO_MANY_ALIASES, AliasBudget
from actuator.source.yaml.scalars import resolve, whole

_TAG = "tag:yaml.org,2002:"
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_LATER_BOM = re.compile("^\ufeff", re.MULTILINE)
_SPACE = re.compile(r"\s*")


class Document(NamedTuple):
    """One document of a file, with its place."""

    value: Any
    where: Position


def decode(data: bytes, file: str, variables: Mapping[str, str]) -> str:
    """Return the text of a UTF-8 file, with the named variables filled in. Raises InvalidRepo."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = "this is not UTF-8 text, and may be in another encoding, such as UTF-16 or Latin-1"
        _refuse(file, line, problem, "save the file as UTF-8")
    if "\ufeff" in text:  # files that were joined with cat keep their marks
        text = _LATER_BOM.sub("", text)
    return _fill(text, file, variables) if variables else text


def _fill(text: str, file: str, variables: Mapping[str, str]) -> str:
    added = 0

    def value_of(match: re.Match[str]) -> str:
        nonlocal added
        value = variables.get(match[1], match[0])
        added += len(value) - len(match[0])
        if added > limits.VARIABLE_CHARACTERS:
            problem = f"variables add more than {limits.VARIABLE_CHARACTERS:,} characters to this file"
            _refuse(file, text.count("\n", 0, match.start()) + 1, problem, f"use {match[0]} less, or shorten it")
        return value

    return _VARIABLE.sub(value_of, text)


def parse(text: str, file: str, last_key_wins: bool = False, aliases: AliasBudget | None = None) -> list[Document]:
    """Return the documents that are not empty. Raises InvalidRepo, also for a repeated key unless the last wins.

    The last key wins in what Helm reads or writes. Texts that are parts of one whole must share a budget of `aliases`.
    """
    found = _parse_json(text) if text.lstrip().startswith("{") else None
    if found is None:
        found = _parse_yaml(text, file, last_key_wins, aliases or AliasBudget(limits.ALIAS_CHARACTERS))
    return [
        Document(value, Position(file, line, partial(_find_line, text, number, line)))
        for number, (value, line) in enumerate(found)
        if value is not None
    ]


def _refuse(file: str, line: int, problem: str, remedy: str, field: str = "") -> NoReturn:
    raise InvalidRepo(Diagnostic(Position(file, line), field, problem, remedy))


def _parse_json(text: str) -> list[tuple[Any, int]] | None:
    """Return each value with its line, or None unless it is faultless JSON. YAML's errors have lines."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            raise ValueError("duplicate key")
        return found

    decoder = json.JSONDecoder(
        object_pairs_hook=unique, parse_float=lambda number: whole(float(number)), parse_constant=int
    )
    documents, position, line = [], 0, 1
    try:
        while (start := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
            line += text.count("\n", position, start)
            value, position = decoder.raw_decode(text, start)
            json.dumps(value, ensure_ascii=False, allow_nan=False).encode()  # finds lone surrogates
            if _measure(value)[1] > limits.NESTING:
                return None
            documents.append((value, line))
            line += text.count("\n", start, position)
    except (ValueError, RecursionError):
        return None
    return documents


def _parse_yaml(text: str, file: str, last_key_wins: bool, aliases: AliasBudget) -> list[tuple[Any, int]]:
    try:
        return _Composer(text, file, last_key_wins, aliases).documents()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        context = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        remedy = "check the indentation (spaces, no tabs), quotes and brackets"
        written = "".join(text.split("\n")[line - 1 : line])
        if error.problem_mark and written.startswith("\t", error.problem_mark.column):
            _refuse(
                file, line, "this is not YAML: a tab stands where only spaces may", "indent with spaces, and no tabs"
            )
        # Helm's files have no variables, and may come from a Secret, of which no error may quote a word.
        if not last_key_wins and (variable := _VARIABLE.search(written)):
            remedy = (
                f"quote the text that holds {variable[0]}, and give {variable[1]} a value under vars in actuator.yaml"
            )
        _refuse(file, line, f"this is not YAML: {error.problem}{context}", remedy)
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        problem = "it holds a control character, or is in an encoding such as UTF-16"
        _refuse(file, line, problem, "save it as UTF-8, or escape the character")
    except UnicodeDecodeError:  # libyaml lets any bytes through in a tag, and does not say where
        _refuse(file, 1, "one of its tags has % escapes that are not UTF-8", "remove the tag")


class _Composer:
    """Builds values from libyaml's events. PyYAML's own composer has no limits, and is slower."""

    def __init__(self, text: str, file: str, last_key_wins: bool, aliases: AliasBudget) -> None:
        self._next: Any = yaml.CBaseLoader(text).get_event
        self._file, self._last_key_wins, self._aliases = file, last_key_wins, aliases
        self._anchors: dict[str, Any] = {}

    def documents(self) -> list[tuple[Any, int]]:
        found = []
        while event := self._next():
            if type(event) is yaml.DocumentStartEvent:
                first = self._next()
                self._anchors = {}
                found.append((self._value(first, 0), first.start_mark.line + 1))
        return found

    def _refuse(self, event: Any, problem: str, remedy: str, field: str = "") -> NoReturn:
        _refuse(self._file, event.start_mark.line + 1, problem, remedy, field)

    def _value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is yaml.ScalarEvent:
            value = self._tagged(event) if event.tag else event.value if event.style else resolve(event.value)
            if value is math.inf:
                self._refuse(event, "JSON has no infinity or NaN", "quote it")
        elif kind is yaml.AliasEvent:
            return self._alias(event, depth)
        elif depth >= limits.NESTING:
            self._refuse(event, f"it nests deeper than {limits.NESTING} levels", "flatten it")
        elif kind is yaml.MappingStartEvent:
            value = self._mapping(depth + 1)
        else:
            value = []
            while type(item := self._next()) is not yaml.SequenceEndEvent:
                value.append(self._value(item, depth + 1))
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _tagged(self, event: Any) -> Any:
        tag = event.tag.removeprefix(_TAG)
        if tag in ("bool", "int", "float", "null"):
            if isinstance(value := resolve(event.value), str):
                self._refuse(event, f"this is no {tag}", "remove the tag")
            return value
        if tag == "binary":
            try:
                return base64.b64decode(event.value).decode()
            except ValueError:
                self._refuse(event, "this !!binary value is not text in base64", "remove the tag")
        return event.value

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            self._refuse(event, "this alias has no anchor before it", "define the anchor, or quote the value")
        value = self._anchors[event.anchor]
        size, height = _measure(value)
        self._aliases.take(size)
        if self._aliases.is_overdrawn or depth + height > limits.NESTING:
            self._refuse(event, *TOO_MANY_ALIASES)
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        result: dict[str, Any] = {}
        written: dict[str, Any] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key = self._value(event, depth)
            if type(key) is not str:
                if key is None or isinstance(key, dict | list):
                    self._refuse(event, "this key is not text", "quote it, or render the template first")
                key = json.dumps(key)
            if key in written and not self._last_key_wins:
                first = written[key].start_mark.line + 1
                self._refuse(event, f"the key is already at {self._file}:{first}", "keep one of them", key)
            value = self._value(self._next(), depth)
            if key == "<<" and not getattr(event, "style", None):
                self._merge(event, value, result, written)
            else:
                result[key], written[key] = value, event
        return result

    def _merge(self, event: Any, value: Any, result: dict[str, Any], written: dict[str, Any]) -> None:
        for merged in reversed(value) if isinstance(value, list) else [value]:
            if not isinstance(merged, dict):
                self._refuse(event, "only maps can be merged", "merge a map, or a list of maps", "<<")
            for key in written.keys() & merged.keys():
                if merged[key] != result[key] and not self._last_key_wins:
                    problem = "kubectl lets the << below replace it, where other tools do not"
                    self._refuse(written[key], problem, "move the << above it", key)
            result.update(merged)


def _measure(value: Any) -> tuple[int, int]:
    """Return a value's size in characters, roughly, and how deep it nests."""
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if not isinstance(value, list):
        return max(limits.VALUE_CHARACTERS, len(value) if isinstance(value, str) else 0), 0
    parts = [_measure(item) for item in value]
    return limits.VALUE_CHARACTERS + sum(size for size, _ in parts), 1 + max((height for _, height in parts), default=0)


@lru_cache(maxsize=4)
def _nodes(text: str) -> list[yaml.Node]:
    try:
        return list(yaml.compose_all(text, yaml.CBaseLoader))
    except yaml.YAMLError:  # JSON that is not also YAML
        return []


def _find_line(text: str, number: int, line: int, path: FieldPath) -> int:
    node = _nodes(text)[number] if path and number < len(_nodes(text)) else None
    for part in path:
        if isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
            key = node = node.value[part]
        elif isinstance(node, yaml.MappingNode) and (pairs := [p for p in node.value if p[0].value == part]):
            key, node = pairs[0]
        else:
            break
        line = key.start_mark.line + 1
    return line

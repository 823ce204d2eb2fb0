"""Reads and writes the sets of fields in managedFields.

An entry's `fieldsV1` is a tree. Its keys are `f:name` for a field of a map, `k:{...}` for the item of a list that has
those keys, `v:...` for a value in a set, and `.` for the parent itself. A map or list that is owned only as a whole,
such as a Service's selector, is a leaf. See https://kubernetes.io/docs/reference/using-api/server-side-apply/
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from actuator.model.objects import Body, dig_map

Field = tuple[str, ...]
"""The keys that lead to one field in such a tree."""

REPLICAS_FIELD: Field = ("f:spec", "f:replicas")
_NEVER_OWNED = {("f:apiVersion",), ("f:kind",), ("f:metadata", "f:name"), ("f:metadata", "f:namespace")}


def owned_by(*entries: Body) -> set[Field]:
    """Return the fields that some managedFields entries own."""
    return {field for entry in entries for field in _members(dig_map(entry, "fieldsV1"), ()) if field}


def _members(tree: Body, at: Field) -> Iterator[Field]:
    if not tree or "." in tree:
        yield at
    for key, child in tree.items():
        if key != ".":
            yield from _members(child, (*at, key))


def as_tree(fields: set[Field]) -> Body:
    """Return the `fieldsV1` that owns exactly these fields."""
    tree: Body = {}
    inner = parents(fields)
    for field in sorted(fields):
        node = tree
        for key in field:
            node = node.setdefault(key, {})
        if field in inner:
            node["."] = {}
    return tree


def parents(fields: Iterable[Field]) -> set[Field]:
    """Return every field that holds one of these."""
    return {field[:length] for field in fields for length in range(1, len(field))}


def leaves(fields: set[Field]) -> set[Field]:
    """Return those of the fields that hold no other."""
    return fields - parents(fields)


def set_by(body: Body, entries: Iterable[Body]) -> set[Field]:
    """Return the fields to which a body gives a value.

    Only the server knows which lists have keys and which maps are atomic, so the live entries serve as the schema.
    """
    schema = as_tree(owned_by(*entries)) or None  # an empty tree would mean that the whole object is one atomic map
    return set(_set_in(body, schema, ())) - _NEVER_OWNED


def _set_in(value: Any, tree: Body | None, at: Field) -> Iterator[Field]:
    if value is None or value in ({}, []):
        return
    if isinstance(value, dict) and tree != {}:
        for name, child in value.items():
            yield from _set_in(child, (tree or {}).get(f"f:{name}"), (*at, f"f:{name}"))
    elif isinstance(value, list) and tree:
        for item in value:
            key = next((key for key in tree if is_key_of(key, item)), None)
            yield from _set_in(item, tree[key], (*at, key)) if key else [at]
    else:
        yield at


def is_key_of(key: str, item: Any) -> bool:
    """Return whether a `k:` or `v:` key stands for this item of a list."""
    if key.startswith("k:") and isinstance(item, dict):
        stated = {"protocol": "TCP"} | item  # a key includes the server's defaults
        return all(stated.get(name, value) == value for name, value in json.loads(key[2:]).items())
    return key.startswith("v:") and json.loads(key[2:]) == item


def describe(field: Field) -> str:
    """Return a field as people write it, like spec.containers[name=web].image. It holds no field's value."""
    text = ""
    for key in field:
        name = key[2:]
        if key.startswith("k:"):
            text += "[" + ",".join(f"{part}={value}" for part, value in json.loads(name).items()) + "]"
        elif key.startswith("f:") and ("." in name or "/" in name):
            text += f"['{name}']"
        elif key.startswith("f:"):
            text += f".{name}"
    return text.removeprefix(".")

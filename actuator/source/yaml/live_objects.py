"""Reads live objects that were saved with their status, as by `kubectl get -o yaml`."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from actuator.model.errors import InvalidRepo, Position, UsageError
from actuator.model.objects import Manifest, ObjectId, api_group_of, dig_map
from actuator.source import limits
from actuator.source.yaml.lists import unpack_lists
from actuator.source.yaml.parse import Document, decode, parse


def read_live_objects(file: str) -> list[Manifest]:
    """Return the objects in a file, or on stdin for "-", in order and with Lists unpacked."""
    shown = "stdin" if file == "-" else file
    try:
        if file == "-":
            data = sys.stdin.buffer.read(limits.FILE_BYTES + 1)
        else:
            with Path(file).open("rb") as stream:
                data = stream.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{shown} cannot be read: {error.strerror}; name a YAML or JSON file") from None
    if len(data) > limits.FILE_BYTES:
        raise UsageError(f"{shown} is larger than {limits.FILE_BYTES // 2**20} MiB; split it")
    documents = parse(decode(data, shown, {}), shown)
    if not documents:  # as when the kubectl before the pipe has failed
        raise UsageError(f"{shown} is empty; save objects with kubectl get -o yaml")
    return [_manifest(value, where) for value, where in unpack_lists(_unpack_arrays(documents))]


def _unpack_arrays(documents: Iterable[Document]) -> Iterator[Document]:
    """Yield the documents, with each bare array, as jq prints one, replaced by its items."""
    for value, where in documents:
        if isinstance(value, list):
            yield from _unpack_arrays(Document(item, where.inside(number)) for number, item in enumerate(value))
        else:
            yield Document(value, where)


def _manifest(value: Any, where: Position) -> Manifest:
    if not isinstance(value, dict):
        raise InvalidRepo(where.diagnostic((), "it is no Kubernetes object", "save objects with kubectl get -o yaml"))
    for field in ("apiVersion", "kind"):
        if not value.get(field) or not isinstance(value[field], str):
            raise InvalidRepo(where.diagnostic((field,), "it is missing or not text", "save the whole object"))
    metadata = dig_map(value, "metadata")
    namespace, name = str(metadata.get("namespace") or ""), str(metadata.get("name") or "")
    object_id = ObjectId(api_group_of(value["apiVersion"]), value["kind"], namespace, name)
    return Manifest(object_id, {**value, "metadata": metadata}, where)

"""Traces a field of a rendered object back to the line that a person would edit."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import takewhile
from typing import Any

from actuator.model.errors import FieldPath, Position
from actuator.model.group import Variant
from actuator.model.helm import release_app
from actuator.model.objects import Body, Manifest, dig
from actuator.model.plan import Plan
from actuator.plan.paths import BadPath, set_path
from actuator.schemas.cases import ObjectForm
from actuator.source.checkout import Checkout
from actuator.source.load.build_inputs import documents_of, read_build_inputs
from actuator.source.yaml.parse import Document

_MARK = "\0the value of an override"


class Origins:
    """Finds lines. It reads the inputs of builds, from the plan's commit or working tree, only if it must."""

    def __init__(self, plan: Plan, checkout: Checkout, commit: str | None) -> None:
        self._build_inputs = cache(lambda: checkout.with_repair(lambda: read_build_inputs(checkout.tree(commit))))
        releases = (manifest for manifest in plan.repo.manifests if manifest.is_release)
        self._releases = {(release_app(release.id), release.source): release for release in releases}

    def find(self, rendered: ObjectForm, path: FieldPath) -> Position:
        """Return where a field is written, or else the nearest thing to it: its parent, kustomization or release."""
        member, body = rendered.member, rendered.variant.manifest.body
        if override := _override(rendered.variant, path):
            return override
        if release := self._releases.get((member.app, member.source)):
            written = self._documents(release)
            values = [(("spec", key), document) for document in written for key in ("values", "postRenderers")]
            return _best_match(body, path, values) or (written[0].where if written else release.where)
        if member.where.find_line:
            return member.where.at(*path)
        written = self._documents(member)
        for length in range(len(path), 0, -1):
            if found := _best_match(body, path[:length], [((), document) for document in written]):
                return found
        return written[0].where if len(written) == 1 else member.where

    def _documents(self, manifest: Manifest) -> list[Document]:
        """Return the documents that a manifest is made of: itself, or the resource and patches of a kustomization."""
        if manifest.where.find_line:
            return [Document(manifest.body, manifest.where)]
        return documents_of(manifest, self._build_inputs().get(manifest.where, []))


def _override(variant: Variant, path: FieldPath) -> Position | None:
    """Return the position of the last override or replacement that sets a field, or a map or list around it."""
    body = variant.manifest.body
    for cause in reversed(variant.causes):
        try:
            marked = set_path(body, cause.sets, _MARK, False) if cause.sets else body
        except BadPath:  # a later override has replaced what it set
            continue
        if any(dig(marked, *path[:length]) == _MARK for length in range(1, len(path) + 1)):
            return cause.where
        # A misspelt path makes the maps that lead to its value.
        if any(value == _MARK for _, value in _fields(dig(marked, *path), ())):
            return cause.where
    return None


def _best_match(body: Body, path: FieldPath, places: Iterable[tuple[FieldPath, Document]]) -> Position | None:
    """Return the position of a field with the same name and value, preferring one whose parents are named alike.

    Indexes are not compared, since a patch or a template moves items about.
    """
    parent, value = dig(body, *path[:-1]), dig(body, *path)
    if value is None and not (isinstance(parent, dict) and path[-1] in parent):
        return None
    best, most = None, 0
    for start, document in places:
        for other, found in _fields(dig(document.value, *start), start):
            if found == value and (score := _shared_ending(other, path)) > most:
                best, most = document.where.at(*other), score
    return best


def _shared_ending(one: FieldPath, other: FieldPath) -> int:
    names = ([part for part in reversed(path) if isinstance(part, str)] for path in (one, other))
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(*names, strict=False))))


def _fields(value: Any, path: FieldPath) -> Iterator[tuple[FieldPath, Any]]:
    """Yield every value inside another, with its path."""
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        for key, item in items:
            yield (*path, key), item
            yield from _fields(item, (*path, key))

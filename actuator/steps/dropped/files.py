"""Finds the manifest of a leaving object where git still has it: selected by no placement, or read by no source."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Set
from functools import cache
from typing import Any

from actuator.model.entry import Entry
from actuator.model.errors import Position
from actuator.model.objects import SUFFIXES, Manifest, ObjectId, dig, dig_maps
from actuator.model.plan import Plan
from actuator.model.repo import Files
from actuator.model.step import Blocker, Reason
from actuator.steps.inputs import Inputs

_ON_PURPOSE = "to delete it, remove that manifest or run actuator approve"
_GENERATORS = {"configMapGenerator": "ConfigMap", "secretGenerator": "Secret"}
_VARIABLE = re.compile(r"\$\{[^}]*\}")

_Names = dict[str, list[tuple[str, Position]]]  # of the objects that some files declare, by kind


class StillWritten:
    """Compares the plan with the one that last desired an object.

    Only what has dropped out since then counts, so an example that was never deployed holds nothing back. After a
    force-push or a lost inventory that plan is not known, and every unplaced or unread manifest counts.
    """

    def __init__(self, inputs: Inputs) -> None:
        self._inputs, self._plan = inputs, inputs.plan
        # Objects that left with one commit share these answers.
        self._earlier = cache(inputs.history.plan_at)
        self._unplaced_since = cache(self._find_unplaced)
        self._unread_since = cache(self._find_unread)

    def blocker(self, entry: Entry, key: ObjectId) -> Blocker | None:
        """Return why an object is dropped, or None if its manifest is gone. `key` is its origin, or its release."""
        since = self._inputs.inventory.last_desired(entry)
        file = self._earlier_file(key, since)
        if manifest := self._unplaced(entry, key, file, since):
            what = "it" if manifest.id == entry.origin else manifest.id
            return Blocker(Reason.DROPPED, f"nothing places {what} ({manifest.where})", f"place it, or {_ON_PURPOSE}")
        # A plan that has the object elsewhere may have it from another overlay, so that settles nothing.
        for name, where in self._unread_since(since, file).get(key.kind, ()):
            if all(part in key.name for part in _VARIABLE.split(name)):  # a kustomization may add a prefix and a suffix
                what = "its manifest" if key == entry.origin else key
                why = f"{what} is still in git ({where}), and is no longer read for it"
                return Blocker(Reason.DROPPED, why, f"check sources and kustomizations, or {_ON_PURPOSE}")
        return None

    def _earlier_file(self, key: ObjectId, commit: str) -> str | None:
        """Return the file or kustomization that this cluster had an object from."""
        groups = earlier.groups_of(key) if (earlier := self._earlier(commit)) else []
        groups = [group for group in groups if self._inputs.cluster in group.clusters] or groups
        manifests = (item for group in groups for item in (*group.members_among({key}), *group.releases))
        return next((manifest.where.file for manifest in manifests if manifest.id == key), None)

    def _unplaced(self, entry: Entry, key: ObjectId, file: str | None, commit: str) -> Manifest | None:
        """Return a manifest that has dropped out of every selector, and is the object's own or may be its renaming."""
        unplaced, earlier = self._unplaced_since(commit), self._earlier(commit)
        if key in unplaced:
            return unplaced[key]
        if self._plan.groups_of(key):
            return None
        for other, manifest in unplaced.items():
            if earlier is None:  # a rebuilt entry does not know which release it is from
                is_alike = manifest.is_release and not entry.app and not entry.planned.copies
            else:
                is_alike = other.kind == key.kind and manifest.where.file == file and not earlier.groups_of(other)
            if is_alike or (other.kind, other.name) == (key.kind, key.name):
                return manifest
        return None

    def _find_unplaced(self, commit: str) -> dict[ObjectId, Manifest]:
        earlier = self._earlier(commit)
        # Counted, since overlays share ids, and one of them may never have been placed.
        more = _counted(self._plan) - (_counted(earlier) if earlier else Counter())
        return {item.id: item for item in self._plan.unsent if (item.id, item.source) in more}

    def _find_unread(self, commit: str, reader: str | None) -> _Names:
        """Return what is declared in the files that nothing reads any more, or that this reader no longer does."""
        files, earlier = self._plan.repo.files, self._earlier(commit)
        unread = files.unread - earlier.repo.files.unread if earlier else files.unread
        paths = {
            path for path in unread if path.lower().endswith(SUFFIXES) or (reader and _stem(path) == _stem(reader))
        }
        # A base that other overlays still read counts too, unless this overlay itself was deleted.
        if earlier and reader and _is_still_there(reader, earlier.repo.files, files, unread):
            paths.update(earlier.repo.files.readers.get(reader, Counter()) - files.readers.get(reader, Counter()))
        names: _Names = {}
        for value, where in (document for path in sorted(paths) for document in files.documents(path) or ()):
            for kind, name in _declared(value):
                names.setdefault(kind, []).append((name, where))
        return names


def _is_still_there(file: str, before: Files, now: Files, unread: Set[str]) -> bool:
    """Return whether git still has a file or kustomization, if only under a name or in a folder that is not read."""
    if now.documents(file) is not None:
        return True
    folder, content = posixpath.dirname(file), [value for value, _ in before.documents(file) or ()]
    beside = (path for path in now.readers.keys() - before.readers.keys() if posixpath.dirname(path) == folder)
    others = (path for path in unread if posixpath.dirname(path) == folder or _stem(path) == _stem(file))
    return any([value for value, _ in now.documents(path) or ()] == content for path in (*beside, *others))


def _counted(plan: Plan) -> Counter[tuple[ObjectId, str]]:
    return Counter((manifest.id, manifest.source) for manifest in plan.unsent)


def _stem(path: str) -> str:
    """Return what web.yaml has in common with web.ymal and web.yaml.bak."""
    return posixpath.basename(path).lstrip(".").partition(".")[0]


def _declared(document: Any) -> Iterator[tuple[str, str]]:
    """Yield the kind and name of each object that a document is, lists or generates."""
    objects: Iterable[Any] = dig_maps(document, "items") or [document]
    for item in objects:
        if dig(item, "$patch") != "delete" and dig(item, "kind") and (name := _name(item)):
            yield str(item["kind"]), name
    for field, kind in _GENERATORS.items():
        yield from ((kind, str(item["name"])) for item in dig_maps(document, field) if item.get("name"))


def _name(body: Any) -> str:
    return str(dig(body, "metadata", "name") or dig(body, "metadata", "generateName") or "").rstrip("-.")

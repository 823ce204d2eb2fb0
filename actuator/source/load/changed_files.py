"""Finds the files that a commit adds, removes or edits, at the cost of the folders that differ."""

import posixpath
import re

from actuator.model.commit import Edit, Edits
from actuator.source.git.repository import Git

ABSENT = ""  # in an Edit, the object id of a file that is added or removed

# An entry of a tree object: its mode and name, and then its id. Only those that differ are taken apart.
_ENTRY = re.compile(rb"[^\0]+\0.{20}", re.DOTALL)
_FOLDER, _FILES = b"40000", (b"100644", b"100755")


class _Unusual(Exception):
    """A link or a submodule differs, or a name has changed between a file's and a folder's."""


def changed_files(git: Git, old: str, new: str) -> Edits | None:
    """Return the files in which two commits differ. None if anything else does. Raises GitFailure."""
    try:
        return _in_folder(git, "", git.tree_of(old), git.tree_of(new))
    except (_Unusual, UnicodeDecodeError):
        return None


def _in_folder(git: Git, folder: str, old: str, new: str) -> dict[str, Edit]:
    before, after = (set(_ENTRY.findall(git.read(tree))) if tree else set() for tree in (old, new))
    was, now = dict(map(_parsed, before - after)), dict(map(_parsed, after - before))
    found: dict[str, Edit] = {}
    for name in sorted(was.keys() | now.keys()):
        path = posixpath.join(folder, name.decode())
        modes = {side[name][0] for side in (was, now) if name in side}
        edit = Edit(*(side[name][1] if name in side else ABSENT for side in (was, now)))
        if modes == {_FOLDER}:
            found |= _in_folder(git, path, *edit)
        elif modes.issubset(_FILES):
            found[path] = edit
        else:
            raise _Unusual
    return found


def _parsed(entry: bytes) -> tuple[bytes, tuple[bytes, str]]:
    mode, _, name = entry[:-21].partition(b" ")
    return name, (mode, entry[-20:].hex())

"""Refuses files that stand in for content which is elsewhere, or locked.

Most of them are valid YAML: one long string, or a comment. Read as such they hold no object, so whatever the real
file declares would be pruned.
"""

import posixpath
import re
from typing import NamedTuple

from actuator.model.errors import InvalidRepo, Position
from actuator.model.objects import SUFFIXES
from actuator.source.tree import Tree, Type, Unreadable

_LONGEST_LINK = 1024
_PATH = re.compile(rb"([\w.@+/-]+)(?:\r?\n)?")
_CONFLICT_MARKER = re.compile(rb"^(?:<{7}|>{7})(?: |\r?$)", re.MULTILINE)
_COMMIT_IT = "commit the file itself"
_DECRYPT = (
    "encrypt its secret values with SOPS instead, in a Secret or a secretGenerator's file, or leave it out of sources"
)
FLATTENED_LINK = (
    "it holds only a path, like a symbolic link that was checked out as text",
    "restore the link, in a clone made with core.symlinks=true, or commit a copy of what it names",
)


class _Signature(NamedTuple):
    start: re.Pattern[bytes]
    problem: str
    remedy: str


def _signature(start: bytes, problem: str, remedy: str) -> _Signature:
    """Return a signature that allows for a byte-order mark and blank lines."""
    return _Signature(re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:" + start + rb")"), problem, remedy)


# What git's filters store instead of a file. Nobody means to deploy these, even as data.
_FILTERED = (
    _signature(
        rb"version https?://(git-lfs\.github\.com|hawser\.github\.com|git-media\.io)/",
        "it is a Git LFS pointer, and LFS content is never fetched",
        "take it out of LFS with git lfs pull, git lfs untrack PATTERN and git add --renormalize FILE, and commit",
    ),
    _signature(
        rb"(/|(\.\./)*\.git/)annex/objects/", "it is a git-annex pointer", f"run git annex unannex and {_COMMIT_IT}"
    ),
    _signature(rb"#\$# git-fat ", "it is a git-fat pointer", _COMMIT_IT),
    _signature(rb"\x00GITCRYPT", "it is encrypted with git-crypt", _DECRYPT),
    _signature(rb"# STRONGBOX ENCRYPTED RESOURCE", "it is encrypted with Strongbox", _DECRYPT),
)
# These hide a manifest, but a generator may carry them to a pod that has the key.
_ENCRYPTED = (
    _signature(rb"\$ANSIBLE_VAULT;", "it is encrypted with Ansible Vault", _DECRYPT),
    _signature(rb"-----BEGIN AGE ENCRYPTED FILE-----|age-encryption\.org/v", "it is encrypted with age", _DECRYPT),
    _signature(rb"-----BEGIN (PGP MESSAGE|PKCS7|CMS)-----", "it is an encrypted message", _DECRYPT),
    _signature(rb'\{\s*"data":\s*"ENC\[AES256_GCM,', "it is encrypted whole with SOPS", _DECRYPT),
    _signature(rb"Salted__|U2FsdGVkX1", "it is encrypted with OpenSSL or transcrypt", _DECRYPT),
    _signature(rb"[A-Za-z0-9+/]{40}[A-Za-z0-9+/=\r\n]*\Z", "it holds only encoded data or a hash", _COMMIT_IT),
)


def read_data(tree: Tree, path: str) -> bytes:
    """Return the content of a file of any format. Raises InvalidRepo for a pointer or a locked file."""
    content = tree.read(path)
    _refuse(_FILTERED, content, tree.shown(path))
    return content


def read_yaml(tree: Tree, path: str) -> bytes:
    """Return the content of a file that must be YAML or JSON. Raises InvalidRepo where something stands in for it."""
    content, file = read_data(tree, path), tree.shown(path)
    _refuse(_ENCRYPTED, content, file)
    if (b"<<<" in content or b">>>" in content) and (marker := _CONFLICT_MARKER.search(content)):  # a slow search
        where = Position(file, content.count(b"\n", 0, marker.start()) + 1)
        raise InvalidRepo(where.diagnostic((), "this is a merge conflict marker", "resolve the conflict"))
    target = _only_path(content)
    if target and ("/" in target or target.lower().endswith(SUFFIXES)):
        raise InvalidRepo(Position(file).diagnostic((), *FLATTENED_LINK))
    return content


def is_flattened_folder_link(tree: Tree, path: str) -> bool:
    """Return whether a file is what is left of a link to a folder, where links are checked out as text."""
    folder, name = posixpath.split(path)
    try:
        if "." in name or tree.size(path) > _LONGEST_LINK:
            return False
        content = tree.read(path)
        target = _only_path(content)
        # A setting that someone typed, such as prod, has a line end or no slash.
        if target is None or "/" not in target or content.endswith(b"\n"):
            return False
        return tree.find(folder, target)[1] is Type.FOLDER
    except Unreadable:
        return False


def _only_path(content: bytes) -> str | None:
    match = _PATH.fullmatch(content)
    return match[1].decode() if match else None


def _refuse(signatures: tuple[_Signature, ...], content: bytes, file: str) -> None:
    for start, problem, remedy in signatures:
        if start.match(content):
            raise InvalidRepo(Position(file).diagnostic((), problem, remedy))

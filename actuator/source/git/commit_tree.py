"""The files of one commit, read from git's objects with no checkout."""

import posixpath
from collections.abc import Callable, Mapping, Sequence

from actuator.model.commit import Edits
from actuator.model.errors import UsageError
from actuator.source.git.repository import Git, TreeEntries
from actuator.source.tree import Tree, Type

_MANY_FILES = 50  # from which two more processes cost less than asking for each


class _GitTree(Tree):
    """Files whose version is their object id."""

    def __init__(self, repository: Git, root: str, ahead: dict[str, bytes]) -> None:
        self._git, self.root, self._ahead = repository, root, ahead

    def read(self, path: str) -> bytes:
        return self._ahead.pop(self.version(path), None) or super().read(path)

    def size(self, path: str) -> int:
        return self._git.size(self.version(path))

    def _content(self, path: str) -> bytes:
        return self._git.read(self.version(path))


class CommitTree(_GitTree):
    """A commit's files."""

    def __init__(self, repository: Git, commit: str, root: str) -> None:
        super().__init__(repository, root, {})
        self._top = repository.tree_of(commit)
        self._folders: dict[str, TreeEntries] = {}
        # Most folders are the same in the next commit. Keeping only one tree's keeps memory flat.
        self._earlier = repository.last_folders
        self._by_id: dict[str, TreeEntries] = {}
        repository.last_folders = self._by_id
        folder = ""
        for name in filter(None, root.split("/")):
            if self.entries(folder).get(name) is not Type.FOLDER:
                raise UsageError(f"commit {commit[:8]} has no folder {root}; commit it, or correct the path")
            folder = posixpath.join(folder, name)

    def _folder(self, folder: str) -> TreeEntries:
        if folder not in self._folders:
            tree_id = self.version(folder) if folder else self._top
            found = self._earlier.get(tree_id) or self._git.read_folder(tree_id)
            self._folders[folder] = self._by_id[tree_id] = found
        return self._folders[folder]

    def entries(self, folder: str) -> Mapping[str, Type]:
        return self._folder(folder).types

    def version(self, path: str) -> str:
        folder, _, name = path.rpartition("/")
        return self._folder(folder).ids[name]

    def read_ahead(self, paths: Callable[[], Sequence[str]]) -> None:
        if len(wanted := paths()) >= _MANY_FILES:
            self._ahead = self._git.read_small(list(map(self.version, wanted)))


class _ChosenFiles(_GitTree):
    """A few files that are read by path. No folder is listed, so they cost the same in a repo of any size."""

    def __init__(self, repository: Git, root: str, ids: Mapping[str, str], ahead: dict[str, bytes]) -> None:
        super().__init__(repository, root, ahead)
        self._ids = ids

    def entries(self, folder: str) -> Mapping[str, Type]:
        raise LookupError(f"{folder} cannot be listed, since only some of its files are known")

    def version(self, path: str) -> str:
        return self._ids[path]


def before_and_after(git: Git, root: str, edits: Edits, ahead: dict[str, bytes] | None = None) -> tuple[Tree, Tree]:
    """Return the edited files as they were, and as they are. `ahead` holds contents that were read in bulk, by id."""
    before = _ChosenFiles(git, root, {path: edit.old for path, edit in edits.items()}, {})
    return before, _ChosenFiles(git, root, {path: edit.new for path, edit in edits.items()}, ahead or {})

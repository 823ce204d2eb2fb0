"""Plans files that are kept in memory. Kustomize and helm are the real programs."""

from types import SimpleNamespace

from actuator.snapshot import Snapshots
from actuator.source.checkout import Checkout
from actuator.source.tree import Tree, Type
from tests.support.repos import as_yaml


class Files(Tree):
    """A commit's files. As in git, a file's version stands for its content: here it is the text itself."""

    root = ""

    def __init__(self, texts):
        self._texts, self._folders = texts, {}
        for path in texts:
            kind = Type.FILE
            while path:
                path, _, name = path.rpartition("/")
                self._folders.setdefault(path, {})[name] = kind
                kind = Type.FOLDER

    def entries(self, folder):
        return self._folders[folder]

    def version(self, path):
        return self._texts[path]

    def size(self, path):
        return len(self._texts[path])

    def _content(self, path):
        return self._texts[path].encode()


class _Trees(Checkout):
    """Commits go by their positions. Nothing tells what they differ in, so each is planned whole."""

    root, remote = "", None
    git = SimpleNamespace(edits_between=lambda old, new: None)
    branch_name = head = tip = fetch = None

    def __init__(self):
        self.trees = []

    def tree(self, commit):
        return self.trees[int(commit)]


class Planner:
    """Plans one set of files after another, and builds again only what has changed."""

    def __init__(self):
        self._checkout = _Trees()
        self._snapshots = Snapshots(self._checkout)

    def plan(self, files):
        """Each file is text, or a list of objects."""
        texts = {path: content if isinstance(content, str) else as_yaml(content) for path, content in files.items()}
        self._checkout.trees.append(Files(texts))
        return self._snapshots.plan(str(len(self._checkout.trees) - 1))


def plan_of_files(files):
    return Planner().plan(files)

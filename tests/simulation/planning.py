"""The simulated history as the product sees it, through its own loader and planner."""

import json

from actuator.plan import make_plan
from actuator.source.load import Loader
from actuator.source.tree import Tree, Type

OWNER = "simulation"
WITH_STATUS = frozenset({("argoproj.io", "Rollout"), ("example.com", "Queue")})


class _Files(Tree):
    root = ""

    def __init__(self, files):
        self._texts = {
            path: json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}) for path, objects in files.items()
        }

    def entries(self, folder):
        return dict.fromkeys(self._texts, Type.FILE)

    def version(self, path):
        return self._texts[path]

    def size(self, path):
        return len(self._texts[path])

    def _content(self, path):
        return self._texts[path].encode()


class History:
    """One branch with no merges. A commit's id is its position, as text."""

    def __init__(self, commits):
        self._commits, self._plans, self._loader = commits, {}, Loader()

    def contains(self, commit, ancestor):
        return bool(commit and ancestor) and int(ancestor) <= int(commit)

    def plan_at(self, commit):
        if commit and commit not in self._plans:
            self._plans[commit] = make_plan(self._loader.load(_Files(self._commits[int(commit)].files())))
        return self._plans.get(commit)

    def commits_between(self, old, new):
        return [str(number) for number in range(int(old) + 1, int(new) + 1)]

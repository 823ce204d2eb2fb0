"""The simulated history as the product reads it: the files of each commit, and a checkout in memory.

In the files, nothing but the image and the source's name ties an app's new name to its old one.
"""

import json
from functools import lru_cache
from itertools import zip_longest

from actuator.model.commit import ABSENT, Edit
from actuator.model.objects import put
from actuator.source.checkout import Checkout
from tests.simulation.desired import CLUSTERS, OWNER, PAUSED, manifests
from tests.simulation.helm import CHART
from tests.support.files import among, config_map, decision, obj, target
from tests.support.memory import Files


def commit_id(number):
    return f"{number:08}".ljust(40, "a")


def commit_number(commit):
    return int(commit[:8])


def files(desired):
    """Return the text of each file, by path."""
    found = {"actuator.yaml": json.dumps(_settings(desired)), **CHART}
    found["clusters/all.json"] = _text(_sync_target(desired, name) for name in CLUSTERS)
    for app in desired.apps.values():
        found |= _files_of_app(app)
    if desired.approvals or desired.passed_waves:
        deletions = [
            {"target": name, "uid": uid, "heldSince": commit} for name, uid, commit in sorted(desired.approvals)
        ]
        waves = [{"wave": wave, "commit": commit_id(commit)} for wave, commit in sorted(desired.passed_waves)]
        spec = {name: items for name, items in (("deletions", deletions), ("waves", waves)) if items}
        approval = obj("actuator.dev/v1alpha1", "Approval", "all", spec=spec)
        found["decisions/approval.json"] = _text([approval])
    return found


def _text(objects):
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": list(objects)})


def _settings(desired):
    settings = {"name": OWNER, "helm": "render", "sources": ["clusters"], "tenants": {}}
    for identity, app in desired.apps.items():
        source = {"name": identity, "path": f"apps/{identity}"}
        if dependency := desired.dependency(identity):
            source["dependsOn"] = [dependency.identity]
        if app.is_tenant:
            source["tenant"] = identity
            account = f"{identity}-shop/deployer"
            settings["tenants"][identity] = {"namespaces": [f"{identity}-*"], "serviceAccount": account}
        settings["sources"].append(source)
    if desired.skips_silent_clusters:
        settings["waves"] = {"unreachable": "skip"}
    if not desired.has_budget:
        settings["deletionBudget"] = {"objects": 0, "percent": 0}
    return settings


def _sync_target(desired, name):
    annotations = {"actuator.dev/wave": str(desired.wave(name))}
    if name in desired.draining:
        annotations["actuator.dev/draining"] = "true"
    if name in desired.paused:
        annotations[PAUSED] = "true"
    return target(name, annotations=annotations)


@lru_cache(maxsize=64)
def _files_of_app(app):
    """Keep its objects apart from its placement, so that an edit to them is planned incrementally."""
    objects, folder = list(manifests(app).values()), f"apps/{app.identity}"
    if app.is_release:
        values = {"objects": objects, "secret": app.has_password and app.secret_key.name}
        spec = {"chart": {"spec": {"chart": "./charts/objects"}}, "values": values}
        labels = {"app": app.name}
        objects = [obj("helm.toolkit.fluxcd.io/v2", "HelmRelease", app.name, app.namespace, labels, spec=spec)]
    if app.slip == "object label":
        objects = [put(body, ("metadata", "labels", "app"), app.name.upper()) for body in objects]
    names = {"file name": f"{folder}/objects.jsno", "folder name": f"aps/{app.identity}/objects.json"}
    placement = [] if app.slip == "no placement" else _placement(app)
    found = {
        names.get(app.slip, f"{folder}/objects.json"): _text(objects),
        f"{folder}/placement.json": _text(placement),
    }
    if app.is_frozen:
        found[f"{folder}/breach.json"] = _text([config_map("kube-system", app.identity)])
    return found


def _placement(app):
    def clusters(names):
        return among(*(name.title() if app.slip == "cluster selector" else name for name in names))

    objects = [{"matchLabels": {"apq" if app.slip == "object selector" else "app": app.name}}]
    if app.is_bound and app.mode == "Duplicate" and not app.by_targets:
        spec = {"clusterSelectors": [clusters(app.clusters)], "downsync": [{"objectSelectors": objects}]}
        return [obj("control.kubestellar.io/v1alpha1", "BindingPolicy", app.name, spec=spec)]
    spec = {
        "namespaceSelector": {},
        "resourceSelectors": {"labelSelectors": objects},
        "clusterSelector": clusters(app.clusters),
    }
    decisions = []
    if app.mode == "Decision":
        spec["groupBy"] = {"labelKey": "app"}
        if app.decided:
            decisions.append(decision(*app.decided, policy_name=app.name))
    elif app.by_targets:
        spec |= {"groupBy": {"labelKey": "app"}, "clusterSelector": clusters(CLUSTERS)}
        targets = [{"name": name, "weight": weight} for name, weight in zip_longest(app.clusters, app.percentages)]
        chosen = {"policy": {"kind": "SchedulePolicy", "name": app.name}, "group": app.name, "targets": targets}
        decisions.append(obj("actuator.dev/v1alpha1", "Decision", app.name, spec=chosen))
    elif app.mode == "Divide":
        spec["spreadConstraints"] = {"percentageSplit": dict(zip(app.clusters, app.percentages, strict=True))}
    else:
        spec["spreadConstraints"] = {"spreadMode": "Duplicate"}
    return [obj("policy.elotl.co/v1alpha1", "SchedulePolicy", app.name, spec=spec), *decisions]


class _Git:
    """What `Snapshots` asks of git, for one branch with no merges."""

    is_shallow = False

    def __init__(self, history):
        self._history = history

    def files(self, commit):
        return files(self._history[commit_number(commit)])

    def has_commit(self, commit):
        return commit in map(commit_id, range(len(self._history)))

    def is_ancestor(self, older, newer):
        return self.has_commit(older) and self.has_commit(newer) and older <= newer

    def commits_between(self, old, new):
        return [commit_id(number) for number in range(commit_number(old) + 1, commit_number(new) + 1)]

    def latest_commits(self, tip, most):
        return [commit_id(number) for number in range(commit_number(tip), -1, -1)][:most]

    def edits_between(self, old, new):
        before, after = self.files(old), self.files(new)
        edits = {path: Edit(before.get(path, ABSENT), after.get(path, ABSENT)) for path in before | after}
        return {path: edit for path, edit in edits.items() if edit.old != edit.new}

    def read(self, version):
        return version.encode()

    def size(self, version):
        return len(version)


class MemoryCheckout(Checkout):
    """The branch whose commits are a list of `Desired`, which may grow."""

    root, remote = "", None

    def __init__(self, history):
        self._history, self._git = history, _Git(history)

    @property
    def git(self):
        return self._git

    def branch_name(self):
        return "main"

    def head(self):
        return commit_id(len(self._history) - 1)

    def tip(self):
        return self.head()

    def fetch(self):
        pass

    def tree(self, commit):
        return Files(self._git.files(commit or self.head()))

"""Translates Flux's Kustomizations, following each to those that it deploys in turn.

See https://fluxcd.io/flux/components/kustomize/kustomizations/.
"""

import base64
import json
import posixpath
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from actuator.model import well_known
from actuator.model.errors import Position
from actuator.model.health import HealthRule
from actuator.model.helm import HELM_RELEASE
from actuator.model.objects import SECRET, Body, dig, dig_maps
from actuator.model.sops import CIPHERTEXT_START, files_of
from actuator.model.words import listing
from actuator.translate.apps import (
    App,
    EntryPoint,
    Found,
    LeftOut,
    Translation,
    Workspace,
    is_inside,
    joined,
    text_map,
    texts,
)
from actuator.translate.flux_sources import (
    BOOTSTRAP,
    KUSTOMIZATION,
    ONLY_CLUSTER,
    Key,
    Missing,
    folder_of,
    key_of,
    source_of,
)
from actuator.translate.folders import AppFolder, Target, kustomization_in, needed_for, resources_below

_CARRIED = {
    *("path", "sourceRef", "prune", "dependsOn", "postBuild", "commonMetadata", "healthCheckExprs", "decryption"),
    *("targetNamespace", "namePrefix", "nameSuffix", "images", "components", "ignoreMissingComponents", "force"),
    *("patches", "patchesStrategicMerge", "patchesJson6902", "suspend", "serviceAccountName"),
    *("healthChecks", "deletionPolicy"),
}
# The reconciler has its own timing, and judges the health of every object.
_NOT_NEEDED = {"interval", "retryInterval", "timeout", "wait", "validation"}
_FOLLOWED_GROUPS = (KUSTOMIZATION[0], "source.extensions.fluxcd.io")
_FLUX_ONLY_GROUPS = ("notification.toolkit.fluxcd.io", "image.toolkit.fluxcd.io", "fluxcd.controlplane.io")
# Left out of every artifact; see https://fluxcd.io/flux/components/source/gitrepositories/#excluding-files.
_IGNORED = {
    *(".github", ".circleci", ".travis.yml", ".gitlab-ci.yml", "appveyor.yml", ".drone.yml", "cloudbuild.yaml"),
    *("codeship-services.yml", "codeship-steps.yml", ".goreleaser.yml", ".sops.yaml", ".flux.yaml"),
}
_INSTALLS_FLUX = {"flux2", "flux2-sync", "flux-operator", "flux-instance"}  # charts
_SECRET_VARS = "have the pods read secret values from a Secret"  # vars are plain text in git
_PART_OF = "app.kubernetes.io/part-of"
_SUBSTITUTE_FROM = ("spec", "postBuild", "substituteFrom")


def translate_flux(workspace: Workspace, entries: Sequence[EntryPoint]) -> Translation:
    """Return what the Kustomizations at these entries deploy. Raises InvalidRepo if an entry cannot be built."""
    result = Translation()
    by_cluster: dict[str, list[EntryPoint]] = defaultdict(list)
    for entry in entries:
        by_cluster[entry.cluster or ONLY_CLUSTER].append(entry)
    for name, own in by_cluster.items():
        cluster = _Cluster(name, workspace, result)
        for entry in own:
            cluster.enter(entry)
        cluster.follow_all()
    return result


@dataclass(eq=False)
class _Node:
    """A Kustomization on one cluster."""

    found: Found
    parent: "_Node | None"
    app: App | None = None  # None if it deploys nothing but Flux's own objects
    is_left_out: bool = False


@dataclass
class _Cluster:
    """Follows the Kustomizations of one cluster."""

    name: str
    workspace: Workspace
    result: Translation
    known: dict[Key, Found] = field(default_factory=dict)  # every object seen so far
    nodes: dict[Key, _Node] = field(default_factory=dict)
    queue: list[_Node] = field(default_factory=list)

    def enter(self, entry: EntryPoint) -> None:
        """Start at some objects, or at a folder, which flux bootstrap deploys with a Kustomization of its own."""
        if entry.folder is None:
            self._meet(entry.objects, None)
            return
        built = self._folder(entry.folder, {}).build()
        own = [item for item in built.objects if key_of(item) == (KUSTOMIZATION[1], BOOTSTRAP, BOOTSTRAP)]
        if own and joined(own[0].text("spec", "path")) == entry.folder:
            self._meet(own, None)
            return
        spec = {"path": entry.folder, "prune": True, "sourceRef": {"kind": "GitRepository", "name": BOOTSTRAP}}
        body = {"kind": KUSTOMIZATION[1], "metadata": {"name": BOOTSTRAP}, "spec": spec}
        node = _Node(Found(body, Position(entry.folder or ".", 0)), None)
        self.nodes.setdefault(key_of(node.found), node)
        self.queue.append(node)

    def _meet(self, objects: Sequence[Found], parent: _Node | None) -> None:
        for item in objects:
            key = key_of(item)
            self.known.setdefault(key, item)
            if item.group_kind == KUSTOMIZATION and key not in self.nodes:
                self.nodes[key] = _Node(item, parent)
                self.queue.append(self.nodes[key])

    def follow_all(self) -> None:
        """Translate every Kustomization. One that misses an object waits until the others are done."""
        is_last_try = False
        while self.queue:
            batch, self.queue = self.queue, []
            waiting = [node for node in batch if not self._try(node, is_last_try)]
            is_last_try = len(waiting) == len(batch)
            self.queue += waiting
        for node in self.nodes.values():
            if node.app:
                node.app.depends_on = [app for app in self._dependencies(node, set()) if app is not node.app]

    def _try(self, node: _Node, is_last_try: bool) -> bool:
        """Translate a Kustomization, or note why it is left out. Return False if it should be tried again."""
        try:
            with needed_for(("spec", "path")):
                self._translate(node, is_last_try)
        except LeftOut as error:
            if isinstance(error, Missing) and not is_last_try:
                return False
            node.is_left_out = True
            self.result.notes.append(error.note(node.found))
        return True

    def _translate(self, node: _Node, is_last_try: bool) -> None:
        found = node.found
        if found.spec.get("kubeConfig"):
            remedy = "add a source with its path and options, and place that on the other cluster"
            raise LeftOut(("spec", "kubeConfig"), "it deploys to another cluster", remedy)
        path = folder_of(found, self.known, self.workspace)
        folder = self._folder(path, self._options(found, path))
        built = folder.build()
        variables, objects = self._substitute(node, built.objects, is_last_try)
        if found.spec.get("decryption"):
            _refuse_encrypted_files(objects)
        else:
            _refuse_files_for_pods(objects)
        self._meet(objects, node)
        self._note_dropped(objects)
        if app := folder.app(found, self.name, built, _flux_own):
            self.result.notes += folder.differences(found, built, ("spec",))
            app.settings = _metadata(found) | ({} if variables is None else {"substitute": "flux", "vars": variables})
            node.app = app
            self.result.apps.append(app)
            self._add_health(found)
            self._note_fields(found)
            self._note_health_checks(found, objects)
            self._note_ignore_files(app)

    def _folder(self, path: str, options: Body) -> AppFolder:
        if kustomization_in(self.workspace, path):
            return AppFolder(self.workspace, path, [path], options)
        resources = resources_below(self.workspace, path, (".yaml", ".yml"))
        kept = [item for item in resources if _IGNORED.isdisjoint(item.split("/"))]
        return AppFolder(self.workspace, path, kept, options)

    def _options(self, found: Found, path: str) -> Body:
        """Return a Kustomization's fields that kustomize carries out."""
        spec = found.spec
        components = texts(spec, "components")
        if spec.get("ignoreMissingComponents"):
            components = [name for name in components if self.workspace.files(joined(path, name))]
        patches = dig_maps(spec, "patches")
        patches += [{"patch": json.dumps(patch)} for patch in dig_maps(spec, "patchesStrategicMerge")]
        patches += [item | {"patch": json.dumps(item.get("patch"))} for item in dig_maps(spec, "patchesJson6902")]
        options = {
            "namespace": spec.get("targetNamespace"),
            "namePrefix": spec.get("namePrefix"),
            "nameSuffix": spec.get("nameSuffix"),
            "components": components,
            "images": dig_maps(spec, "images"),
            "patches": patches,
        }
        return {name: value for name, value in options.items() if value}

    def _substitute(
        self, node: _Node, objects: list[Found], is_last_try: bool
    ) -> tuple[dict[str, str] | None, list[Found]]:
        """Return the vars of a Kustomization's source, or None if it substitutes nothing, and its objects filled in."""
        found = node.found
        inline = text_map(found.spec, "postBuild", "substitute")
        is_always = found.text("spec", "postBuild", "substituteStrategy") == "Always"
        if not (inline or dig(found.body, *_SUBSTITUTE_FROM) or is_always):
            return None, objects
        used = {name for item in objects for name in self.workspace.variables_in(item)}
        variables = self._referenced(found, used - inline.keys(), is_last_try) | inline
        variables = {name: value.replace("\n", "") for name, value in variables.items()}
        return variables, [self.workspace.substitute(item, variables) for item in objects]

    def _referenced(self, found: Found, needed: set[str], is_last_try: bool) -> dict[str, str]:
        """Return the needed variables that substituteFrom gives. Raises LeftOut if one is secret or unknown."""
        variables: dict[str, str] = {}
        for number, reference in reversed(list(enumerate(dig_maps(found.body, *_SUBSTITUTE_FROM)))):  # the last wins
            at, kind, name = (*_SUBSTITUTE_FROM, number), str(reference.get("kind")), str(reference.get("name"))
            if not (wanted := needed - variables.keys()):
                break
            holder = self.known.get((kind, key_of(found)[1], name))
            if holder is None:
                problem = f"{kind} {name} is not in the repo, and may hold {listing(sorted(wanted))}"
                if not (reference.get("optional") and is_last_try):
                    remedy = f"{_SECRET_VARS}, put the others under postBuild.substitute, and import again"
                    raise Missing(at, problem, remedy)
                remedy = f"if the cluster has it, {_SECRET_VARS}, and add the others to the source's vars"
                self.result.notes.append(found.note(at, problem, remedy))
                continue
            values = text_map(holder.body, "data") | text_map(holder.body, "stringData")
            if not (given := sorted(wanted & values.keys())):
                continue
            if kind != "ConfigMap" or "sops" in holder.body:
                remedy = "have the pods read them from a Secret, or move them to a ConfigMap if they are not secret"
                raise LeftOut(at, f"it takes {listing(given)} from {kind} {name}, and vars are not secret", remedy)
            variables |= {key: values[key] for key in given}
            problem = "its values were copied into vars, which do not follow it"
            self.result.notes.append(holder.note(("data",), problem, "change them in actuator.yaml from here on"))
        return dict(sorted(variables.items()))

    def _dependencies(self, node: _Node, seen: set[_Node]) -> list[App]:
        """Return the Apps that a Kustomization waits for, including those that the one that deploys it waits for."""
        seen.add(node)
        apps = self._dependencies(node.parent, seen) if node.parent and node.parent not in seen else []
        for number, reference in enumerate(dig_maps(node.found.spec, "dependsOn")):
            namespace = str(reference.get("namespace") or key_of(node.found)[1])
            other = self.nodes.get((KUSTOMIZATION[1], namespace, str(reference.get("name"))))
            if other is None or other.is_left_out:
                problem = f"it does not wait for {reference.get('name')}, which was not carried over"
                self.result.notes.append(node.found.note(("spec", "dependsOn", number), problem, "deploy that first"))
            elif other not in seen:
                apps += self._stand_ins(other, seen)
        return apps

    def _stand_ins(self, node: _Node, seen: set[_Node]) -> list[App]:
        """Return the Apps that are healthy when a Kustomization is ready."""
        seen.add(node)
        apps = [node.app] if node.app else self._dependencies(node, seen)
        if node.found.spec.get("wait"):
            for child in self.nodes.values():
                if child.parent is node and child not in seen:
                    apps += self._stand_ins(child, seen)
        return apps

    def _add_health(self, found: Found) -> None:
        for number, rule in enumerate(dig_maps(found.spec, "healthCheckExprs")):
            at = ("spec", "healthCheckExprs", number)
            try:
                kind = HealthRule.model_validate(rule).group_kind
            except ValueError:
                remedy = "write it under health in actuator.yaml, and try it with actuator health"
                self.result.notes.append(found.note(at, "this rule cannot be compiled here", remedy))
                continue
            if self.result.health.setdefault(kind, rule) != rule:
                problem = f"another rule for {kind[1]} was carried over, and a repo has one for each kind"
                self.result.notes.append(found.note(at, problem, "join the two under health in actuator.yaml"))

    def _note_fields(self, found: Found) -> None:
        self.result.note_unknown(found, ("spec",), _CARRIED | _NOT_NEEDED)
        remarks = {
            "decryption": ("its keys stay in the cluster", "give them to the reconciler, such as in SOPS_AGE_KEY_FILE"),
            "suspend": (
                "it is suspended, but its source is not",
                "remove its source and placement if it must not be synced",
            ),
            "serviceAccountName": (
                "its objects are applied with the reconciler's rights",
                "make its source a tenant's, with a serviceAccount",
            ),
        }
        self.result.notes += [found.note(("spec", name), *remarks[name]) for name in remarks if found.spec.get(name)]
        if found.spec.get("deletionPolicy") == "Orphan" and found.spec.get("prune"):
            problem = "its objects are pruned if its source or placement is removed"
            remedy = f'first give the source the annotation {well_known.PRUNE}: "false"'
            self.result.notes.append(found.note(("spec", "deletionPolicy"), problem, remedy))
        source = self.known.get(source_of(found))
        reference = text_map(source.spec, "ref") if source else {}
        if source and reference and reference != {"branch": self.workspace.branch}:
            problem = f"it follows {listing(reference.values())}, but all sources are read from one branch"
            self.result.notes.append(source.note(("spec", "ref"), problem, "compare the two before you sync"))

    def _note_health_checks(self, found: Found, objects: list[Found]) -> None:
        """Remark on each check of an object that is not the Kustomization's own. A release's objects may be."""
        own = {(item.text("kind"), item.name) for item in objects}
        if any(item.group_kind == HELM_RELEASE for item in objects):
            return
        for number, check in enumerate(dig_maps(found.spec, "healthChecks")):
            if (check.get("kind"), check.get("name")) not in own:
                problem = f"only its own objects are waited for, and not {check.get('kind')} {check.get('name')}"
                remedy = "add the source that has it to dependsOn"
                self.result.notes.append(found.note(("spec", "healthChecks", number), problem, remedy))

    def _note_ignore_files(self, app: App) -> None:
        """Remark on each .sourceignore that may hide some of a plain folder's files from Flux."""
        if not app.listing:
            return
        for path in self.workspace.files(""):
            folder, name = posixpath.split(path)
            if name == ".sourceignore" and (is_inside(app.path, folder) or is_inside(folder, app.path)):
                problem = f"{path} is not heeded, so all that is in {app.path or '.'} is read"
                self.result.notes.append(
                    app.origin.note(("spec", "path"), problem, "move out what must not be deployed")
                )

    def _note_dropped(self, objects: list[Found]) -> None:
        for item in objects:
            if item.group_kind[0] in _FLUX_ONLY_GROUPS:
                remedy = "if you need what it does, keep that controller and apply it yourself"
                self.result.notes.append(item.note(("kind",), "left out, because only Flux acts on it", remedy))
            elif item.group_kind == HELM_RELEASE and self._chart_name(item) in _INSTALLS_FLUX:
                problem = "it is carried over, but installs Flux, which would go on deploying this repo"
                self.result.notes.append(item.note(("kind",), problem, "remove its source and placement"))

    def _chart_name(self, release: Found) -> str:
        namespace = release.text("spec", "chartRef", "namespace") or key_of(release)[1]
        source = self.known.get(("OCIRepository", namespace, release.text("spec", "chartRef", "name")))
        chart = source.text("spec", "url") if source else release.text("spec", "chart", "spec", "chart")
        return posixpath.basename(chart)


def _refuse_encrypted_files(objects: list[Found]) -> None:
    """Raise LeftOut if a Secret's value is a whole SOPS file. Flux decrypts that; here it would be sent as it is."""
    for item in objects:
        if item.group_kind != SECRET:
            continue
        for key, value in text_map(item.body, "data").items():
            with suppress(ValueError):  # the API server rejects it
                if CIPHERTEXT_START.encode() in base64.b64decode(value):
                    problem = f"Secret {item.name} holds a whole SOPS file in {key}, which only Flux decrypts"
                    remedy = "commit that file by itself, and list it under files in a secretGenerator"
                    raise LeftOut(("spec", "decryption"), problem, remedy)


def _refuse_files_for_pods(objects: list[Found]) -> None:
    """Raise LeftOut if a Secret is generated from a SOPS file. Flux left that encrypted; here it would be decrypted."""
    for item in objects:
        if item.group_kind == SECRET and files_of(item.body):
            problem = f"Secret {item.name} is generated from a SOPS file, which Flux has sent still encrypted"
            remedy = "set decryption if it may be decrypted, or write the file under stringData in a Secret's manifest"
            raise LeftOut(("spec", "decryption"), problem, remedy)


def _flux_own(item: Found) -> Target | None:
    """Return a target that selects an object if it is part of Flux, or only Flux acts on it."""
    group, kind = item.group_kind
    if group in (*_FOLLOWED_GROUPS, *_FLUX_ONLY_GROUPS):
        return {"group": group}
    if item.text("metadata", "labels", _PART_OF) == "flux":
        return {"labelSelector": f"{_PART_OF}=flux"}
    if (kind, item.name) == ("GitRepository", BOOTSTRAP):
        return {"kind": kind, "name": BOOTSTRAP}
    return None


def _metadata(found: Found) -> Body:
    """Return the labels and annotations of a Kustomization's source."""
    annotations = text_map(found.spec, "commonMetadata", "annotations")
    if not found.spec.get("prune"):
        annotations[well_known.PRUNE] = "false"
    if found.spec.get("force"):
        annotations[well_known.RECREATE] = "true"
    return {"labels": text_map(found.spec, "commonMetadata", "labels"), "annotations": annotations}

"""Reads a tree into a Repo, parsing only the files that changed since the last time."""

import posixpath
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from actuator.model import catalog
from actuator.model.errors import Faults, InvalidRepo, Where
from actuator.model.kinds import Kind, Settings
from actuator.model.kinds.own import DECISIONS, SETTINGS_FILE, Source
from actuator.model.objects import CRD, GroupKind, dig
from actuator.model.repo import Repo
from actuator.source import limits
from actuator.source.documents import Contents, sort_documents
from actuator.source.kustomize import Kustomization, kustomization_in
from actuator.source.parse import Document, decode, parse
from actuator.source.tree import Tree, Type, Unreadable
from actuator.source.validate import validate

_Key = tuple[Hashable, ...]  # the version of the input, then what it was read with
_SUFFIXES = (".yaml", ".yml", ".json")


class Loader:
    def __init__(self) -> None:
        self.files_parsed = 0
        self._cache: dict[_Key, Contents] = {}
        self._last: _Inputs | None = None

    def load(self, tree: Tree) -> Repo:
        """Raises InvalidRepo only for a faulty actuator.yaml. Other faults come with the Repo."""
        inputs = self._last = _Inputs(tree, _read_settings(tree))
        used: dict[_Key, Contents] = {}
        parsed = {key[0] for key in self._cache}
        tree.read_ahead(lambda: [path for path, _ in inputs.files if (path, tree.version(path)) not in parsed])
        for path, source in inputs.files:
            with inputs.reporting(Where(tree.shown(path))):
                used.update([self._file(tree, path, source, inputs.settings)])
        for build, source in inputs.kustomizations:
            with inputs.reporting(build.where):
                versions = tuple((named, tree.version(real)) for named, real in sorted(build.files.items()))
                overlay = source.model_copy(update={"path": build.folder})
                used.update([self._contents(versions, overlay, inputs.settings, build.build)])
        self._cache = used
        return _assemble(inputs.settings, list(used.values()), inputs.faults)

    def edits(self, tree: Tree, path: str) -> list[tuple[Contents, Contents]] | None:
        """For a file that the last load saw and `tree` has edited: its contents then and now, as it is read.

        None where only a whole load can tell.
        """
        last = self._last
        if last is None or path in last.indirect:
            return None
        try:
            return [
                (
                    self._file(last.tree, path, source, last.settings)[1],
                    self._file(tree, path, source, last.settings)[1],
                )
                for other, source in last.files
                if other == path
            ]
        except (InvalidRepo, Unreadable):
            return None

    def _file(self, tree: Tree, path: str, source: Source, settings: Settings) -> tuple[_Key, Contents]:
        return self._contents((path, tree.version(path)), source, settings, partial(_read, tree, path, settings))

    def _contents(
        self, version: Hashable, source: Source, settings: Settings, read: Callable[[], list[Document]]
    ) -> tuple[_Key, Contents]:
        key = (version, tuple(settings.vars.items()), source.path, source.namespace, tuple(source.labels.items()))
        if key not in self._cache:
            self.files_parsed += 1
            self._cache[key] = sort_documents(read(), source)
        return key, self._cache[key]


def _read(tree: Tree, path: str, settings: Settings | None = None) -> list[Document]:
    file = tree.shown(path)
    return parse(decode(tree.read(path), file, settings.vars if settings else {}), file)


def _read_settings(tree: Tree) -> Settings:
    where = Where(SETTINGS_FILE)
    try:
        names = tree.entries(tree.root)
        if SETTINGS_FILE not in names:
            if "actuator.yml" in names:
                raise InvalidRepo(Where("actuator.yml").fault((), "it is not read", "name it actuator.yaml"))
            return Settings()
        path, kind = tree.find(tree.root, SETTINGS_FILE)
        if kind is not Type.FILE:
            raise Unreadable("it is a folder", "make it a file")
        documents = _read(tree, path)
    except Unreadable as error:
        raise InvalidRepo(where.fault((), error.problem, error.remedy)) from None
    if len(documents) > 1:
        raise InvalidRepo(documents[1].where.fault((), "this is a second document", "join the two"))
    return validate(Settings, *documents[0]) if documents else Settings()


@dataclass
class _Inputs:
    """The files to parse and the kustomizations to build."""

    tree: Tree
    settings: Settings
    files: list[tuple[str, Source]] = field(default_factory=list)
    kustomizations: list[tuple[Kustomization, Source]] = field(default_factory=list)
    faults: Faults = field(default_factory=Faults)

    def __post_init__(self) -> None:
        starts = self._starts()
        named = {path for path, _, _ in starts}
        for path, kind, source in starts:
            # A source inside another is read with its own settings only.
            self._visit(path, kind, source, named | {posixpath.join(self.tree.root, SETTINGS_FILE)})
        included = {path for build, _ in self.kustomizations for path in (*build.folders, *build.files.values())}
        # Files that are read for the sake of others.
        self.indirect = {*included, posixpath.join(self.tree.root, SETTINGS_FILE)}
        included -= named
        self.files = [item for item in self.files if item[0] not in included]
        self.kustomizations = [item for item in self.kustomizations if item[0].folder not in included]

    def _starts(self) -> list[tuple[str, Type, Source]]:
        tree, starts = self.tree, []
        for number, source in enumerate(self.settings.sources or [Source(path=".")]):
            try:
                starts.append((*tree.find(tree.root, source.path), source))
            except Unreadable as error:
                where = _read(tree, tree.find(tree.root, SETTINGS_FILE)[0])[0].where
                self.faults.error(where, ("sources", number), f"{source.path}: {error.problem}", error.remedy)
        if DECISIONS in tree.entries(tree.root):
            with self.reporting(Where(DECISIONS)):
                decisions, kind = tree.find(tree.root, DECISIONS)
                if all(path != decisions for path, _, _ in starts):
                    starts.append((decisions, kind, Source(path=DECISIONS)))
        return starts

    def _visit(self, path: str, kind: Type, source: Source, seen: set[str]) -> None:
        tree = self.tree
        if kind is Type.FILE:
            self.files.append((path, source))
            return
        with self.reporting(Where(tree.shown(path))):
            if kustomization_in(tree, path):
                self.kustomizations.append((Kustomization(tree, path, self.settings.vars), source))
            elif "Chart.yaml" in tree.entries(path):
                where = Where(tree.shown(posixpath.join(path, "Chart.yaml")))
                self.faults.warn(where, (), "passed over: it is a Helm chart", "commit the output of helm template")
            else:
                self._visit_entries(path, source, seen)

    def _visit_entries(self, folder: str, source: Source, seen: set[str]) -> None:
        for name, kind in sorted(self.tree.entries(folder).items()):
            path = posixpath.join(folder, name)
            is_yaml = name.lower().endswith(_SUFFIXES)
            if name.startswith(".") and not (is_yaml and kind is Type.FILE):
                continue
            if kind in (Type.LINK, Type.SUBMODULE):
                try:
                    path, kind = self.tree.find(folder, name)
                except Unreadable as error:
                    self.faults.error(Where(self.tree.shown(path)), (), error.problem, error.remedy)
                    continue
            if path not in seen and (is_yaml or kind is Type.FOLDER):
                seen.add(path)
                self._visit(path, kind, source, seen)

    @contextmanager
    def reporting(self, where: Where) -> Iterator[None]:
        try:
            yield
        except Unreadable as error:
            self.faults.error(where, (), error.problem, error.remedy)
        except InvalidRepo as error:
            self.faults.errors += error.errors


def _assemble(settings: Settings, parts: list[Contents], faults: Faults) -> Repo:
    for part in parts:
        faults.extend(part.faults)
    unscoped = [manifest for part in parts for manifest in part.manifests]
    if len(unscoped) > limits.OBJECTS:
        where = unscoped[limits.OBJECTS].where
        raise InvalidRepo(where.fault((), f"the repo has more than {limits.OBJECTS:,} objects", "split the repo"))
    scopes: dict[GroupKind, bool] = {}
    plurals: dict[GroupKind, str] = {}
    for crd in (manifest.body for manifest in unscoped if manifest.group_kind == CRD):
        kind = (str(dig(crd, "spec", "group")), str(dig(crd, "spec", "names", "kind")))
        scopes[kind] = dig(crd, "spec", "scope") == "Namespaced"
        plurals[kind] = str(dig(crd, "spec", "names", "plural"))
    scopes |= catalog.IS_NAMESPACED
    manifests = [manifest.scoped(scopes.get(manifest.group_kind)) for manifest in unscoped]
    manifests.sort(key=lambda manifest: (manifest.id, manifest.source, manifest.where))
    steering = _unique([item for part in parts for item in part.steering], faults)
    return Repo(settings, steering, tuple(manifests), plurals, faults)


def _unique(steering: list[Kind], faults: Faults) -> tuple[Kind, ...]:
    found: dict[tuple[str, str, str], Kind] = {}
    for item in steering:
        first = found.setdefault((item.kind, item.metadata.namespace, item.name), item)
        if first is not item and first != item:  # equal where two sources reach one file
            faults.error(item.where, ("metadata", "name"), f"{item} is also at {first.where}", "rename or remove one")
    return tuple(found[key] for key in sorted(found))

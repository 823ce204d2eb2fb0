"""Finds Flux's clusters in a repo, and the folder that a Kustomization's source and path stand for."""

import posixpath
from collections.abc import Mapping

from actuator.model.objects import dig, dig_maps
from actuator.translate.apps import EntryPoint, Found, LeftOut, Workspace, is_inside, joined, repo_key
from actuator.translate.folders import all_objects

KUSTOMIZATION = ("kustomize.toolkit.fluxcd.io", "Kustomization")
BOOTSTRAP = "flux-system"  # the namespace, folder, GitRepository and Kustomization that flux bootstrap makes
ONLY_CLUSTER = "default"

Key = tuple[str, str, str]
"""An object's kind, namespace and name."""

_SOURCE_REF = ("spec", "sourceRef")
_COPY_IT = "copy its manifests into this repo and add a source and a placement"


class Missing(LeftOut):
    """It needs an object that has not been seen, which a Kustomization that is yet to be built may hold."""


def key_of(found: Found) -> Key:
    """Return the key by which other objects refer to one."""
    return found.text("kind"), found.text("metadata", "namespace") or BOOTSTRAP, found.name


def find_entries(workspace: Workspace) -> list[EntryPoint]:
    """Return each cluster's folder. Without such folders, there is one cluster, for what nothing else deploys."""
    files = workspace.files("")
    folders = {joined(path, "../..") for path in files if f"/{path}".endswith(f"/{BOOTSTRAP}/gotk-sync.yaml")}
    found = {
        path: kustomizations
        for path, objects in all_objects(workspace, KUSTOMIZATION[0]).items()
        if (kustomizations := [item for item in objects if item.group_kind == KUSTOMIZATION])
    }
    if found and not folders:
        folders = {folder for path in files if (folder := _cluster_folder(path))}
        folders = folders if any(_cluster_folder(path) for path in found) else set()
    if folders:
        names = [posixpath.basename(folder) or ONLY_CLUSTER for folder in sorted(folders)]
        names = names if len(set(names)) == len(names) else sorted(folders)
        return [EntryPoint(name, folder) for name, folder in zip(names, sorted(folders), strict=True)]
    paths = {(path, joined(item.text("spec", "path"))) for path, items in found.items() for item in items}
    tops = [path for path in found if not any(is_inside(path, folder) for file, folder in paths if file != path)]
    return [EntryPoint(ONLY_CLUSTER, objects=tuple(item for path in tops for item in found[path]))] if tops else []


def _cluster_folder(path: str) -> str | None:
    parts = path.split("/")
    if "clusters" not in parts[:-2]:
        return None
    parts = parts[: parts.index("clusters") + 2]
    return None if parts[-1] in ("base", "common") else "/".join(parts)


def source_of(kustomization: Found) -> Key:
    """Return the key of a Kustomization's source."""
    namespace = kustomization.text(*_SOURCE_REF, "namespace") or key_of(kustomization)[1]
    return kustomization.text(*_SOURCE_REF, "kind"), namespace, kustomization.text(*_SOURCE_REF, "name")


def folder_of(kustomization: Found, known: Mapping[Key, Found], workspace: Workspace) -> str:
    """Return the folder that a Kustomization deploys, given the objects on its cluster. Raises LeftOut."""
    source, path = source_of(kustomization), joined(kustomization.text("spec", "path"))
    if source[0] == "ExternalArtifact":
        source, path = _behind_artifact(source, path, known)
    kind, _, name = source
    if kind != "GitRepository":
        raise LeftOut(_SOURCE_REF, f"its manifests come from {kind or 'no source'} {name}", _COPY_IT)
    if name != BOOTSTRAP:
        if source not in known:
            raise Missing(_SOURCE_REF, f"GitRepository {name} is not in the repo", "commit it, and import again")
        own = known.get((kind, BOOTSTRAP, BOOTSTRAP))
        url = repo_key(known[source].text("spec", "url"))
        if url not in workspace.urls and not (own and url == repo_key(own.text("spec", "url"))):
            raise LeftOut(_SOURCE_REF, f"it deploys from {url}", f"{_COPY_IT}, or if that is this repo, pass --url")
    if not workspace.files(path):
        raise LeftOut(("spec", "path"), f"the repo has no folder {path}", "correct the path, or commit the folder")
    return path


def _behind_artifact(artifact: Key, path: str, known: Mapping[Key, Found]) -> tuple[Key, str]:
    """Return the source and path that an ArtifactGenerator copies a path from, if it keeps the folders' layout."""
    _, namespace, name = artifact
    for key, generator in known.items():
        if key[:2] != ("ArtifactGenerator", namespace):
            continue
        for entry in dig_maps(generator.spec, "artifacts"):
            if entry.get("name") != name:
                continue
            origins = {_copied_from(copy) for copy in dig_maps(entry, "copy")}
            only_origin = origins.pop() if len(origins) == 1 else None
            alias, _, folder = (only_origin or "").partition("/")
            for source in dig_maps(generator.spec, "sources"):
                if alias == f"@{source.get('alias')}":
                    found = str(source.get("kind")), str(source.get("namespace", namespace)), str(source.get("name"))
                    return found, joined(folder, path)
            problem = f"{generator.where} rearranges the files of ExternalArtifact {name}"
            raise LeftOut(
                _SOURCE_REF, problem, "write a kustomization that gathers them, and add it as a source with a placement"
            )
    raise Missing(_SOURCE_REF, f"no ArtifactGenerator in the repo makes ExternalArtifact {name}", _COPY_IT)


def _copied_from(copy: object) -> str | None:
    """Return the folder, like @repo/apps, that a copy rule makes the artifact's top. None if it does more than that."""
    origin, destination = str(dig(copy, "from")), joined(str(dig(copy, "to")).removeprefix("@artifact"))
    ending = f"/{destination}/**" if destination else "/**"
    return origin.removesuffix(ending) if origin.endswith(ending) and not dig(copy, "exclude") else None

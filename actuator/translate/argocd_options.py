"""Translates the `kustomize`, `directory` and `ignoreDifferences` fields of an Argo CD Application.

See https://argo-cd.readthedocs.io/en/stable/user-guide/application-specification/.
"""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from actuator.model.errors import Diagnostic, FieldPath, InvalidValue
from actuator.model.ignore import parse_pattern
from actuator.model.objects import SUFFIXES, Body, dig_maps
from actuator.translate.apps import Found, LeftOut, Workspace, as_text, joined, relative, text_map, texts

COMMIT_OUTPUT = "commit its output, with any Secret encrypted by SOPS, and add that as a source with a placement"
KUSTOMIZE_FIELDS = {
    *("namespace", "namePrefix", "nameSuffix", "images", "replicas", "patches", "components", "commonLabels"),
    *("commonAnnotations", "labelWithoutSelector", "labelIncludeTemplates", "forceCommonLabels"),
    *("forceCommonAnnotations", "ignoreMissingComponents"),
}
_VARIABLE = re.compile(r"\$[\w{*#@!?-]", re.ASCII)  # as Go's os.Expand finds them
_IMAGE = re.compile(r"(?:(?P<old>[^=]+)=)?(?P<name>.+?)(?::(?P<newTag>[^:/@]+))?(?:@(?P<digest>.+))?")


def expand_environment(text: str, at: FieldPath) -> str:
    """Return a text in which Argo CD fills in its build environment, with $$ as $. Raises LeftOut for any variable."""
    parts = text.split("$$")
    if any(map(_VARIABLE.search, parts)):
        problem = "Argo CD fills in a variable of its build environment there"
        raise LeftOut(at, problem, "write the value out, with $$ for a dollar sign")
    return "$".join(parts)


def kustomize_options(given: Body, folder: str, workspace: Workspace, at: FieldPath) -> Body:
    """Return a source's `kustomize` as the fields of a kustomization. Raises LeftOut."""
    components = texts(given, "components")
    if given.get("ignoreMissingComponents"):
        components = [name for name in components if workspace.files(joined(folder, name))]
    common_labels = text_map(given, "commonLabels")
    labels = {
        "pairs": {key: expand_environment(text, (*at, "commonLabels", key)) for key, text in common_labels.items()},
        "includeSelectors": not given.get("labelWithoutSelector"),
        "includeTemplates": bool(given.get("labelIncludeTemplates")),
    }
    options = {
        **{name: given.get(name) for name in ("namespace", "namePrefix", "nameSuffix")},
        "labels": [labels] if labels["pairs"] else None,
        "commonAnnotations": text_map(given, "commonAnnotations"),
        "images": [_image(expand_environment(text, (*at, "images"))) for text in texts(given, "images")],
        "replicas": [_replicas(item) for item in dig_maps(given, "replicas")],
        "components": components,
        "patches": dig_maps(given, "patches"),
    }
    return {name: value for name, value in options.items() if value}


def _image(text: str) -> Body:
    """Return an argument of `kustomize edit set image`, like old=new:tag, as an entry of `images`."""
    match = _IMAGE.fullmatch(text)
    if match is None:
        return {"name": text}
    names = {"name": match["old"], "newName": match["name"]} if match["old"] else {"name": match["name"]}
    return names | {key: match[key] for key in ("newTag", "digest") if match[key]}


def _replicas(item: Body) -> Body:
    count = as_text(item.get("count"))
    return {"name": item.get("name"), "count": int(count) if count.isdecimal() else count}


def directory_files(given: Body, folder: str, workspace: Workspace, at: FieldPath) -> list[str]:
    """Return the files that Argo CD reads in a plain folder. Raises LeftOut for Jsonnet."""
    found = []
    include, exclude = as_text(given.get("include")), as_text(given.get("exclude"))
    for path in workspace.files(folder):
        name = relative(path, folder)
        if "/" in name and not given.get("recurse"):
            continue
        if (include and not _matches(name, include)) or (exclude and _matches(name, exclude)):
            continue
        if name.endswith(".jsonnet"):
            raise LeftOut(at, f"{path} is Jsonnet, which is never run", COMMIT_OUTPUT)
        if name.endswith(SUFFIXES) and "+argocd:skip-file-rendering" not in workspace.text(path):
            found.append(path)
    return found


def _matches(name: str, pattern: str) -> bool:
    """Return whether a path matches a glob, in which * also matches slashes and {a,b} gives choices."""
    if choices := re.search(r"\{([^{}]*)\}", pattern):
        before, after = pattern[: choices.start()], pattern[choices.end() :]
        return any(_matches(name, before + choice + after) for choice in choices[1].split(","))
    return fnmatchcase(name, pattern)


def ignore_rules(application: Found, notes: list[Diagnostic]) -> Iterator[Body]:
    """Yield an `ignore` rule for each entry of ignoreDifferences, and add a note for what none can say."""
    remedy = "name its kinds and paths under ignore in actuator.yaml"
    for number, entry in enumerate(dig_maps(application.spec, "ignoreDifferences")):
        at = ("spec", "ignoreDifferences", number)
        paths = [_pointer_path(pointer) for pointer in texts(entry, "jsonPointers")]
        paths += [_jq_path(expression) for expression in texts(entry, "jqPathExpressions")]
        usable = [path for path in paths if _is_path(path)] if entry.get("kind") not in (None, "*") else []
        if len(usable) < len(paths) or entry.get("managedFieldsManagers"):
            notes.append(application.note(at, "only plain paths of one kind can be ignored", remedy))
        if usable:
            objects = {key: as_text(entry[key]) for key in ("kind", "name", "namespace") if entry.get(key)}
            yield {**objects, "paths": usable}


def _pointer_path(pointer: str) -> str:
    path = ""
    for part in pointer.split("/")[1:]:
        key = part.replace("~1", "/").replace("~0", "~")
        if key.isdecimal():
            path += f"[{key}]"
        else:
            path += f".{key}" if re.fullmatch(r"[\w-]+", key) else f"['{key}']"
    return path.removeprefix(".")


def _jq_path(expression: str) -> str:
    path = re.sub(r'\."([^"]+)"', r"['\1']", expression.strip())
    return path.replace("?", "").replace("[]", "[*]").removeprefix(".")


def _is_path(path: str) -> bool:
    try:
        parse_pattern(path)
    except InvalidValue:
        return False
    return "|" not in path and "(" not in path

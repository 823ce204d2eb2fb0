"""Argo CD's clusters, and the Applications that an ApplicationSet makes for them.

See https://argo-cd.readthedocs.io/en/stable/operator-manual/applicationset/Generators/.
"""

import base64
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from actuator.model.errors import Diagnostic, FieldPath
from actuator.model.objects import SECRET, Body, dig, dig_map, dig_maps
from actuator.model.selectors import Selector
from actuator.translate.apps import Found, LeftOut, as_text, text_map

SECRET_TYPE = "argocd.argoproj.io/secret-type"
SUPPLY = "save what it makes with kubectl get applications -A -o yaml, and add that file with --from"

_TAG = re.compile(r"\{\{(.*?)\}\}", re.DOTALL)
_GO_FIELD = re.compile(r'((?:\.\w+)+)|index\s+((?:\.\w+)+)\s+"([^"]+)"')


class Destination(NamedTuple):
    """A cluster that Argo CD knows."""

    name: str
    server: str
    secret: Found | None = None
    project: str = ""


IN_CLUSTER = Destination("in-cluster", "https://kubernetes.default.svc")


def destination_in(found: Found) -> Destination | None:
    """Return the cluster that a Secret registers, if it does and is not encrypted. Its credentials are not read."""
    if found.group_kind != SECRET or found.text("metadata", "labels", SECRET_TYPE) != "cluster" or "sops" in found.body:
        return None
    try:
        name, server, project = (
            found.text("stringData", key) or base64.b64decode(found.text("data", key)).decode()
            for key in ("name", "server", "project")
        )
    except ValueError:
        return None
    return Destination(name or found.name, server.rstrip("/"), found, project)


def generate(appset: Found, destinations: Sequence[Destination], notes: list[Diagnostic]) -> list[Found]:
    """Return the Applications of an ApplicationSet, and add a note for each generator that is left out."""
    made = []
    for number, generator in enumerate(dig_maps(appset.spec, "generators")):
        at = ("spec", "generators", number)
        try:
            if appset.spec.get("templatePatch") or any(dig(part, "template") for part in generator.values()):
                raise LeftOut(at, "its template is patched", SUPPLY)
            selector = _selector(generator.get("selector"), at)
            all_parameters = _parameters(appset, generator, destinations, at)
            made += [_application(appset, found) for found in all_parameters if selector.matches(_flat(found))]
        except LeftOut as error:
            notes.append(error.note(appset))
            continue
        if "clusters" in generator:
            problem = "of the clusters that it selects, only Argo CD's own and those with a Secret here are known"
            remedy = (
                "extend the placements, or save the others' Secrets outside the repo, "
                "and name both that file and the Applications' with --from"
            )
            notes.append(appset.note(at, problem, remedy))
    return made


def _parameters(appset: Found, generator: Body, destinations: Sequence[Destination], at: FieldPath) -> Iterator[Body]:
    if "list" in generator and not dig(generator, "list", "elementsYaml"):
        yield from dig_maps(generator, "list", "elements")
        return
    if "clusters" not in generator or dig(generator, "clusters", "flatList"):
        kind = next((key for key in generator if key != "selector"), "empty")
        raise LeftOut(at, f"this {kind} generator is not supported", SUPPLY)
    selector = _selector(dig(generator, "clusters", "selector"), at)
    for name, server, secret, project in destinations:
        metadata = {
            part: text_map(secret.body if secret else {}, "metadata", part) for part in ("labels", "annotations")
        }
        # Argo CD's own cluster has no Secret unless one was made for it, and then no selector finds it.
        is_selected = selector.matches(metadata["labels"]) if secret else selector.is_empty
        if is_selected:
            normalized = re.sub("[^-a-z0-9.]", "-", name.lower()).strip("-.")
            parameters = {
                "name": name,
                "nameNormalized": normalized,
                "server": server,
                "project": project,
                "metadata": metadata,
            }
            yield parameters | {"values": _filled(dig_map(generator, "clusters", "values"), parameters, appset)}


def _selector(value: object, at: FieldPath) -> Selector:
    try:
        return Selector.model_validate(value or {})
    except ValueError:
        raise LeftOut(at, "its selector is not valid", "write it with matchLabels or matchExpressions") from None


def _application(appset: Found, parameters: Body) -> Found:
    body = _filled(dig_map(appset.spec, "template"), parameters, appset)
    inner = appset.where.inside("spec", "template")
    return Found({**body, "apiVersion": appset.text("apiVersion"), "kind": "Application"}, inner)


def _flat(value: Body, prefix: str = "") -> dict[str, str]:
    """Return nested parameters by their dotted names."""
    flat: dict[str, str] = {}
    for key, item in value.items():
        flat |= _flat(item, f"{prefix}{key}.") if isinstance(item, dict) else {prefix + key: as_text(item)}
    return flat


def _filled(value: Any, parameters: Body, appset: Found) -> Any:
    """Return a template with its parameters filled in. Of Go templates, only plain fields are understood."""
    flat = _flat(parameters)

    def lookup(tag: re.Match[str]) -> str:
        name = tag[1].strip()
        if not appset.spec.get("goTemplate"):
            return flat.get(name, tag[0])  # Argo CD also keeps a tag that it has no value for
        field = _GO_FIELD.fullmatch(name)
        if field and (key := (field[1] or f"{field[2]}.{field[3]}")[1:]) in flat:
            return flat[key]
        raise LeftOut(("spec", "template"), f"{tag[0]} is no plain parameter", SUPPLY)

    def fill(part: Any) -> Any:
        if isinstance(part, dict):
            return {fill(key): fill(item) for key, item in part.items()}
        if isinstance(part, list):
            return [fill(item) for item in part]
        return _TAG.sub(lookup, part) if isinstance(part, str) else part

    return fill(value)

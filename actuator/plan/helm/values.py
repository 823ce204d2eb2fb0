"""Merges a release's `valuesFrom` and `values`, in Flux's order.

References are merged one over the other, and the inline values over them. A reference with a `targetPath` wins over
the inline values too. See https://fluxcd.io/flux/components/helm/helmreleases/#values-references.
"""

import base64
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from actuator.model import helm_set, sops
from actuator.model.errors import FieldPath, InvalidRepo, InvalidValue
from actuator.model.helm import ChartRenderer, merge_values
from actuator.model.objects import Body, Manifest, ObjectId, dig, dig_map
from actuator.plan.flux import ReleaseSpec, ValuesReference
from actuator.plan.helm.sources import Find

_SHOWN_AS_FLOAT = 1_000_000  # from here on, a template prints a number from a values file like 1e+06


@dataclass
class Values:
    """A release's merged values."""

    merged: Body = field(default_factory=dict)
    integers: list[str] = field(default_factory=list)  # see HelmOptions
    secrets: set[str] = field(default_factory=set)


def values_of(release: Manifest, spec: ReleaseSpec, find: Find, renderer: ChartRenderer) -> Values:
    """Return a release's values. Raises InvalidRepo."""
    values, inline = Values(), spec.values
    targeted: dict[FieldPath, tuple[str, Any]] = {}
    for number, reference in enumerate(spec.values_from):
        try:
            text = _text_of(reference, release, find)
            if text is None:
                continue
            if reference.target_path:
                path, value = helm_set.parse_path(reference.target_path), _target_value(text, reference)
                values.merged = helm_set.with_value(merge_values(values.merged, inline), path, value)
                if dig(inline, *takewhile(lambda part: isinstance(part, str), path)) is not None:
                    inline = helm_set.with_value(inline, path, value)
                targeted[path] = reference.target_path, value
            elif (value := renderer.parse_values(text)) is not None:
                values.merged = merge_values(values.merged, value)
            else:
                raise InvalidValue(f"its key {reference.values_key} is no YAML map", "correct it, or set targetPath")
        except InvalidValue as error:
            problem = f"{reference.kind} {reference.name}: {error.problem}"
            raise InvalidRepo(release.where.diagnostic(("spec", "valuesFrom", number), problem, error.remedy)) from None
        if reference.kind == "Secret":
            values.secrets.update(_texts_in(value))
    values.merged = merge_values(values.merged, inline)
    for path, (written, value) in targeted.items():
        if _is_shown_as_float(value) and dig(values.merged, *path) == value:
            values.integers.append(f"{written}={value}")
    return values


def _text_of(reference: ValuesReference, release: Manifest, find: Find) -> str | None:
    """Return the text that a reference names, or None if that is optional and missing. Raises InvalidValue."""
    holder = find(ObjectId("", reference.kind, release.id.namespace, reference.name))
    if holder and sops.is_encrypted(holder.body):
        remedy = "have the chart read the Secret by its name, as with a value like existingSecret, or set helm: send"
        raise InvalidValue("it is encrypted with SOPS, and charts are rendered without keys", remedy)
    data, plain = (dig_map(holder.body, name) if holder else {} for name in ("data", "stringData"))
    key = reference.values_key
    if key not in data and key not in plain:
        if reference.optional:
            return None
        if holder:
            raise InvalidValue(f"it has no key {key}", "add the key, or set valuesKey")
        problem = f"the repo has none in namespace {release.id.namespace} for this cluster"
        raise InvalidValue(problem, "commit it, since values are never read from a cluster, or set helm: send")
    if key in plain or reference.kind == "ConfigMap":
        return str((data | plain)[key])
    try:
        return base64.b64decode(str(data[key])).decode()
    except ValueError:
        raise InvalidValue(f"its key {key} is not text in base64", "encode it, or use stringData") from None


def _target_value(text: str, reference: ValuesReference) -> Any:
    """Return a value as `helm --set` reads it; or as `--set-string` does, if it is quoted. Raises InvalidValue."""
    if reference.literal:
        return text
    remedy = "set literal: true"
    if text[:1] in ("'", '"') and text.endswith(text[0]):
        return helm_set.parse_value(text.strip("'\""), str, remedy)
    return helm_set.parse_value(text, _typed_secret if reference.kind == "Secret" else helm_set.typed, remedy)


def _typed_secret(text: str) -> Any:
    # A large number would have to be passed on helm's command line, which other users can see.
    value = helm_set.typed(text)
    return text if _is_shown_as_float(value) else value


def _is_shown_as_float(value: Any) -> bool:
    return type(value) is int and abs(value) >= _SHOWN_AS_FLOAT


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _texts_in(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)

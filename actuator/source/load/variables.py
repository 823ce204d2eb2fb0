"""Finds ${NAME} that was left in a manifest, where it is most likely a variable that nobody gave a value.

Scripts, configuration files and dashboards have their own ${...}, so only a single word in an ordinary field counts.
"""

import re
from collections.abc import Iterator
from typing import Any

from actuator.model.errors import Diagnostic, FieldPath, Position
from actuator.model.objects import Body, dig
from actuator.source.yaml.envsubst import SUBSTITUTE, is_exempt

_KINDS_OF_DATA = re.compile(r"ConfigMap|Secret|CustomResourceDefinition|.*Dashboard|Grafana.*")
_FIELDS_OF_CODE = re.compile(
    r"(?i:.*(command|args|script|snippet|dashboard|datasource|replacement|template|expr)s?)|cmd|exec|run|data|sops"
)
_ADDRESSES = {"host", "hosts", "hostname", "hostnames", "dnsNames", "image"}
_VARIABLE = re.compile(r"(?<![$\\])\$\{(?!DS_|__)(?P<name>[A-Za-z_]\w*)(?P<default>:?[=-][^${}]*)?\}", re.ASCII)


def unfilled_variables(body: Body, where: Position) -> Iterator[Diagnostic]:
    """Yield a refusal for the first use of each variable that would be sent as it is."""
    if _KINDS_OF_DATA.fullmatch(body["kind"]) or "${" not in repr(body):
        return
    if is_exempt(body):
        return
    seen = set()
    for path, word in _words(body, ()):
        for match in _VARIABLE.finditer(word):
            name = match["name"]
            if name in seen or not (name.isupper() or _ADDRESSES.intersection(path[-2:])):
                continue
            seen.add(name)
            remedy = "give it a value under vars in actuator.yaml unless that is secret"
            if match["default"]:
                remedy = f"a default is not understood here, so write ${{{name}}} and {remedy}"
            remedy += f", or annotate the object {SUBSTITUTE}: disabled if that text is meant"
            yield where.refusal(path, f"${{{name}}} has no value, and would be sent as it is", remedy)


def _words(value: Any, path: FieldPath) -> Iterator[tuple[FieldPath, str]]:
    """Yield each string that has no space in it, except from fields that hold code."""
    if isinstance(value, dict):
        for key, item in value.items():
            is_pod_template = isinstance(dig(item, "spec"), dict)
            if is_pod_template or not _FIELDS_OF_CODE.fullmatch(key):
                yield from _words(item, (*path, key))
    elif isinstance(value, list):
        for number, item in enumerate(value):
            yield from _words(item, (*path, number))
    elif isinstance(value, str) and value.split() == [value]:
        yield path, value

"""Finds the schema for a case, and gives its faults."""

import re
from collections.abc import Callable
from functools import cache

from actuator.model import catalog, sops
from actuator.model.objects import Body, Manifest, dig, without
from actuator.model.words import listing, suggest
from actuator.schemas.builtin import BuiltinSchemas
from actuator.schemas.cases import Case
from actuator.schemas.check import Checker, Fault, TooCostly
from actuator.schemas.custom import served_schemas

_PRERELEASE = re.compile(r"(alpha|beta)\d+$")


class Validator:
    """Judges cases. `kubernetes` gives the schemas of a minor version, or of the nearest that it has."""

    def __init__(self, kubernetes: Callable[[int], BuiltinSchemas]) -> None:
        self._kubernetes = cache(kubernetes)
        self._checker = cache(Checker)
        self._served = cache(served_schemas)

    def faults(self, case: Case) -> list[Fault] | None:
        """Return a case's faults, or None if there is no schema to judge it by."""
        manifest, kubernetes = case.rendered.variant.manifest, self._kubernetes(case.minor)
        body = manifest.body
        is_encrypted = sops.is_encrypted(body)
        if is_encrypted:
            body = without(body, sops.BLOCK)
        try:
            if schema := kubernetes.find(body["apiVersion"], body["kind"]):
                faults = self._checker(schema).faults(body)
            elif case.crds:
                faults = min((self._custom_faults(body, crd, kubernetes) for crd in case.crds), key=len)
            else:
                return _not_served(manifest, case.minor, kubernetes)
        except TooCostly:
            return None
        if is_encrypted:
            faults = [fault for fault in faults if not sops.is_ciphertext(dig(body, *fault.path))]
        if not case.rendered.is_placed:  # only a cluster's Locations give a parameter its value
            faults = [fault for fault in faults if not _has_parameter(dig(body, *fault.path))]
        return faults

    def _custom_faults(self, body: Body, crd: Manifest, kubernetes: BuiltinSchemas) -> list[Fault]:
        served, api_version = self._served(crd, kubernetes.object_meta), body["apiVersion"]
        if api_version in served:
            return self._checker(served[api_version]).faults(body)
        remedy = f"use {listing(served)}" if served else "mark one of its versions as served"
        return [Fault(("apiVersion",), f"the CRD at {crd.where} does not serve {api_version}", remedy)]


def _has_parameter(value: object) -> bool:
    return isinstance(value, str) and "%(" in value


def _not_served(manifest: Manifest, minor: int, kubernetes: BuiltinSchemas) -> list[Fault] | None:
    """Return the fault of an object that has no schema, or None if a cluster might serve it all the same."""
    api_group, kind = manifest.id.group_kind
    api_version = manifest.body["apiVersion"]
    if api_group not in kubernetes.api_groups and catalog.is_custom((api_group, kind)):
        return None
    served = kubernetes.api_versions.get((api_group, kind))
    is_prerelease = bool(_PRERELEASE.search(api_version))
    # The nearest version's schemas cannot tell what was removed before it, or is added after it.
    if (minor < kubernetes.minor and is_prerelease) or (minor > kubernetes.minor and not (served and is_prerelease)):
        return None
    problem = f"Kubernetes 1.{minor} does not serve {kind} in {api_version}"
    otherwise = "set kubeVersion in actuator.yaml to the clusters' version"
    if served:
        return [Fault(("apiVersion",), problem, f"use {listing(served)}, or {otherwise}")]
    if not catalog.is_custom((api_group, kind)):  # another version has it
        return [Fault(("apiVersion",), problem, f"{otherwise}, or remove it if no cluster serves it")]
    kinds = [name for group, name in kubernetes.api_versions if group == api_group]
    return [Fault(("kind",), problem, suggest(kind, kinds, "check apiVersion and kind"))]

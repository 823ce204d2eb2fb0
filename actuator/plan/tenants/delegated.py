"""Finds the breaches in what a tenant asks another tool to deploy. That tool's controller has rights of its own."""

from collections.abc import Iterator

from actuator.model.errors import Diagnostic, FieldPath
from actuator.model.helm import HELM_RELEASE
from actuator.model.objects import GroupKind, Manifest, dig
from actuator.model.plan import Plan

# The fields that name a namespace to write to.
DESTINATIONS: dict[GroupKind, tuple[FieldPath, ...]] = {
    HELM_RELEASE: (("spec", "targetNamespace"), ("spec", "storageNamespace")),
    ("kustomize.toolkit.fluxcd.io", "Kustomization"): (("spec", "targetNamespace"),),
    ("argoproj.io", "Application"): (("spec", "destination", "namespace"),),
}


def delegated_breaches(plan: Plan) -> Iterator[Diagnostic]:
    """Yield a refusal for each object of a tenant's that has a controller deploy into another's namespace."""
    for group in plan.groups:
        for member in (member for member in group.members if member.tenant and member.id.group_kind in DESTINATIONS):
            variants = (variant for found in group.variants.get(member, {}).values() for variant in found)
            # What a Customizer or a parameter makes of it counts, and not how it is written.
            for form in [variant.manifest for variant in variants] or [member]:
                yield from _breaches(form, plan)


def _breaches(manifest: Manifest, plan: Plan) -> Iterator[Diagnostic]:
    tenant = plan.repo.settings.tenants[manifest.tenant]
    for path in DESTINATIONS[manifest.id.group_kind]:
        if (namespace := dig(manifest.body, *path)) and not tenant.has_namespace(str(namespace)):
            problem = f"{manifest.id} deploys to namespace {namespace}, which is outside tenant {manifest.tenant}"
            yield manifest.where.refusal(path, problem, f"use {' or '.join(tenant.namespaces)}")

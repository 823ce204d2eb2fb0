"""Keeps all that a cluster needs in order to render a release itself, where the plan has only a preview of it."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from actuator.model.at_apply import Found, Lookup, ReleaseAtApply
from actuator.model.errors import Diagnostics
from actuator.model.helm import ParseValues, Rendered, RenderRequest
from actuator.model.objects import Body, Manifest, ObjectId, without
from actuator.model.tenants import BORROWING_KINDS
from actuator.plan.flux import ReleaseSpec
from actuator.plan.helm.output import finish
from actuator.plan.helm.values import values_of


def release_at_apply(
    request: RenderRequest,
    spec: ReleaseSpec,
    rendered: Rendered,
    preview: Mapping[ObjectId, Manifest],
    in_git: Mapping[ObjectId, Manifest | None],
    new_parser: Callable[[], ParseValues],
) -> ReleaseAtApply | None:
    """Return how to render a release at apply, or None if its objects are final. `in_git` has what it refers to."""
    release, render_chart = request.release, rendered.at_apply
    mark = next((manifest.at_apply for manifest in preview.values()), None)
    if render_chart is None or mark is None:
        return None

    def render(secrets: Mapping[ObjectId, Body], is_install: bool, found: Found) -> Mapping[ObjectId, Body] | Lookup:
        holders = {**in_git, **{key: Manifest(key, body, release.where) for key, body in secrets.items()}}
        values = values_of(release, spec, holders.get, new_parser(), is_preview=False)
        options = request.options._replace(values=values.merged, integers=tuple(values.integers))
        manifests = render_chart(
            replace(request, options=options, secrets=frozenset(values.secrets)), is_install, found
        )
        if isinstance(manifests, Lookup):
            return manifests
        diagnostics = Diagnostics()
        objects = finish(release, spec, manifests, (), diagnostics)
        _check_against_preview(release, objects, preview, diagnostics)
        diagnostics.raise_errors()
        return {key: manifest.body for key, manifest in objects.items()}

    required = {item.name for item in spec.values_from if item.kind == "Secret" and not item.optional}
    optional = {key for key in request.unknown if key.name not in required}
    return ReleaseAtApply(release, mark.version, preview, request.unknown, optional, render)


def _check_against_preview(
    release: Manifest,
    objects: Mapping[ObjectId, Manifest],
    preview: Mapping[ObjectId, Manifest],
    diagnostics: Diagnostics,
) -> None:
    """Refuse what no reviewer has seen. The tenant's limits were checked on the preview, so they hold here too."""
    for key, manifest in objects.items():
        if key not in preview:  # its name may be made of a secret value
            problem = f"on this cluster its chart renders a {key.kind} that the preview does not have"
            diagnostics.error(release.where, (), problem, "write the value that turns it on or names it under values")
        elif release.tenant and key.group_kind in BORROWING_KINDS and _rights(manifest) != _rights(preview[key]):
            problem = f"on this cluster its chart gives {key} other rights than the preview has"
            diagnostics.error(release.where, (), problem, "write the values that it is made of under values")


def _rights(manifest: Manifest) -> object:
    return without(without(manifest.body, "metadata"), "subjects")

"""Nova's two annotations, with which an object places itself."""

import math
from collections.abc import Iterable

from actuator.model import well_known
from actuator.model.errors import Diagnostics
from actuator.model.kinds.placement import (
    ClusterRule,
    Grouping,
    Mark,
    ObjectRule,
    Placement,
    PlacementCause,
    SpreadRule,
)
from actuator.model.objects import Manifest


def compile_annotations(manifests: Iterable[Manifest], diagnostics: Diagnostics) -> list[Placement]:
    """Return one Placement for the objects of each namespace that have the same annotation and value."""
    first: dict[Mark, Manifest] = {}
    for manifest in (manifest for manifest in manifests if manifest.annotations):
        keys = [key for key in well_known.PLACING if key in manifest.annotations]
        if len(keys) > 1:
            path = ("metadata", "annotations", keys[1])
            diagnostics.error(manifest.where, path, f"{keys[0]} is set too", "keep one of them")
        if keys:
            first.setdefault(Mark(keys[0], manifest.annotations[keys[0]], manifest.id.effective_namespace), manifest)
    return [_compile(mark, manifest, diagnostics) for mark, manifest in first.items()]


def _compile(mark: Mark, first: Manifest, diagnostics: Diagnostics) -> Placement:
    path, name = ("metadata", "annotations", mark.key), f"{mark.key}={mark.value}"
    where = first.where.at(*path)
    if mark.key == well_known.NOVA_SPREAD:
        listed, _, mode = mark.value.partition("::")
        clusters = sorted({cluster.strip() for cluster in listed.split(",")})
    else:
        listed, mode, clusters = mark.value, "Duplicate", [mark.value]
    if mode not in ("", "Divide", "Duplicate") or ":" in listed:
        diagnostics.error(where, path, f"{mark.value!r} is not valid", 'write "a,b" or "a,b::Duplicate"')
    return Placement(
        "Annotation",
        name,
        where,
        f"the annotation {mark.key}",
        objects=(ObjectRule(path, mark=mark),),
        priority=math.inf,
        clusters=ClusterRule(needs_all=True, names=tuple(clusters), names_path=path),
        grouping=Grouping.WHOLE,
        group_name=mark.namespace,
        spread=SpreadRule(path, divides=mode != "Duplicate"),
        causes=(PlacementCause(f"the annotation {name} places it, whatever any policy says", where),),
    )

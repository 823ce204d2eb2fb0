"""Selects the objects that place themselves, with one of Nova's two annotations."""

from collections import defaultdict

from actuator.model import well_known
from actuator.model.errors import Diagnostics
from actuator.model.objects import Manifest
from actuator.model.plan import Cause, Group, GroupId
from actuator.model.words import suggest
from actuator.plan.clusters import ClusterIndex
from actuator.plan.selection import ObjectIndex, Selection, selects_no_cluster
from actuator.plan.spread import Spread

KIND = "Annotation"


def select_by_annotation(objects: ObjectIndex, clusters: ClusterIndex, diagnostics: Diagnostics) -> list[Selection]:
    """Return one group for the objects of each namespace that have the same annotation and value."""
    alike = defaultdict(list)
    for manifest in objects.all:
        keys = [key for key in well_known.PLACING if key in manifest.annotations]
        if len(keys) > 1:
            path = ("metadata", "annotations", keys[1])
            diagnostics.error(manifest.where, path, f"{keys[0]} is set too", "keep one of them")
        if keys:
            alike[keys[0], manifest.annotations[keys[0]], manifest.id.effective_namespace].append(manifest)
    return [_selection(*key, members, clusters, diagnostics) for key, members in alike.items()]


def _selection(
    key: str, value: str, namespace: str, members: list[Manifest], clusters: ClusterIndex, diagnostics: Diagnostics
) -> Selection:
    where, path = members[0].where, ("metadata", "annotations", key)
    if key == well_known.NOVA_SPREAD:
        listed, _, mode = value.partition("::")
        names = sorted({name.strip() for name in listed.split(",")})
    else:
        listed, mode, names = value, "Duplicate", [value]
    if mode not in ("", "Divide", "Duplicate") or ":" in listed:
        diagnostics.error(where, path, f"{value!r} is not valid", 'write "a,b" or "a,b::Duplicate"')
    for name in names:
        if name not in clusters.by_name:
            diagnostics.warn(where, path, f"there is no SyncTarget {name}", suggest(name, clusters.by_name))
    found = [name for name in names if name in clusters.by_name and name not in clusters.draining]
    spread = Spread(where.at(*path), mode != "Duplicate", {name: [name] for name in found}, dict.fromkeys(found, 1))
    group = Group(
        GroupId(KIND, f"{key}={value}", namespace),
        tuple(members),
        policies=(),
        where=spread.where,
        clusters=spread.clusters,
        pending="" if found else selects_no_cluster(f"the annotation {key}"),
    )
    return Selection(group, spread)


def explain_objects(group: Group) -> Cause:
    """Return why an annotation, and no policy, places a group."""
    return Cause(f"the annotation {group.id.policy} places it, whatever any policy says", group.where)

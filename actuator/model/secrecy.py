"""Says what of a chart's object may not be shown, because a value from a Secret or from a lookup is in it.

Kubernetes repeats fields: a pod's status has its image, and an error quotes what it refuses. So an object's entry
records that it has such values, and whatever reports on the live object leaves those parts out.
"""

from collections.abc import Iterator

from actuator.model.entry import Entry
from actuator.model.errors import FieldPath
from actuator.model.objects import Body, Manifest, Unknown, differing_paths, dig
from actuator.model.workloads import images

HIDDEN = "(hidden)"


def secret_paths(manifest: Manifest) -> Iterator[FieldPath]:
    """Yield the fields that have such a value, or will have once a cluster has rendered them."""
    yield from manifest.secret_fields
    if manifest.at_apply:
        yield from (path for path, cause in manifest.at_apply.fields if cause is not Unknown.RELEASE)
    if manifest.preview:  # only this shows what a lookup has found, and where the values of an unread Secret land
        yield from differing_paths(manifest.preview.body, manifest.body)


def may_be_quoted(manifest: Manifest) -> bool:
    """Return whether the object's status may quote such a value. None quotes an annotation, such as a checksum."""
    return any("annotations" not in path for path in secret_paths(manifest))


def has_secret_images(manifest: Manifest) -> bool:
    """Return whether such a value may be in the name of one of its images."""
    if manifest.preview:
        return has_secret_images(manifest.preview) or images(manifest.body) != images(manifest.preview.body)
    return any(
        path[-1:] == ("image",) or images({"spec": dig(manifest.body, *path)}) for path in secret_paths(manifest)
    )


def planned_images(manifest: Manifest) -> tuple[str, ...]:
    """Return a manifest's images as they may be shown."""
    found = images(manifest.body)
    return (HIDDEN,) if found and has_secret_images(manifest) else found


def applied_images(entry: Entry | None, body: Body) -> tuple[str, ...]:
    """Return the images of an entry's object, as it is live or as it is sent, as they may be shown."""
    found = images(body)
    return (HIDDEN,) if found and entry and entry.planned.has_secret_images else found

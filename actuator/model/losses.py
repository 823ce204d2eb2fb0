"""What would be lost by destroying a live object. Pruning, recreating and a hook's clean-up all ask here."""

from collections.abc import Sequence
from typing import NamedTuple

from actuator.model import catalog, well_known
from actuator.model.errors import Position
from actuator.model.objects import Body, Manifest, ObjectId, dig
from actuator.model.opaque import opaque
from actuator.model.words import listing
from actuator.model.workloads import RUN_TO_COMPLETION, is_stateful

STATEFUL_SET = ("apps", "StatefulSet")
CLAIM_RETENTION = ("spec", "persistentVolumeClaimRetentionPolicy")


class Dependent(NamedTuple):
    """An object that Kubernetes would delete along with another."""

    id: ObjectId
    owner: str = ""  # the actuator repo whose label it has


class Dependents(NamedTuple):
    """What goes along with an object: the claims that it owns, or what is in a Namespace or is of a CRD's kind."""

    objects: tuple[Dependent, ...] = ()
    error: str = ""  # why they could not all be read


class Loss(NamedTuple):
    """Data, or an installation, that goes with an object."""

    effect: str  # worded to follow "deleting it"
    to_avoid: str = ""  # what a person can do to the object first, so that deleting it loses nothing


def loss(key: ObjectId, live: Body, dependents: Sequence[Dependent] = ()) -> Loss | None:
    """Return what deleting a live object may lose, or None. A claim that the object only mounts outlives it.

    With `actuator.dev/stateful: "false"`, a person has said that whatever it has may be lost.
    """
    kind, manifest = key.group_kind, Manifest(key, live, Position(""))
    if kind in catalog.KEPT_BY_DEFAULT:
        return Loss("deletes all that is in it")
    is_run_of_hook = kind in RUN_TO_COMPLETION and manifest.hook  # which is made to be thrown away
    if is_run_of_hook or not well_known.is_set(manifest.annotations.get(well_known.STATEFUL, "true")):
        return None
    if dependents:
        return loss_of(dependents)
    if deletes_claims(key, live, "whenDeleted"):
        return Loss("deletes its claims, as its whenDeleted policy says")
    if not catalog.is_custom(kind):
        return None
    if found := opaque(kind, live):
        return None if found.is_detached(live) else Loss(found.effect, found.to_detach)
    return Loss("may delete its data") if is_stateful(manifest) else None


def loss_of(dependents: Sequence[Dependent]) -> Loss | None:
    """Return the loss of these objects, or None if there are none."""
    return Loss(f"deletes {listing([str(item.id) for item in dependents], 3)}") if dependents else None


def deletes_claims(key: ObjectId, live: Body, when: str) -> bool:
    """Return whether a StatefulSet has Kubernetes delete its claims `whenDeleted`, or `whenScaled`."""
    has_claims = key.group_kind == STATEFUL_SET and bool(dig(live, "spec", "volumeClaimTemplates"))
    return has_claims and dig(live, *CLAIM_RETENTION, when) == "Delete"

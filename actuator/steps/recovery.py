"""Rebuilds a lost inventory from the objects that carry our label and field manager."""

from collections.abc import Mapping
from dataclasses import replace

from actuator.model import well_known
from actuator.model.entry import Applied, Entry, Planned, Replicas
from actuator.model.errors import Position
from actuator.model.inventory import Inventory
from actuator.model.objects import Body, Manifest, ObjectId
from actuator.model.workloads import is_stateful, is_workload, replicas
from actuator.steps.ownership import is_applied_by_us, prune_annotation


def recovered(inventory: Inventory, found: Mapping[ObjectId, Body]) -> Inventory:
    """Return the inventory with an entry for each of these live objects that we applied, and that it lacks.

    Such an entry does not know its commit or its number of copies, so every gate takes the careful side.
    """
    manifests = [
        Manifest(key, body, Position(""))
        for key, body in found.items()
        if key not in inventory.entries and is_applied_by_us(body, inventory.owner)
    ]
    with_data = {manifest.id.namespace for manifest in manifests if is_stateful(manifest)}
    entries = {
        manifest.id: Entry(
            id=manifest.id,
            api_version=manifest.body["apiVersion"],
            origin=_before_split(manifest),
            planned=Planned(
                copies=0,
                workload=is_workload(manifest),
                stateful=manifest.id.namespace in with_data,
                prune=prune_annotation(manifest.body),
            ),
            replicas=Replicas(replicas(manifest)),
            applied=Applied(manifest.body["metadata"]["uid"]),
        )
        for manifest in manifests
    }
    return replace(inventory, entries={**inventory.entries, **entries})


def _before_split(manifest: Manifest) -> ObjectId:
    pool = manifest.labels.get(well_known.POOL)
    return manifest.id._replace(name=manifest.id.name.removesuffix(f"-{pool}")) if pool else manifest.id

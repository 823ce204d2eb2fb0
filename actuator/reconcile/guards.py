"""Checks that a cluster is the right one, and that a commit may enter it."""

import asyncio

from actuator.model.errors import Failure
from actuator.model.inventory import Inventory
from actuator.reconcile.release import Release, Releases


def check_identity(inventory: Inventory, name: str, release: Release, releases: Releases) -> None:
    """An inventory under another name is fine only if the SyncTarget was renamed."""
    if inventory.cluster == name:
        return
    earlier = releases.earlier(inventory.commit)
    if inventory.cluster in release.plan.clusters or (earlier and name in earlier.plan.clusters):
        raise Failure(
            f"its context leads to the cluster that was synced as {inventory.cluster}; correct the kubeconfig, "
            f"or if that cluster really is {name} now, run sync --target {name} --adopt"
        )


async def check_order(inventory: Inventory, release: Release, releases: Releases) -> None:
    """A writer with an older or unrelated commit goes on only if that is where the branch now points."""
    checkout = releases.checkout
    if not inventory.commit or checkout.git.is_ancestor(inventory.commit, release.commit):
        return
    if await asyncio.to_thread(checkout.tip) != release.commit:
        raise Failure(
            f"it is at commit {inventory.commit[:8]}, which {release.commit[:8]} does not contain; "
            "pull the branch, or go back on purpose with --rollback"
        )

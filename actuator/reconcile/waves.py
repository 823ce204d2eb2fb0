"""Waves: a commit enters a cluster only once what it changed is healthy in the earlier waves."""

import asyncio
from collections.abc import Awaitable, Callable

from actuator.cluster.errors import Silent
from actuator.model.errors import Failure
from actuator.model.report import Report
from actuator.reconcile.release import Release, Releases


async def wave_blocker(
    name: str, commit: str, release: Release, releases: Releases, report_of: Callable[[str], Awaitable[Report]]
) -> str:
    """Why the release may not yet enter a cluster that is at `commit`. Empty where it may."""
    clusters, git = release.plan.clusters, releases.checkout.git

    async def objection(other: str) -> str:
        try:
            report = await report_of(other)
        except Silent:
            return ""
        except Failure as error:
            return f"is unknown: {error}"
        if not git.is_ancestor(release.commit, report.commit):
            its = await asyncio.to_thread(releases.earlier, report.commit)
            if not (its and other in its.plan.clusters and its.signature(other) == release.signature(other)):
                return "does not have this commit yet"
        # What was last changed before our own commit has had its turn, and a revert counts as a new change.
        new = [item for item in report.unhealthy if not git.is_ancestor(item.since, commit)]
        if new and any(name in group.clusters for key in report.old_copies for group in release.plan.groups_of(key)):
            # A group is moving from there to here, perhaps to free the room that the unhealthy ones need.
            # So only those that would come here too hold it back.
            coming = {str(copy.id) for copy in release.plan.render(name)}
            new = [item for item in new if item.object in coming]
        return next((f"is not healthy ({item.object}: {item.why})" for item in new), "")

    earlier = [c for c in clusters.values() if c.wave < clusters[name].wave and not c.paused]
    objections = await asyncio.gather(*(objection(cluster.name) for cluster in earlier))
    return next((f"{c.name} in wave {c.wave} {text}" for c, text in zip(earlier, objections, strict=True) if text), "")

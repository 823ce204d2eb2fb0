"""sync and approve."""

import asyncio
import math
from collections.abc import Sequence
from typing import Annotated

import typer

from actuator.cli.options import (
    Branch,
    Folder,
    Kubeconfig,
    LeaseDuration,
    Output,
    Repo,
    RequestTimeout,
    Targets,
    duration,
    option,
)
from actuator.model.errors import Failure, UsageError, counted
from actuator.reconcile.approve import write_approval
from actuator.reconcile.outcome import Options, Outcome
from actuator.reconcile.release import Release, Releases
from actuator.source.checkout import LocalCheckout, open_checkout
from actuator.views.plan import show_warnings
from actuator.views.progress import progress
from actuator.views.sync import outcome_json, show_outcomes, show_unhealthy
from actuator.views.terminal import note, say, say_json


def release_of(releases: Releases, rev: str | None = None) -> Release:
    checkout = releases.checkout
    release = releases.at(checkout.resolve(rev)) if rev else releases.head()
    if not rev and checkout.has_uncommitted_changes():
        note(f"The working tree has uncommitted changes; this reads commit {release.commit[:8]}.", "yellow")
    return release


def run_passes(
    releases: Releases,
    release: Release,
    targets: Sequence[str] | None,
    kubeconfig: str | None,
    request_timeout: float,
    options: Options,
    wait_seconds: float | None = None,
) -> list[Outcome]:
    from actuator.reconcile.connections import Connections
    from actuator.reconcile.reports import Reports
    from actuator.reconcile.settle import settle
    from actuator.reconcile.sync import Reconciler

    plan = release.plan
    if not plan.clusters:
        raise UsageError("this repo has no SyncTarget; check --repo, or start one with actuator init")
    names = [plan.cluster(name).name for name in dict.fromkeys(targets or plan.clusters)]

    async def run() -> list[Outcome]:
        async with Connections(kubeconfig, request_timeout) as connections:
            connections.refuse_twins(plan.clusters.values())
            with progress("Syncing") as advance:
                reconciler = Reconciler(releases, connections, Reports(connections), options, advance)
                if wait_seconds is None:
                    return await reconciler.sync(release, names)
                return await settle(reconciler, release, names, wait_seconds)

    return asyncio.run(run())


def sync(
    repo: Repo = ".",
    branch: Branch = None,
    path: Folder = "",
    rev: Annotated[str | None, option("--rev", "Sync this revision instead of the last commit.")] = None,
    kubeconfig: Kubeconfig = None,
    target: Targets = None,
    dry_run: Annotated[bool, option("--dry-run", "Show the steps, and write nothing.")] = False,
    wait: Annotated[bool, option("--wait", "Repeat until moves are over and all is healthy.")] = False,
    timeout: Annotated[float, duration("--timeout", "When --wait gives up.")] = 300,
    allow_deletes: Annotated[bool, option("--allow-deletes", "Release all held deletions.")] = False,
    adopt: Annotated[bool, option("--adopt", "Take over objects that another tool or repo claims.")] = False,
    rollback: Annotated[bool, option("--rollback", "Go on although a cluster has a later commit.")] = False,
    request_timeout: RequestTimeout = 15,
    lease_duration: LeaseDuration = 15,
    output: Output = "text",
) -> None:
    """Bring the clusters to the last commit."""
    if dry_run and wait:
        raise UsageError("a dry run changes nothing to wait for; leave out --wait or --dry-run")
    releases = Releases(open_checkout(repo, branch, path))
    release = release_of(releases, rev)
    show_warnings(release.plan.warnings)
    options = Options(dry_run, adopt, allow_deletes, rollback, max(3, math.ceil(lease_duration)))
    outcomes = run_passes(releases, release, target, kubeconfig, request_timeout, options, timeout if wait else None)
    if output == "json":
        pending = [{"group": str(group.id), "why": group.pending} for group in release.plan.pending]
        say_json({"commit": release.commit, "clusters": list(map(outcome_json, outcomes)), "pending": pending})
    else:
        show_unhealthy(outcomes if wait else ())
        show_outcomes(outcomes, release.plan, dry_run, every_object=dry_run)
    if any(outcome.failed for outcome in outcomes):
        raise typer.Exit(1)
    if release.plan.pending or any(o.waits or o.holds or (wait and not o.healthy) for o in outcomes):
        raise typer.Exit(3)


def approve(
    repo: Repo = ".",
    path: Folder = "",
    kubeconfig: Kubeconfig = None,
    target: Targets = None,
    namespace: Annotated[list[str] | None, option("--namespace", "Only this namespace.", "-n")] = None,
    reason: Annotated[str | None, option("--reason", "Why, for the reviewer.")] = None,
    request_timeout: RequestTimeout = 15,
    output: Output = "text",
) -> None:
    """Write a file that releases the held deletions once it is committed."""
    checkout = open_checkout(repo, None, path)
    if not isinstance(checkout, LocalCheckout):
        raise UsageError("approve writes a file for you to commit; clone the repo and run it there")
    releases = Releases(checkout)
    outcomes = run_passes(releases, release_of(releases), target, kubeconfig, request_timeout, Options(dry_run=True))
    if failed := next((outcome for outcome in outcomes if outcome.error), None):
        raise Failure(f"{failed.cluster}: {failed.error}; to approve for the other clusters, name them with --target")
    held = [(o.cluster, notice) for o in outcomes if o.report for notice in o.report.notices]
    file, deletions = write_approval(checkout.folder, held, namespace, reason)
    if output == "json":
        say_json({"file": file, "deletions": [deletion.dump() for deletion in deletions]})
        return
    for deletion in deletions:
        say(f"{deletion.target}: {deletion.object}")
    say(
        f"Wrote {file}. Commit it to release {counted(len(deletions), 'deletion')}." if file else "No deletion is held."
    )

"""run: how soon its watches repair drift, and what they cost while nothing happens."""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Version, versions
from benchmarks.online import quiet, repo_of, running
from tests.support.clusters import eventually
from tests.support.proxy import Proxy
from tests.support.service import Running

_IDLE_SECONDS = 120


def drift(scratch: Path) -> Iterator[str]:
    """Forty of 3,000 objects are edited or deleted by hand, one after another, under default settings."""
    for version in versions(scratch):
        yield f"{version.name}: {_drift(version, scratch / f'for-{version.name}')}"


def _drift(version: Version, scratch: Path) -> str:
    repo, seconds = repo_of(scratch / "repo", 1000, 1), []
    with (
        running(scratch / "sandbox", 1) as clusters,
        Running(["run", "--repo", repo.folder, "--kubeconfig", clusters.kubeconfig], version.environment) as run,
    ):
        cluster = clusters[1]
        eventually(lambda: run.has_synced(repo.head, 1), 900)
        quiet(cluster, 1000)
        ours = [
            item for item in cluster.list("configmaps") if "actuator.dev/owner" in item["metadata"].get("labels", {})
        ]
        for number, item in enumerate(
            [item for item in ours if item["metadata"]["namespace"] != "actuator-system"][:40]
        ):
            where, data = (item["metadata"]["namespace"], item["metadata"]["name"]), item["data"]
            if number % 2:
                cluster.delete("configmaps", *where)
            else:
                cluster.patch("configmaps", *where, {"data": dict.fromkeys(data, "edited")}, "kubectl-edit")
            started = time.perf_counter()
            while (cluster.get("configmaps", *where) or {}).get("data") != data:
                time.sleep(0.01)
            seconds.append(time.perf_counter() - started)
            time.sleep(0.5)
    p95 = statistics.quantiles(seconds, n=20, method="inclusive")[-1]
    return f"{len(seconds)} repairs: p50 {statistics.median(seconds):.2f} s, p95 {p95:.2f} s"


def idle(scratch: Path) -> Iterator[str]:
    """Ten clusters have 300 objects each, and nothing happens for two minutes, under default settings."""
    for version in versions(scratch):
        yield f"{version.name}: {_idle(version, scratch / f'for-{version.name}')}"


def _idle(version: Version, scratch: Path) -> str:
    repo = repo_of(scratch / "repo", 100, 10)
    with (
        running(scratch / "sandbox", 10) as clusters,
        Proxy(clusters, scratch / "proxied") as proxy,
        Running(["run", "--repo", repo.folder, "--kubeconfig", proxy.kubeconfig], version.environment) as run,
    ):
        eventually(lambda: run.has_synced(repo.head, *range(1, 11)), 900)
        quiet(clusters[10], 100)
        proxy.requests.clear()
        before = run.metric("process_cpu_seconds_total")
        time.sleep(_IDLE_SECONDS)
        cpu = run.metric("process_cpu_seconds_total") - before
        watches = sum(request.is_watch for request in proxy.requests)
        reads = len(proxy.requests) - watches - len(proxy.writes)
    return f"{cpu / _IDLE_SECONDS:.2%} of a core; {reads} reads, {len(proxy.writes)} writes, {watches} watches renewed"

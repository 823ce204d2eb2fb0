"""A thousand clusters in one process, on the stand-in API server. CLUSTERS sets another number."""

import base64
import gzip
import json
import os
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.measure import Version, measure, versions
from benchmarks.online import repo_of
from benchmarks.repos import application, write
from tests.support import files
from tests.support.many_clusters import StandIn
from tests.support.repos import Repo
from tests.support.service import Running

_CLUSTERS = int(os.environ.get("CLUSTERS", "1000"))
_AFTER_COMMIT_SECONDS = 90
_IDLE_SECONDS = max(90, 90 * 5 * _CLUSTERS // 1000)  # in which every watch is renewed; a cluster has five
_SWEPT = 50
_PATIENCE_SECONDS = 3600
_OWNER = "thousand"


def thousand(scratch: Path) -> Iterator[str]:
    """Each cluster has 100 objects: ten Namespaces, and thirty each of Deployments, Services and ConfigMaps."""
    return _for_each_version(_thousand, scratch)


def shard(scratch: Path) -> Iterator[str]:
    """What each shard of 10,000 clusters pays for the whole plan and kubeconfig: it serves only one of them."""
    return _for_each_version(_shard, scratch)


def _for_each_version(benchmark: Callable[[Version, Path], Iterator[str]], scratch: Path) -> Iterator[str]:
    """The versions have a fleet each, one after the other."""
    for version in versions(scratch):
        for line in benchmark(version, scratch / f"for-{version.name}"):
            yield f"{version.name}: {line}"


def _thousand(version: Version, scratch: Path) -> Iterator[str]:
    repo = repo_of(scratch / "repo", 30, _CLUSTERS).commit({"actuator.yaml": f"name: {_OWNER}\n"})
    with StandIn(scratch / "clusters", _CLUSTERS) as clusters:
        access = ["--repo", repo.folder, "--kubeconfig", clusters.kubeconfig]
        measure(version.command("sync", *access, "--target", clusters.names[0]))
        _copy_first_to_all(clusters)
        status = measure(version.command("status", *access))  # which fails unless every cluster is in sync
        yield f"status of {_CLUSTERS} clusters: {status}, {status.cpu_seconds:.1f} s of CPU"
        with Running(["run", *access, "--sweep", "24h"], version.environment) as run:
            yield f"run, until all are watched: {_until_synced(run, repo, (time.monotonic(), 0))}"
            start = _now(run)
            write(repo.folder / "apps/app-0.yaml", application("team-0", "app-0", replicas=1))
            yield f"a commit to all: {_until_synced(run, repo.commit(), start)}"
            yield f"idle after that commit, for {_idle(run, _AFTER_COMMIT_SECONDS)}"
            yield f"idle until every watch is renewed, for another {_idle(run, _IDLE_SECONDS)}"
            path = "/apis/apps/v1/namespaces/team-0/deployments/app-0"
            assert all(clusters.request(name, "GET", path)["spec"]["replicas"] == 1 for name in clusters.names)
        yield _sweeps(version, access, repo, clusters.names[:_SWEPT])


def _shard(version: Version, scratch: Path) -> Iterator[str]:
    everywhere = files.everything(1)
    everywhere["spec"]["locationSelectors"] = [{"matchExpressions": [{"key": "aisle", "operator": "Exists"}]}]
    repo = repo_of(scratch / "repo", 30, 1).commit(fleet=files.fleet(10_000), edge=everywhere)
    with StandIn(scratch / "clusters", 10_000) as clusters:
        arguments = ["run", "--repo", repo.folder, "--kubeconfig", clusters.kubeconfig, "--target=wlc-1"]
        with Running(arguments, version.environment) as run:
            yield f"start: {_until_synced(run, repo, (time.monotonic(), 0), 1)}"
            start = _now(run)
            write(repo.folder / "apps/app-0.yaml", application("team-0", "app-0", replicas=1))
            yield f"a commit to all: {_until_synced(run, repo.commit(), start, 1)}"


def _copy_first_to_all(clusters: StandIn) -> None:
    """Stands for a first sync of the others, which would take most of the time.

    The inventory is edited as JSON, so that it stays in the format of the version that wrote it.
    """
    clusters.copy_first_to_all()
    path = f"/api/v1/namespaces/actuator-system/configmaps/inventory-{_OWNER}"
    head = clusters.request(clusters.names[0], "GET", path)
    inventory = json.loads(gzip.decompress(base64.b64decode(head["binaryData"]["inventory.json.gz"])))
    for name in clusters.names[1:]:
        renamed = gzip.compress(json.dumps(inventory | {"cluster": name}).encode())
        content = {"inventory.json.gz": base64.b64encode(renamed).decode()}
        clusters.request(name, "PUT", path, json=head | {"binaryData": content})


def _idle(run: Running, seconds: int) -> str:
    passes, (_, before) = _passes(run), _now(run)
    time.sleep(seconds)
    share = (_now(run)[1] - before) / seconds
    return f"{seconds} s: {share:.1%} of a core, {_passes(run) - passes:.0f} reconciles; {_footprint(run)}"


def _sweeps(version: Version, access: list[object], repo: Repo, names: list[str]) -> str:
    """Sweeps some of the clusters without pause, twice each on average."""
    arguments = ["run", *access, "--sweep", "1s", *(f"--target={name}" for name in names)]
    with Running(arguments, version.environment) as run:
        _until_synced(run, repo, _now(run), len(names))
        (_, before), first = _now(run), _passes(run)
        while (sweeps := _passes(run) - first) < 2 * len(names):
            time.sleep(2)
        return f"a sweep: {(_now(run)[1] - before) / sweeps * 1000:.0f} ms of CPU a cluster"


def _passes(run: Running) -> float:
    return run.metric("actuator_pass_duration_seconds_count")


def _now(run: Running) -> tuple[float, float]:
    """The time, and the CPU time that it has used. Asking for its metrics would add to that."""
    ticks = Path(f"/proc/{run.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return time.monotonic(), sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def _until_synced(run: Running, repo: Repo, start: tuple[float, float], count: int = _CLUSTERS) -> str:
    head = repo.head
    while len({line["cluster"] for line in run.logged("synced", commit=head, healthy=True, left=[])}) < count:
        assert run.process.poll() is None
        assert time.monotonic() < start[0] + _PATIENCE_SECONDS
        time.sleep(1)
    seconds, cpu = (now - then for now, then in zip(_now(run), start, strict=True))
    return f"{seconds:.1f} s, {cpu:.1f} s of CPU; {_footprint(run)}"


def _footprint(run: Running) -> str:
    process = Path(f"/proc/{run.process.pid}")
    peak = int(re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())[1]) / 2**10
    descriptors = len(list((process / "fd").iterdir()))
    return f"peak {peak:.0f} MB, {descriptors} file descriptors, {len(run.logged('', level='error'))} errors logged"

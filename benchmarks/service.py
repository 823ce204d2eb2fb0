"""run: how soon it reacts, and whether it leaks."""

import os
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from actuator.model.objects import dig
from benchmarks.measure import Version, versions
from benchmarks.online import kubectl_apply, quiet, repo_of, running
from benchmarks.repos import write
from tests.support import files
from tests.support.clusters import Clusters, eventually
from tests.support.repos import Repo
from tests.support.service import Running

APPS = [int(count) for count in os.environ.get("APPS", "1000,10000").split(",")]  # of three objects each
_COMMITS = 10  # of each kind


def _service(url: str | Path, clusters: Clusters, *options: str, environment: dict[str, str] | None = None) -> Running:
    arguments = ["run", "--repo", url, "--kubeconfig", clusters.kubeconfig, "--interval", "1h", *options]
    return Running(arguments, {"ACTUATOR_WEBHOOK_SECRET": "s", **(environment or {})})


def _change(repo: Repo, version: int) -> None:
    pinned = {"nova.elotl.co/cluster": "wlc-1"}
    write(
        repo.folder / "apps/changing.yaml", [files.config_map("team-0", "changing", None, pinned, version=str(version))]
    )
    repo.commit()
    if repo.git("remote"):
        repo.git("push")


def commit(scratch: Path) -> Iterator[str]:
    """From a local commit that edits, adds or removes one object until the cluster has that. kubectl applies one."""
    edits = []
    for apps in APPS:
        ours, release = (_commits(version, scratch / f"{version.name}-{apps}", apps) for version in versions(scratch))
        edits.append(edit := ours["edits"].seconds)
        for verb in ("edits", "adds", "removes"):
            times = "" if verb == "edits" else f"; {ours[verb].seconds / edit:.1f} times an edit"
            yield f"a commit that {verb} one of {3 * apps:,} objects: {ours[verb]}{times}; the release: {release[verb]}"
        kubectl = ours["kubectl"].seconds
        yield f"kubectl for one object: {kubectl:.3f} s; an edit takes {edit / kubectl:.1f} times its time"
    yield f"an edit among {3 * APPS[-1]:,}: {edits[-1] / edits[0]:.1f} times the time among {3 * APPS[0]:,}"


class _Cost(NamedTuple):
    seconds: float
    cpu_seconds: float = 0  # of `run`, for the whole reconcile

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s, and {self.cpu_seconds:.3f} s of CPU"


def _commits(version: Version, scratch: Path, apps: int) -> dict[str, _Cost]:
    """Return the median cost of each kind of commit, and of kubectl. They take turns."""
    repo, costs = repo_of(scratch / "repo", apps, 1), defaultdict(list)
    edited, added, by_hand = repo.folder / "apps/app-0.yaml", repo.folder / "apps/added.yaml", scratch / "by-hand.yaml"
    text = edited.read_text()
    with (
        running(scratch / "sandbox", 1) as clusters,
        _service(repo.folder, clusters, "--sweep", "1h", environment=version.environment) as run,
    ):

        def cost_of(file: Path, name: str, level: str | None) -> _Cost:
            """Commit a file, and wait until a ConfigMap has this level, or with None is gone."""
            repo.git("add", file)
            # Making the commit is git's work. The clock starts just before the branch moves.
            head = repo.git("commit-tree", repo.git("write-tree"), "-p", "HEAD", "-m", name)
            cpu_before, started = run.metric("process_cpu_seconds_total"), time.perf_counter()
            repo.git("update-ref", "HEAD", head)
            while dig(clusters[1].get("configmaps", "team-0", name), "data", "level") != level:
                time.sleep(0.01)
            seconds = time.perf_counter() - started
            time.sleep(1)  # reading the log would compete with the rest of the reconcile
            eventually(lambda: run.has_synced(head, 1))
            return _Cost(seconds, run.metric("process_cpu_seconds_total") - cpu_before)

        eventually(lambda: run.has_synced(repo.head, 1), 60 + 3 * apps)
        quiet(clusters[1], apps)
        for level in (f"v{number}" for number in range(_COMMITS)):
            edited.write_text(text.replace("level: info", f"level: {level}"))
            costs["edits"].append(cost_of(edited, "app-0", level))
            write(added, [files.config_map("team-0", "added", level=level)])
            costs["adds"].append(cost_of(added, "added", level))
            added.unlink()
            costs["removes"].append(cost_of(added, "added", None))
            write(by_hand, [files.config_map("team-0", "by-hand", level=level)])
            apply, started = kubectl_apply(clusters, "wlc-1", by_hand), time.perf_counter()
            subprocess.run(apply, check=True, stdout=subprocess.DEVNULL)
            costs["kubectl"].append(_Cost(time.perf_counter() - started))
    return {kind: _Cost(*map(statistics.median, zip(*found, strict=True))) for kind, found in costs.items()}


def soak(scratch: Path) -> Iterator[str]:
    """1,500 commits: an edit each time, and a move every tenth."""
    repo = repo_of(scratch / "repo", 10, 3)
    url = repo.bare_copy(scratch / "remote")
    with running(scratch / "sandbox", 3) as clusters, _service(url, clusters) as run:
        for version in range(1, 1501):
            home = version // 10 % 3 + 1
            repo.write(edge=files.everything(home))
            _change(repo, version)
            run.webhook("s")
            head = repo.head
            eventually(
                lambda head=head, home=home, version=version: (
                    run.has_synced(head, 1) and (version % 10 or run.has_synced(head, home))
                )
            )
            if version % 250 == 0:
                time.sleep(3)
                memory, descriptors = (
                    run.metric("process_resident_memory_bytes") / 2**20,
                    run.metric("process_open_fds"),
                )
                yield f"after {version} commits: {memory:.0f} MB, {descriptors:.0f} file descriptors"

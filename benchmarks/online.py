"""sync, on real API servers."""

import socket
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from actuator import sandbox
from actuator.sandbox.programs import find_programs
from benchmarks.bare_apply import bare_apply
from benchmarks.measure import Measure, Version, beside_release, in_turns, measure, median, side_by_side, versions
from benchmarks.repos import applications
from tests.support import files
from tests.support.clusters import Clusters, eventually
from tests.support.proxy import Proxy
from tests.support.repos import Repo


@contextmanager
def running(folder: Path, count: int) -> Iterator[Clusters]:
    shapes = [sandbox.ClusterShape(name=f"wlc-{n}") for n in range(1, count + 1)]
    try:
        yield Clusters(sandbox.up(folder, shapes, tied=True), find_programs(["kubectl"])["kubectl"])
    finally:
        sandbox.down(folder)


def repo_of(folder: Path, apps: int, clusters: int) -> Repo:
    repo = Repo(folder)
    applications(folder / "apps", apps)
    return repo.commit(fleet=files.fleet(clusters), edge=files.everything(*range(1, clusters + 1)))


def kubectl_apply(clusters: Clusters, context: str, folder: Path) -> list[object]:
    access = [
        f"--kubeconfig={clusters.kubeconfig}",
        f"--context={context}",
        f"--cache-dir={clusters.kubeconfig.parent}/cache",
    ]
    return [find_programs(["kubectl"])["kubectl"], *access, "apply", "--server-side", "-f", folder]


def quiet(cluster: object, apps: int) -> None:
    """Waits until the controllers have caught up, so that one run does not pay for the one before."""
    eventually(
        lambda: time.sleep(2) or sum(bool(d["status"].get("conditions")) for d in cluster.list("deployments")) == apps,
        600,
    )
    time.sleep(8)


def _sync(version: Version, repo: Repo, clusters: Clusters) -> list[object]:
    return version.command("sync", "--repo", repo.folder, "--kubeconfig", clusters.kubeconfig)


def _appliers(scratch: Path, repo: Repo) -> list[Callable[[Clusters], list[object]]]:
    """For today's code, the last release and kubectl: what gives the command that applies the repo to a sandbox."""
    ours = [partial(_sync, version, repo) for version in versions(scratch)]
    return [*ours, partial(kubectl_apply, context="wlc-1", folder=repo.folder / "apps")]


def first(scratch: Path) -> Iterator[str]:
    """The first sync of 3,000 objects. Every run has a new cluster."""
    repo = repo_of(scratch / "repo", 1000, 1)

    def apply(command_for: Callable[[Clusters], list[object]]) -> Measure:
        with running(scratch / "sandbox", 1) as clusters:
            return measure(command_for(clusters))

    def apply_bare() -> float:
        with running(scratch / "sandbox", 1) as clusters:
            return bare_apply(clusters[1], repo.folder / "apps")

    *applies, bare = in_turns(*(partial(apply, applier) for applier in _appliers(scratch, repo)), apply_bare)
    (ours, release, kubectl), limit = map(median, applies), statistics.median(bare)
    yield beside_release(ours, release)
    yield f"kubectl: {kubectl}; {kubectl.seconds / ours.seconds:.1f} times faster"
    yield f"{ours.cpu_seconds:.2f} s of CPU; bare loop: {limit:.2f} s; {ours.seconds / limit:.2f} times as long"


def sync(scratch: Path) -> Iterator[str]:
    """A sync of 3,000 objects with nothing to do. Each program has a cluster of its own, which it has filled."""
    repo = repo_of(scratch / "repo", 1000, 1)
    with ExitStack() as stack:
        sandboxes, commands = [], []
        for number, command_for in enumerate(_appliers(scratch, repo)):
            sandboxes.append(stack.enter_context(running(scratch / f"sandbox-{number}", 1)))
            commands.append(command_for(sandboxes[-1]))
            measure(commands[-1])
            quiet(sandboxes[-1][1], 1000)
        ours, release = side_by_side(*commands[:2])
        [kubectl] = side_by_side(commands[2])  # apart, since it leaves its API server busy
        with Proxy(sandboxes[0], scratch / "proxied") as proxy:
            measure([*commands[0], "--kubeconfig", proxy.kubeconfig])
    yield f"nothing to do: {beside_release(ours, release)}"
    yield f"kubectl: {kubectl}; {kubectl.seconds / ours.seconds:.1f} times faster"
    yield f"{len(proxy.requests)} requests, {len(proxy.writes)} writes"


def fleet(scratch: Path) -> Iterator[str]:
    """Twelve API servers with 300 objects each. One is hidden behind a socket that never answers."""
    repo = repo_of(scratch / "repo", 100, 12)
    ours, release = (_fleet_costs(version, repo, scratch) for version in versions(scratch))
    for title in ours:
        yield f"{title}: {beside_release(ours[title], release[title])}"
    one, eleven = ours["nothing to do on one"], ours["nothing to do on eleven"]
    cpu, memory = (eleven.cpu_seconds - one.cpu_seconds) / 10, (eleven.megabytes - one.megabytes) / 10
    yield f"each further cluster: {cpu * 1000:.0f} ms of CPU, {memory:.1f} MB"


def _fleet_costs(version: Version, repo: Repo, scratch: Path) -> dict[str, Measure]:
    """The versions have a fleet each, one after the other: 24 API servers at once would crowd a small machine."""
    with running(scratch / "sandbox", 12) as clusters, socket.create_server(("127.0.0.1", 0)) as hole:
        silent = {"wlc-12": {"cluster": {"server": f"https://127.0.0.1:{hole.getsockname()[1]}"}}}
        kubeconfig = clusters.kubeconfig_with(scratch / "config", silent)
        command = version.command("sync", "--repo", repo.folder, "--kubeconfig", kubeconfig)
        costs = {"first sync, which fills eleven": measure(command, status=1)}
        reached = [cluster for cluster in clusters.all if len(cluster.list("deployments")) == 100]
        assert len(reached) == 11
        quiet(reached[-1], 100)
        costs["nothing to do, with the black hole"] = measure(command, status=1)
        costs["nothing to do on one"], costs["nothing to do on eleven"] = side_by_side(
            [*command, "--target=wlc-1"], [*command, *(f"--target={cluster.name}" for cluster in reached)]
        )
    return costs

"""Today's code takes over a fleet from each release. Nothing restarts, runs again or goes."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.clusters import eventually, is_available
from tests.support.files import config_map, config_maps, database, deployment, divide, edge, job
from tests.support.inventories import stored_inventory
from tests.support.release import RELEASES, released_source


@pytest.fixture(scope="module")
def released(tmp_path_factory, request):
    """Runs Python with the release in the place of today's code, and returns what it prints."""
    source = released_source(tmp_path_factory.mktemp("release"), request.param)

    def python(*arguments, status=0):
        environment = os.environ | {"PYTHONPATH": str(source)}
        command = [sys.executable, *arguments]
        done = subprocess.run(command, cwd=source, env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout.strip()

    assert Path(python("-c", "import actuator.cli; print(actuator.cli.__file__)")).is_relative_to(source)
    return python


def open_nodes(cluster, ns):
    """Let the pods run that select `{ns: "on"}`."""
    for name in cluster.names("nodes", None):
        cluster.patch("nodes", None, name, {"metadata": {"labels": {ns: "on"}}})


def pods(cluster, *namespaces):
    return {pod["metadata"]["uid"] for namespace in namespaces for pod in cluster.list("pods", namespace)}


def object_writes(proxy):
    """Return the writes to anything but actuator's own Lease, inventory and Events."""
    writes = [write for write in proxy.writes if "/namespaces/actuator-system/" not in write.path]
    writes = [write for write in writes if not write.path.endswith("/events")]
    return {(write.cluster, write.method, write.path.partition("/namespaces/")[2]) for write in writes}


@pytest.mark.parametrize("released", RELEASES.values(), ids=RELEASES, indirect=True)
@pytest.mark.usefixtures("simulated")
def test_an_upgrade_finishes_a_move_keeps_a_hold_and_restarts_no_pod(released, live_repo, proxy, clusters, ns):
    moving, divided, held = (f"{ns}-{name}" for name in ("moving", "divided", "held"))
    gated = {"nodeSelector": {ns: "on"}}

    def released_sync(*arguments, status=0):
        released("-m", "actuator", *live_repo.arguments("sync", *arguments), status=status)

    def shares():
        return [clusters[number].get("deployments", divided, "web")["spec"]["replicas"] for number in (1, 2)]

    open_nodes(clusters[1], ns)
    live_repo.commit(
        actuator={"name": ns},
        apps=[deployment(moving, **gated), config_map(moving), deployment(divided, replicas=4, **gated)],
        move=edge(moving, 1, name="move"),
        split=divide(divided, {"wlc-1": 100, "wlc-2": 0}),
        stays=[deployment(held), edge(held, 3)],
        maps=config_maps(held, 12),
    )
    released_sync("--wait", "--timeout", "120s")
    live_repo.commit(move=edge(moving, 2, name="move"), split=divide(divided, {"wlc-1": 25, "wlc-2": 75}), maps=None)
    released_sync(status=3)
    eventually(lambda: len(pods(clusters[2], moving, divided)) == 4)
    before = [pods(cluster, moving, divided, held) for cluster in clusters.all]

    proxy.requests.clear()
    for _ in range(2):  # the second sync reads the inventories that the first wrote
        live_repo.sync(status=3)
    assert object_writes(proxy) == set()
    assert (clusters.having("deployments", moving, "web"), shares()) == ([1, 2], [4, 3])

    open_nodes(clusters[2], ns)
    eventually(lambda: all(is_available(clusters[2].get("deployments", name, "web")) for name in (moving, divided)))
    live_repo.settle(status=3)
    assert object_writes(proxy) == {
        ("wlc-1", "DELETE", f"{moving}/deployments/web"),
        ("wlc-1", "DELETE", f"{moving}/configmaps/settings"),
        ("wlc-1", "PATCH", f"{divided}/deployments/web"),
    }
    assert (clusters.having("deployments", moving, "web"), shares()) == ([2], [1, 3])
    assert len(clusters[3].names("configmaps", held)) == 12

    live_repo.run("approve")
    live_repo.commit().settle()
    assert clusters[3].names("configmaps", held) == []
    assert pods(clusters[1], divided) <= before[0]
    assert [pods(clusters[number], moving, divided, held) for number in (2, 3)] == before[1:]


@pytest.mark.parametrize("released", [RELEASES["0.2"]], indirect=True)
@pytest.mark.usefixtures("simulated")
def test_a_large_fleet_is_upgraded_in_mid_move_with_a_hook_done_and_a_deletion_held(
    released, live_repo, proxy, clusters, ns
):
    shop, store, filler = (f"{ns}-{name}" for name in ("shop", "store", "filler"))

    def released_sync(*arguments, status=0):
        released("-m", "actuator", *live_repo.arguments("sync", *arguments), status=status)

    def running():
        jobs = {cluster.uid("jobs", shop, "migrate") for cluster in (clusters[1], clusters[2])}
        return jobs, [pods(cluster, shop, store) for cluster in clusters.all]

    def entries():
        found = stored_inventory(clusters, ns).inventory.entries.values()
        return {(e.id, e.uid, e.applied.hash, e.groups, e.removal, e.hook_phases) for e in found}

    open_nodes(clusters[1], ns)
    hook = job(shop, "migrate", {"helm.sh/hook": "pre-install,pre-upgrade"})
    live_repo.commit(
        actuator={
            "name": ns,
            "sources": ["fleet.yaml", "place.yaml", "rest.yaml", {"name": "shop", "path": "shop.yaml"}],
        },
        shop=[deployment(shop, nodeSelector={ns: "on"}), config_map(shop), hook],
        rest=[database(store), *config_maps(filler, 510)],
        place=[edge(shop, 1, name="shop"), edge(store, 1, name="store"), edge(filler, 1, name="filler")],
    )
    released_sync("--wait", "--timeout", "180s")
    live_repo.commit(place=[edge(shop, 2, name="shop"), edge(filler, 1, name="filler")], rest=config_maps(filler, 510))

    def is_half_moved():
        released_sync(status=3)
        return clusters.having("deployments", shop, "web") == [1, 2] and len(pods(clusters[2], shop)) == 2

    eventually(is_half_moved)
    before, recorded = running(), entries()
    assert stored_inventory(clusters, ns).base
    assert clusters[1].inventory(ns)["version"] == 2

    proxy.requests.clear()
    for _ in range(2):  # the second sync reads the inventories that the first wrote
        live_repo.sync(status=3)
    assert (object_writes(proxy), running(), entries()) == (set(), before, recorded)
    assert clusters[1].inventory(ns)["version"] == 3
    assert stored_inventory(clusters, ns).inventory.apps["source shop"] == "leaving"

    open_nodes(clusters[2], ns)
    eventually(lambda: is_available(clusters[2].get("deployments", shop, "web")))
    live_repo.settle(status=3)
    old_copy = {f"{shop}/{name}" for name in ("deployments/web", "configmaps/settings", "jobs/migrate")}
    assert object_writes(proxy) == {("wlc-1", "DELETE", path) for path in old_copy}
    assert (pods(clusters[2], shop), len(clusters[1].names("configmaps", filler))) == (before[1][1], 510)
    assert clusters[1].names("statefulsets", store) != []


@pytest.mark.parametrize("released", [RELEASES["0.1"]], indirect=True)
@pytest.mark.usefixtures("simulated")
def test_an_upgrade_runs_no_applied_hook_again(released, live_repo, proxy, clusters, ns):
    hook = job(ns, "migrate", {"helm.sh/hook": "pre-install,pre-upgrade"})
    live_repo.commit(actuator={"name": ns}, place=edge(ns, 1), app=deployment(ns), hook=hook)
    released("-m", "actuator", *live_repo.arguments("sync", "--wait", "--timeout", "120s"))
    first_run = clusters[1].uid("jobs", ns, "migrate")

    proxy.requests.clear()
    live_repo.settle()
    live_repo.commit({"README.md": "Nothing changes."}).settle()
    assert object_writes(proxy) == set()

    live_repo.commit(app=deployment(ns, image="shop:2")).settle()
    assert clusters[1].uid("jobs", ns, "migrate") != first_run

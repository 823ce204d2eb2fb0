"""Networks, git and rival writers."""

import os
import subprocess
import time
from pathlib import Path
from urllib.parse import quote

import pytest

from tests.support.files import config_map, config_maps, deployment, edge
from tests.support.proxy import LOSE_ANSWER, RESET, Handler, Server
from tests.support.repos import COMMAND, Repo, actuator

ONE = ("--target", "wlc-1")


@pytest.mark.parametrize(
    ("fault", "method", "path"),
    [
        (500, "PATCH", "configmaps"),
        ((504, {"Retry-After": 1}), "PATCH", "configmaps"),
        (503, "GET", "configmaps"),
        (200, "GET", "configmaps"),  # not a list, so it must not pass for an empty one
        (RESET, None, ""),
        (LOSE_ANSWER, "PATCH", ""),
        (LOSE_ANSWER, "PUT", "inventory"),
        (LOSE_ANSWER, "PUT", "leases"),
    ],
)
def test_passing_faults_are_retried(live_repo, proxy, clusters, ns, fault, method, path):
    live_repo.commit(app=config_map(ns, "old"), edge=edge(ns, 1)).sync(*ONE)
    proxy.spoil(fault, method, "/api/v1/configmaps" if fault == 200 else path, times=2 if fault != 200 else 1)
    live_repo.commit(app=config_map(ns)).sync(*ONE, status=1 if fault == 200 else 0)
    assert clusters[1].names("configmaps", ns) == (["old"] if fault == 200 else ["settings"])


def test_retry_after_is_obeyed(live_repo, proxy):
    times = []

    def throttle(_):
        times.append(time.monotonic())
        return (429, {"Retry-After": 1}) if len(times) == 1 else None

    proxy.rule = throttle
    live_repo.commit().sync(*ONE)
    assert times[1] - times[0] >= 1


def test_force_pushes_stale_locks_and_a_corrupt_cache_heal(live_repo, clusters, ns, tmp_path, monkeypatch):
    def lock(cache):
        for name in ("shallow.lock", "refs/heads/main.lock", "packed-refs.lock"):
            (cache / name).touch()

    def corrupt(cache):
        for file in filter(Path.is_file, (cache / "objects").rglob("*")):
            file.unlink()
            file.write_bytes(b"rubbish")

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    url = live_repo.commit(app=config_map(ns), edge=edge(ns, 1)).bare_copy(tmp_path / "remote")
    for number, damage in enumerate((None, lock, corrupt, lambda cache: (cache / "HEAD").unlink(), None)):
        live_repo.write(app=config_map(ns, key=str(number)))
        live_repo.git("commit", "--all", "--amend", "--no-edit")
        live_repo.git("push", "--force")
        actuator("sync", "--repo", url, "--kubeconfig", clusters.kubeconfig, *ONE)
        assert clusters[1].get("configmaps", ns, "settings")["data"] == {"key": str(number)}
        if damage:
            damage(next(filter(Path.is_dir, (tmp_path / "cache/actuator/repos").iterdir())))


class _Refuser(Handler):
    def serve(self, _):
        self.server.authorization = self.headers["Authorization"]
        self.answer(500, b"no")


def test_a_password_in_the_url_is_sent_but_never_shown_or_stored():
    password = "s3cret^word"
    with Server(_Refuser) as server:
        url = server.url.replace("//", f"//bot:{quote(password)}@") + "/fleet.git"
        shown = actuator("plan", "--repo", url, status=1).text
    assert server.authorization == "Basic Ym90OnMzY3JldF53b3Jk"
    configs = Path(os.environ["XDG_CACHE_HOME"]).rglob("config")
    assert "s3cret" not in shown + "".join(config.read_text() for config in configs)


def test_a_stale_clone_cannot_roll_a_cluster_back(live_repo, clusters, ns, tmp_path):
    url = live_repo.commit(app=config_map(ns, key="old"), edge=edge(ns, 1)).bare_copy(tmp_path / "remote")
    stale = Repo(tmp_path / "stale", clone=url)
    stale.kubeconfig = clusters.kubeconfig
    live_repo.commit(app=config_map(ns, key="new")).git("push")
    live_repo.sync()
    assert "--rollback" in stale.sync(status=1).out
    assert "--rollback" in live_repo.sync("--rev", "HEAD~1", status=1).out
    assert clusters[1].get("configmaps", ns, "settings")["data"] == {"key": "new"}
    stale.sync("--rollback")
    assert clusters[1].get("configmaps", ns, "settings")["data"] == {"key": "old"}


def test_a_writer_that_was_overtaken_after_reading_stops(live_repo, proxy, clusters, ns):
    def overtake(request):
        if "leases" in request.path:
            proxy.heal()
            live_repo.commit(app=config_map(ns, key="newer"))
            subprocess.run([*COMMAND, *live_repo.arguments("sync", *ONE)], check=True, capture_output=True)

    proxy.rule = overtake
    assert "--rollback" in live_repo.commit(app=config_map(ns), edge=edge(ns, 1)).sync(*ONE, status=1).out
    assert clusters[1].get("configmaps", ns, "settings")["data"] == {"key": "newer"}


def test_several_syncs_at_once_apply_each_object_once(live_repo, proxy, clusters, ns):
    live_repo.commit(actuator={"name": ns}, app=config_maps(ns, 100), edge=edge(ns, 1))
    command = [*COMMAND, *live_repo.arguments("sync", "--wait", *ONE)]
    rivals = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [rival.wait() for rival in rivals] == [0, 0, 0]
    assert sum("/map-" in request.path for request in proxy.writes) == 100
    assert [bool(entry["applied"].get("uid")) for entry in clusters[1].inventory(ns)["entries"]] == [True] * 100


def test_a_writer_that_loses_the_lease_stops_writing(live_repo, proxy, clusters, ns):
    def steal(request):
        if "/map-0" in request.path and request.method == "PATCH":
            clusters[1].patch("leases", "actuator-system", "writer", {"spec": {"holderIdentity": "rival"}})
        if "/map-" in request.path:
            time.sleep(0.5)

    proxy.rule = steal
    live_repo.commit(app=config_maps(ns, 200), edge=edge(ns, 1))
    assert "the Lease was lost" in live_repo.sync(*ONE, "--lease-duration", "3s", status=1).out
    assert len(clusters[1].names("configmaps", ns)) < 200
    proxy.heal()
    live_repo.settle(*ONE)
    assert len(clusters[1].names("configmaps", ns)) == 200


def test_writes_are_reported_though_a_rival_has_the_lease_in_the_next_round(live_repo, proxy, clusters, ns):
    def take_once_free(request):
        has_applied = any(write.cluster == "wlc-1" and write.path.endswith("/settings") for write in proxy.writes)
        if has_applied and request.cluster == "wlc-1" and request.method == "GET" and "leases" in request.path:
            rival = {"holderIdentity": "rival", "renewTime": "2999-01-01T00:00:00.000000Z"}
            clusters[1].patch("leases", "actuator-system", "writer", {"spec": rival})

    staying = f"{ns}-staying"
    live_repo.commit(web=deployment(ns), edge=edge(ns, 1)).settle()
    live_repo.commit(map=config_map(staying), edge=[edge(ns, 2), edge(staying, 1, name="staying")])
    live_repo.settle("--target", "wlc-2")
    proxy.rule = take_once_free
    steps = live_repo.steps("sync", *ONE, status=3)
    clusters[1].delete("leases", "actuator-system", "writer")
    assert steps[1, "ConfigMap/settings"].startswith("apply")
    assert clusters.having("deployments", ns, "web") == [1, 2]

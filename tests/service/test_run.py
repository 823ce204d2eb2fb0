"""The reconciler as a service."""

import os
import re
import threading
import time

from tests.support.clusters import eventually, is_available
from tests.support.files import config_map, config_maps, deployment, edge, fleet, in_waves
from tests.support.groups import changes, with_groups
from tests.support.proxy import RESET
from tests.support.repos import CHECKOUT, git
from tests.support.service import Running

SLOW, QUICK = ("--interval", "1h"), ("--interval", "0.3s")


def value(clusters, ns):
    return ((clusters[1].get("configmaps", ns, "settings") or {}).get("data") or {}).get("key")


def test_a_signed_webhook_wakes_it_and_only_changed_clusters_are_synced(live_repo, proxy, clusters, ns, tmp_path):
    url = live_repo.commit(app=config_map(ns), edge=edge(ns, 1)).bare_copy(tmp_path / "remote")
    with Running(
        ["run", "--repo", url, "--kubeconfig", proxy.kubeconfig, *SLOW], {"ACTUATOR_WEBHOOK_SECRET": "s"}
    ) as run:
        eventually(lambda: run.has_synced(live_repo.head, 1, 2, 3))
        proxy.requests.clear()
        live_repo.commit(app=config_map(ns, key="new")).git("push")
        assert run.webhook("wrong").status_code == run.session.post(f"{run.url}/webhook").status_code == 401
        assert run.webhook("s").status_code == 202
        eventually(lambda: run.has_synced(live_repo.head, 1))
        assert (value(clusters, ns), {request.cluster for request in proxy.requests}) == ("new", {"wlc-1"})

        live_repo.commit(app=config_map(ns, key="newer")).git("push")
        run.session.post(f"{run.url}/webhook", headers={"X-Gitlab-Token": "s"})
        eventually(lambda: value(clusters, ns) == "newer")
        assert [run.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
        assert ns in run.get("/").text
        assert run.session.post(run.url).status_code == 405
        served = run.get("/metrics").text
        for name in re.findall(r"actuator_\w+", (CHECKOUT / "deploy/alerts.yaml").read_text()):
            assert f"# TYPE {name} " in served  # one with labels may have no sample yet


def test_it_sees_local_commits_and_finishes_a_move(live_repo, clusters, ns):
    live_repo.commit(app=deployment(ns), edge=edge(ns, 1, 2))
    with Running(live_repo.arguments("run", *SLOW)) as run:
        eventually(lambda: run.has_synced(live_repo.head, 1, 2, 3))
        assert run.webhook("").status_code == 404
        live_repo.commit(edge=edge(ns, 2, 3))  # wlc-2's objects stay the same, but wlc-1 needs its word
        eventually(lambda: clusters.having("deployments", ns, "web") == [2, 3])


def test_an_invalid_commit_keeps_the_last_good_one_enforced_and_prunes_nothing(live_repo, clusters, ns):
    live_repo.commit(app=[config_map(ns), config_map(ns, "old")], edge=edge(ns, 1)).sync()
    live_repo.commit(app=config_map(ns)).commit(edge="a: [")
    with Running(live_repo.arguments("run", *QUICK)) as run:
        assert "edge.yaml:2" in eventually(lambda: run.logged("invalid commit", level="error"))[0]["faults"][0]
        clusters[1].delete("configmaps", ns, "settings")
        eventually(lambda: run.logged("apply", reason="drifted"))
        assert clusters[1].names("configmaps", ns) == ["old", "settings"]
        assert run.metric("actuator_commit_valid") == 0
        assert "Nothing is being pruned" in run.get("/").text
        live_repo.commit(edge=edge(ns, 1))
        eventually(lambda: clusters[1].names("configmaps", ns) == ["settings"])


def test_a_failing_cluster_backs_off_alone_and_a_rotated_kubeconfig_is_picked_up(
    live_repo, proxy, clusters, ns, tmp_path
):
    proxy.spoil(401, cluster="wlc-1")
    with Running(
        live_repo.commit(app=config_map(ns), edge=edge(ns, 1, 2)).arguments("run", *QUICK, "--sweep", "0.3s")
    ) as run:
        eventually(lambda: run.metric('actuator_passes_total{cluster="wlc-2"}') >= 12)
        assert run.metric('actuator_passes_total{cluster="wlc-1"}') < run.metric(
            'actuator_passes_total{cluster="wlc-2"}'
        )
        assert value(clusters, ns) is None
        clusters.kubeconfig_with(tmp_path / "next", {}).replace(proxy.kubeconfig)
        eventually(lambda: value(clusters, ns))


def test_killing_the_writing_replica_hands_over_with_nothing_lost(live_repo, proxy, clusters, ns):
    live_repo.commit(actuator={"name": ns}, edge=edge(ns, 1))
    arguments = live_repo.arguments("run", "--target", "wlc-1", "--lease-duration", "3s", *QUICK)
    other = clusters.kubeconfig_with(live_repo.folder.parent / "other", {})
    halfway = threading.Event()
    with Running(arguments) as writer:
        eventually(lambda: writer.has_synced(live_repo.head, 1))
        proxy.rule = lambda request: (halfway.set(), time.sleep(60))[0] if request.path.endswith("/map-150") else None
        live_repo.commit(app=config_maps(ns, 200))
        assert halfway.wait(60)
        with Running([*arguments, "--kubeconfig", other]) as standby:
            assert "is writing to it" in eventually(lambda: standby.logged("synced"))[0]["blocked"]
            writer.process.kill()
            eventually(lambda: standby.has_synced(live_repo.head, 1))
    uids = {
        item["metadata"]["uid"] for item in clusters[1].list("configmaps", ns) if "map-" in item["metadata"]["name"]
    }
    assert len(uids) == 200
    assert {entry["applied"]["uid"] for entry in clusters[1].inventory(ns)["entries"]} == uids


def slow_app(ns, **more):
    web = deployment(ns, **more)
    web["spec"]["minReadySeconds"] = 2
    return web


def moves_with_no_gap(clusters, ns, source, destination):
    def is_done():
        gone = "web" not in clusters[source].names("deployments", ns)
        assert not gone or is_available(clusters[destination].get("deployments", ns, "web"))
        return gone

    return eventually(is_done)


def test_two_shards_carry_out_a_move(live_repo, clusters, ns):
    live_repo.commit(app=slow_app(ns), edge=edge(ns, 1))
    with (
        Running(live_repo.arguments("run", "--shard", "0/2", *SLOW)) as one,
        Running(live_repo.arguments("run", "--shard", "1/2", *SLOW)) as two,
    ):
        eventually(
            lambda: all(one.has_synced(live_repo.head, n) or two.has_synced(live_repo.head, n) for n in (1, 2, 3))
        )
        parts = [{int(line["cluster"][-1]) for line in shard.logged("synced")} for shard in (one, two)]
        assert sorted([*parts[0], *parts[1]]) == [1, 2, 3]
        destination = min(next(part for part in parts if 1 not in part))
        live_repo.commit(edge=edge(ns, destination))
        moves_with_no_gap(clusters, ns, 1, destination)


def agent(cluster, url, status, folder, heartbeat, *more):
    folder.mkdir()
    (folder / "token").write_text(cluster.user["token"])
    (folder / "ca.crt").symlink_to(cluster.entry["certificate-authority"])
    environment = {
        "ACTUATOR_SERVICE_ACCOUNT_DIR": os.fspath(folder),
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": cluster.server.rpartition(":")[2],
    }
    options = ("--in-cluster", "--target", cluster.name, "--status-repo", status, "--heartbeat", heartbeat)
    return Running(["run", "--repo", url, *options, *QUICK, *more], environment)


def test_two_pull_agents_carry_out_a_move_with_git_as_the_only_hub(repo, simulated, clusters, ns, tmp_path):
    git(tmp_path, "init", "--bare", "status")
    status = f"file://{tmp_path}/status"
    url = repo.commit(fleet=fleet(2), web=slow_app(ns), edge=edge(ns, 1)).bare_copy(tmp_path / "remote")

    def states():
        found = repo.run("status", "--status-repo", status, "-o", "json", status=None).json["clusters"]
        return [cluster["state"] for cluster in found]

    with agent(clusters[1], url, status, tmp_path / "one", "1h", "--sweep", "1s") as one:
        with agent(clusters[2], url, status, tmp_path / "two", "1s"):
            eventually(lambda: states() == ["healthy", "healthy"])
            repo.commit(edge=edge(ns, 2)).git("push")
            moves_with_no_gap(clusters, ns, 1, 2)
            eventually(lambda: states() == ["healthy", "healthy"])
            advice = with_groups(repo, f"{ns}-new", g=1).run("decide", "--status-repo", status, "-o", "json")
            assert (list(changes(advice)), advice.json["unknown"]) == (["g"], {})

        eventually(lambda: states() == ["healthy", "unknown"])  # a stale report is not a healthy one
        reports, passes = len(one.logged("reported")), one.metric('actuator_passes_total{cluster="wlc-1"}')
        eventually(lambda: one.metric('actuator_passes_total{cluster="wlc-1"}') > passes + 2)
        assert len(one.logged("reported")) == reports
    assert "names the decisions repo" in repo.run("run", "--status-repo", url, status=2).err


def images(clusters, ns):
    return [
        c.get("deployments", ns, "web")["spec"]["template"]["spec"]["containers"][0]["image"][-11:]
        for c in clusters.all
    ]


def test_a_commit_that_never_gets_healthy_stops_at_the_first_wave(live_repo, clusters, ns):
    old, bad = "1.27-alpine", deployment(ns, image="nginx:1.28-alpine", nodeSelector={"no-such": "node"})
    live_repo.commit(fleet=in_waves(1, 2, 3), app=deployment(ns), map=config_map(ns), edge=edge(ns, 1, 2, 3)).settle()
    assert "wlc-2: wait: wlc-1 in wave 1 is not healthy" in live_repo.commit(app=bad).sync(status=3).out
    live_repo.commit(map=config_map(ns, key="unrelated"))
    with Running(live_repo.arguments("run", *QUICK)) as run:
        eventually(lambda: run.logged("synced", cluster="wlc-3"))
        clusters[2].delete("configmaps", ns, "settings")
        eventually(lambda: run.logged("apply", cluster="wlc-2", reason="drifted"))
        assert images(clusters, ns) == ["1.28-alpine", old, old]
        assert clusters[2].get("configmaps", ns, "settings")["data"] == {"key": "value"}
        live_repo.git("revert", "--no-edit", "HEAD~1")
        eventually(lambda: run.has_synced(live_repo.head, 1, 2, 3))
    assert images(clusters, ns) == [old] * 3


def test_moves_between_waves_finish_and_a_silent_wave_blocks_nothing_that_it_lacks(live_repo, proxy, clusters, ns):
    live_repo.commit(fleet=in_waves(1, 2, 3), app=deployment(ns), edge=edge(ns, 1)).settle()
    for number in (3, 2):
        live_repo.commit(edge=edge(ns, number)).settle()
        assert clusters.having("deployments", ns, "web") == [number]
    proxy.spoil(RESET, cluster="wlc-1")
    live_repo.commit(map=config_map(ns)).sync(status=1)
    assert clusters.having("configmaps", ns, "settings") == [2]


def test_a_move_that_frees_room_for_an_unhealthy_workload_is_not_held_back_by_it(live_repo, clusters, ns):
    live_repo.commit(fleet=in_waves(1, 2, 3), app=deployment(ns), edge=edge(ns, 1)).settle()
    stuck = deployment(f"{ns}-other", nodeSelector={"no-such": "node"})
    live_repo.commit(stuck=stuck, other=edge(f"{ns}-other", 1, name="other"), edge=edge(ns, 2))
    eventually(lambda: live_repo.sync(status=None) and clusters.having("deployments", ns, "web") == [2])

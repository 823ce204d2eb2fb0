"""A waiting count freezes nothing else, and a wave blocks only what it has reason to."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from actuator.model.report import Report
from actuator.source.git.status_repo import StatusRepo
from tests.support.clusters import eventually
from tests.support.files import NEVER_READY, among, deployment, divide, edge, in_waves, obj, policy
from tests.support.proxy import RESET
from tests.support.repos import git
from tests.support.service import Running


def running(cluster, ns):
    spec = cluster.get("deployments", ns, "web")["spec"]
    return spec["replicas"], spec["template"]["spec"]["containers"][0]["image"]


def test_only_the_replica_count_waits(live_repo, proxy, clusters, ns):
    live_repo.commit(app=deployment(ns, replicas=10, image="web:1"), p=divide(ns, {"wlc-1": 50, "wlc-2": 50})).settle()
    proxy.spoil(403, cluster="wlc-2")
    live_repo.commit(p=divide(ns, {"wlc-1": 40, "wlc-2": 60})).sync(status=1)
    live_repo.commit(app=deployment(ns, replicas=10, image="web:2")).sync(status=1)
    assert running(clusters[1], ns) == (5, "web:2")
    clusters[1].kubectl("scale", "deployment/web", "-n", ns, "--replicas=0")
    live_repo.sync(status=1)
    assert running(clusters[1], ns) == (5, "web:2")
    proxy.heal()
    live_repo.settle()
    assert [running(clusters[n], ns) for n in (1, 2)] == [(4, "web:2"), (6, "web:2")]


def test_a_canary_whose_share_falls_still_runs_the_change_first(live_repo, clusters, nodes, ns):
    app = deployment(ns, replicas=4, image="web:1")
    live_repo.commit(fleet=in_waves(0, 1), app=app, p=divide(ns, {"wlc-1": 50, "wlc-2": 50})).settle()
    app = deployment(ns, replicas=4, image="web:2", **nodes.only)
    live_repo.commit(app=app, p=divide(ns, {"wlc-1": 25, "wlc-2": 75})).sync("--wait", "--timeout", "1s", status=3)
    assert [running(clusters[n], ns) for n in (1, 2)] == [(2, "web:2"), (2, "web:1")]
    nodes(1)
    nodes(2)
    live_repo.settle()
    assert [running(clusters[n], ns) for n in (1, 2)] == [(1, "web:2"), (3, "web:2")]


def test_two_shares_that_both_fall_do_not_wait_for_each_other(live_repo, clusters, ns):
    for number in (1, 2):
        clusters[number].create(
            obj("v1", "Namespace", ns), obj("v1", "ResourceQuota", "room", ns, spec={"hard": {"pods": 6}})
        )
    duplicate = policy(ns, clusterSelector=among("wlc-1", "wlc-2"), spreadConstraints={"spreadMode": "Duplicate"})
    live_repo.commit(app=deployment(ns, replicas=10), p=duplicate).sync()
    live_repo.commit(p=divide(ns, {"wlc-1": 50, "wlc-2": 50})).settle()
    assert [running(clusters[n], ns)[0] for n in (1, 2)] == [5, 5]


def test_what_fails_only_in_an_earlier_wave_holds_back_no_fix_and_no_rebuilt_cluster(live_repo, clusters, ns):
    canary = f"{ns}-canary"
    live_repo.write(actuator={"name": ns}, fleet=in_waves(0, 1), edges=[edge(canary, 1, name="canary"), edge(ns, 2)])
    live_repo.commit(canary=deployment(canary, "probe"), app=deployment(ns, image="web:1")).settle()
    live_repo.commit(canary=deployment(canary, "probe", **NEVER_READY))
    live_repo.commit(app=deployment(ns, image="web:2")).sync()
    assert running(clusters[2], ns) == (1, "web:2")
    clusters[2].delete("deployments", ns, "web")
    clusters[2].delete("configmaps", "actuator-system", f"inventory-{ns}")
    live_repo.sync()
    assert running(clusters[2], ns) == (1, "web:2")


def test_the_log_names_the_commit_that_a_blocked_cluster_really_has(live_repo, clusters, ns):
    old = live_repo.commit(fleet=in_waves(0, 1), app=deployment(ns), edge=edge(ns, 1, 2)).head
    live_repo.settle()
    live_repo.commit(app=deployment(ns, **NEVER_READY))
    with Running(live_repo.arguments("run")) as run:
        line = eventually(lambda: run.logged("synced", cluster="wlc-2"))[0]
    assert (line["commit"], line["desired"], bool(line["blocked"])) == (old, live_repo.head, True)
    assert "nodeSelector" not in clusters[2].get("deployments", ns, "web")["spec"]["template"]["spec"]


@pytest.mark.parametrize("fault", [RESET, 504])
def test_a_wave_that_does_not_answer_blocks_the_next_until_it_is_approved(live_repo, proxy, clusters, ns, fault):
    proxy.spoil(fault, cluster="wlc-1")
    live_repo.commit(fleet=in_waves(0, 1), app=deployment(ns), edge=edge(ns, 1, 2))
    assert "actuator approve --wave 0" in live_repo.sync("--target", "wlc-2", status=3).text
    assert clusters.having("deployments", ns, "web") == []
    assert "name one of 0" in live_repo.run("approve", "--wave", "1", status=2).err
    live_repo.run("approve", "--wave", "0")
    live_repo.commit().sync("--target", "wlc-2")
    assert clusters.having("deployments", ns, "web") == [2]
    live_repo.commit(app=deployment(ns, image="web:2")).sync("--target", "wlc-2", status=3)


def test_a_failover_leaves_a_dead_canary_and_the_image_that_failed_there_stays_out(live_repo, proxy, clusters, ns):
    other = f"{ns}-api"
    live_repo.write(fleet=in_waves(0, 1), api=deployment(other, "api"), home=edge(other, 1, name="api"))
    live_repo.commit(app=deployment(ns, image="web:1"), edge=edge(ns, 1, 2)).settle()
    live_repo.commit(app=deployment(ns, image="web:2", **NEVER_READY)).sync(status=3)
    proxy.spoil(RESET, cluster="wlc-1")
    live_repo.commit(home=edge(other, 2, name="api"))
    for _ in range(2):
        live_repo.sync("--target", "wlc-2", status=3)
        assert clusters.having("deployments", other, "api") == [1, 2]
        assert running(clusters[2], ns) == (1, "web:1")
    uid = clusters[2].uid("deployments", other, "api")
    proxy.heal()
    live_repo.commit(app=deployment(ns, image="web:1")).settle()
    assert (clusters.having("deployments", other, "api"), clusters[2].uid("deployments", other, "api")) == ([2], uid)


@pytest.mark.parametrize("minutes", [10, -10])
def test_an_unhealthy_agent_blocks_whatever_its_clock_says(live_repo, clusters, ns, tmp_path, minutes):
    live_repo.commit(actuator={"name": ns}, fleet=in_waves(0, 1), app=deployment(ns), edge=edge(ns, 1, 2))
    git(tmp_path, "init", "--bare", "status")
    unhealthy = {"object": ["apps", "Deployment", ns, "web"], "why": "it crashes", "since": live_repo.head}
    time = datetime.now(UTC) + timedelta(minutes=minutes)
    report = Report(cluster="wlc-1", commit=live_repo.head, time=time, valid_seconds=360, unhealthy=[unhealthy])
    StatusRepo(f"file://{tmp_path}/status").write(ns, report)
    config = json.loads(clusters.kubeconfig_with(tmp_path / "config", {}).read_text())
    live_repo.kubeconfig = tmp_path / "config"
    live_repo.kubeconfig.write_text(json.dumps(config | {"contexts": config["contexts"][1:]}))
    live_repo.sync("--target", "wlc-2", "--status-repo", f"file://{tmp_path}/status", status=3)
    assert clusters.having("deployments", ns, "web") == []

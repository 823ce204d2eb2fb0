"""Fleets on the stand-in API server, which the first test holds against a real one."""

import asyncio
import json
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from actuator import snapshot
from actuator.cluster.api import Api
from actuator.cluster.kubeconfig import Kubeconfig
from actuator.cluster.lease import holding_lease
from actuator.cluster.limits import Limits
from actuator.reconcile.connections import Turns
from actuator.source.git.repository import Git
from tests.support.clusters import eventually
from tests.support.files import config_map, config_maps, deployment, edge, everything, fleet, in_waves, obj
from tests.support.many_clusters import StandIn, with_descriptors
from tests.support.repos import COMMAND
from tests.support.service import Running


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with StandIn(tmp_path_factory.mktemp("stand-in") / "clusters", 24) as running:
        yield running


@pytest.fixture
def many(server, repo):
    server.write_kubeconfig()
    repo.kubeconfig = server.kubeconfig
    return server


def on_all(repo, count, objects):
    return repo.commit(fleet=fleet(count), place=everything(*range(1, count + 1)), app=objects)


def api_of(access, **options):
    return Api(Kubeconfig(str(access.kubeconfig)).context(["wlc-1"]), **options)


def test_the_stand_in_gives_the_outcomes_of_a_real_api_server(repo, many, clusters, simulated, ns):
    service = obj("v1", "Service", "web", ns, spec={"ports": [{"port": 80}]})
    maps = f"/api/v1/namespaces/{ns}/configmaps"

    def story(access, request):
        def settle():
            [cluster] = repo.settle("--target", "wlc-1", "-o", "json").json["clusters"]
            return {(step["object"]["kind"], step["action"], step["reason"]) for step in cluster["steps"]}

        async def events_of_an_edit():
            api = api_of(access)
            _, version = await api.list_with_version(maps)
            stale = request("GET", f"{maps}/settings")
            repo.commit(app=[deployment(ns, replicas=2), config_map(ns, key="new")])
            steps = await asyncio.to_thread(settle)
            request("DELETE", f"{maps}/settings")
            query = {"resourceVersion": version, "labelSelector": f"actuator.dev/owner={ns}"}
            async with api.watch(maps, query, metadata_only=True) as events:
                seen = [await anext(events) for _ in range(2)]
            steps_after = await asyncio.to_thread(settle)
            [conflict] = await asyncio.gather(
                api.save(maps, stale | {"metadata": without_uid(stale)}), return_exceptions=True
            )
            await api.close()
            return steps, [(event, "data" in body) for event, body in seen], steps_after, conflict.status

        repo.kubeconfig = access.kubeconfig
        repo.commit({"actuator.yaml": f"name: {ns}"}, place=edge(ns, 1), app=[deployment(ns), config_map(ns), service])
        outcomes = [settle(), settle(), *asyncio.run(events_of_an_edit())]
        lease = request("GET", "/apis/coordination.k8s.io/v1/namespaces/actuator-system/leases/writer")
        web = request("GET", f"/apis/apps/v1/namespaces/{ns}/deployments/web")
        left = request("GET", f"{maps}/settings")["data"], request("GET", f"/api/v1/namespaces/{ns}/services/web")
        return [*outcomes, left, web["status"]["availableReplicas"], lease["spec"].get("holderIdentity") or None]

    real = story(clusters, clusters[1].request)
    assert story(many, lambda *arguments: many.request("wlc-1", *arguments)) == real
    assert real[3] == [("MODIFIED", False), ("DELETED", False)]
    assert real[5:] == [409, ({"key": "new"}, None), 2, None]


def without_uid(body):
    return {key: body["metadata"][key] for key in ("name", "resourceVersion")}


def test_a_fleet_is_synced_with_fewer_file_descriptors_than_its_connections_would_take(repo, many, ns):
    on_all(repo, 16, config_maps(ns, 16))
    command = [*COMMAND, *repo.arguments("sync", "-o", "json")]
    done = subprocess.run(command, preexec_fn=with_descriptors(80, 80), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr
    assert all(many.request(name, "GET", f"/api/v1/namespaces/{ns}/configmaps/map-15") for name in many.names[:16])


@pytest.mark.parametrize(("hard", "warnings"), [(200, 1), (1024, 0)])
def test_run_raises_its_limit_on_open_files_or_says_once_that_it_polls_some_clusters(repo, many, ns, hard, warnings):
    names, path = many.names[:8], f"/api/v1/namespaces/{ns}/configmaps/settings"
    on_all(repo, 8, config_map(ns))
    # Where all are watched, only a watch can tell of the deletions.
    arguments = repo.arguments("run", "--interval", "1s" if warnings else "1h")
    with Running(arguments, preexec_fn=with_descriptors(200, hard)) as run:
        eventually(lambda: run.has_synced(repo.head, *range(1, 9)))
        for name in names:
            many.request(name, "DELETE", path)
        eventually(lambda: all(many.request(name, "GET", path) for name in names))
        assert [line.get("limit") for line in run.logged("", level="error")] == [200] * warnings


def test_watches_go_to_whole_clusters_and_come_back_when_one_leaves():
    limits = Limits(1024)
    granted = [limits.claim_watches(number, 100) for number in range(5)]
    assert granted == [True, True, True, False, False]
    assert (limits.take_shortage(), limits.take_shortage()) == (True, False)
    assert limits.claim_watches(0, 100)
    limits.claim_watches(0, 0)
    assert [limits.claim_watches(number, 100) for number in (3, 4)] == [True, False]
    assert not limits.take_shortage()


def test_watches_last_longer_where_a_process_has_thousands():
    limits, stretches = Limits(20_000), []
    for cluster, watches in (("a", 200), ("b", 1050), ("b", 0)):
        assert limits.claim_watches(cluster, watches)
        stretches.append(limits.watch_stretch)
    assert stretches == [1, 5, 1]


def test_clusters_that_have_begun_finish_before_a_thousand_others_begin():
    async def most_under_way():
        turns, under_way, counts = Turns(16), set(), []

        async def work(number):
            async def begin():
                under_way.add(number)
                counts.append(len(under_way))

            await turns.first_contact(begin)
            for _ in range(3):
                async with turns.turn():
                    await asyncio.sleep(0)
            under_way.remove(number)

        await asyncio.gather(*map(work, range(1000)))
        return max(counts), len(counts)

    most, begun = asyncio.run(most_under_way())
    assert (most <= 32, begun) == (True, 1000)


def test_a_deadline_counts_neither_a_busy_process_nor_the_wait_for_a_connection(many):
    async def ask():
        api = api_of(many, timeout=1)
        await api.get("/api/v1")
        answers = asyncio.gather(*(api.get("/api/v1") for _ in range(100)))
        await asyncio.sleep(0)
        time.sleep(1.2)  # noqa: ASYNC251 - stalling the loop is the point
        try:
            return await answers
        finally:
            await api.close()

    assert all(asyncio.run(ask()))


def test_few_credential_plugins_run_at_once(repo, many, ns, tmp_path):
    log, answer = tmp_path / "log", json.dumps({"status": {"token": "t"}})
    # Those that are slow give up their cluster's turn, so the turns alone would not bound them.
    script = f"echo 1 >> {log}; sleep 2; echo -1 >> {log}; echo '{answer}'"
    many.write_kubeconfig({"exec": {"command": "sh", "args": ["-c", script]}})
    on_all(repo, 24, config_map(ns)).sync("--dry-run")
    changes = [int(line) for line in log.read_text().split()]
    assert Counter(changes) == {1: 24, -1: 24}
    assert max(sum(changes[:end]) for end in range(len(changes))) <= 16


def test_git_and_planning_never_run_on_the_event_loop(repo, many, ns, monkeypatch):
    repo.commit(fleet=in_waves(0, 1, 2), place=edge(ns, 1, 2), app=[deployment(ns), config_map(ns)]).settle()
    repo.commit(app=[deployment(ns), config_map(ns, key="new")]).commit(place=edge(ns, 2, 3))
    renamed = {"name": "renamed", "annotations": {"actuator.dev/context": "wlc-1"}}  # which needs the earlier plan
    repo.commit(fleet=[*fleet(1, {1: renamed}), *in_waves(0, 1, 2)[2:]])
    calls = set()

    def spy(owner, name):
        real = getattr(owner, name)

        def call(*arguments, **options):
            calls.add((name, asyncio._get_running_loop() is not None, threading.current_thread().name != "MainThread"))
            return real(*arguments, **options)

        monkeypatch.setattr(owner, name, call)

    spy(snapshot, "make_plan")
    for name in [name for name, member in vars(Git).items() if callable(member) and not name.startswith("__")]:
        spy(Git, name)
    repo.settle()
    assert {name for name, on_loop, _ in calls if on_loop} == set()
    assert {"make_plan", "is_ancestor"} <= {name for name, _, in_thread in calls if in_thread}


def test_a_lease_is_taken_and_released_while_slow_builds_occupy_every_thread(many):
    async def hold():
        loop, built = asyncio.get_running_loop(), threading.Event()
        loop.set_default_executor(ThreadPoolExecutor(1))
        build, api = loop.run_in_executor(None, built.wait), api_of(many, timeout=5)
        try:
            async with holding_lease(api, 15):
                return build.done()
        finally:
            built.set()
            await api.close()

    many.write_kubeconfig(host="localhost")  # a name, which must be looked up
    assert asyncio.run(hold()) is False


def test_a_cluster_without_a_ca_of_its_own_is_checked_against_the_systems(repo, many, ns, monkeypatch):
    config = json.loads(many.kubeconfig.read_text())
    for cluster in config["clusters"]:
        del cluster["cluster"]["certificate-authority-data"]
    many.kubeconfig.write_text(json.dumps(config))
    assert "cannot be trusted" in on_all(repo, 3, config_map(ns)).sync(status=1).text
    monkeypatch.setenv("SSL_CERT_FILE", str(many.folder / "ca.crt"))
    repo.sync()

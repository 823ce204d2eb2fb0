"""Hooks and dependencies on real API servers."""

import subprocess

import pytest

from tests.helm.charts import WEB, chart, release, start
from tests.support.clusters import eventually
from tests.support.files import config_map, deployment, edge, job, obj
from tests.support.proxy import LOSE_ANSWER
from tests.support.repos import as_yaml
from tests.support.service import Running
from tests.tenants.teams import RBAC, binding

pytestmark = pytest.mark.usefixtures("simulated")


def hook(ns, name, events, pod=None, **spec):
    body = job(ns, name, {"helm.sh/hook": events}, backoffLimit=0, **spec)
    body["spec"]["template"]["spec"] |= pod or {}
    return body


def image(cluster, ns):
    return cluster.get("deployments", ns, "web")["spec"]["template"]["spec"]["containers"][0]["image"]


def writes(proxy, ns, cluster):
    """The writes to objects in a namespace, like "PATCH jobs/migrate"."""
    found = [request for request in proxy.writes if request.cluster == cluster and f"/{ns}/" in request.path]
    found = [request for request in found if not request.path.endswith("/events")]  # which tell of those writes
    return [f"{request.method} {request.path.partition(f'/{ns}/')[2]}" for request in found]


def test_a_failed_migration_stops_its_rollout_says_why_and_is_retried(live_repo, clusters, nodes, ns):
    migration, cluster = hook(ns, "migrate", "pre-upgrade", nodes.only), clusters[1]
    live_repo.commit(
        actuator={"sources": ["fleet.yaml", "place.yaml", "other.yaml", {"name": "shop", "path": "shop.yaml"}]},
        place=edge(ns, 1),
        shop=[deployment(ns, image="shop:1"), migration],
        other=config_map(ns),
    ).settle()
    live_repo.commit(shop=[deployment(ns, image="shop:2"), migration]).sync(status=3)
    [pod] = eventually(lambda: [name for name in cluster.names("pods", ns) if name.startswith("migrate")])
    cluster.patch("pods", ns, f"{pod}/status", {"status": {"phase": "Failed", "reason": "NoSuchColumn"}})

    live_repo.commit(other=config_map(ns, key="changed")).settle(status=3)
    assert live_repo.steps("status") == {(1, "Job/migrate"): "hold hook", (1, "Deployment/web"): "hold order"}
    assert "NoSuchColumn" in live_repo.run("status", status=None).out
    assert (image(cluster, ns), cluster.get("configmaps", ns, "settings")["data"]) == ("shop:1", {"key": "changed"})
    assert "runs as a hook of source shop" in live_repo.run("explain", f"{ns}/job/migrate").out

    nodes(1)
    cluster.kubectl("delete", "job", "migrate", "--namespace", ns)
    live_repo.settle()
    assert image(cluster, ns) == "shop:2"


def test_a_run_whose_answer_was_lost_is_not_started_again(live_repo, proxy, clusters, ns):
    live_repo.commit(place=edge(ns, 1), app=[deployment(ns), hook(ns, "migrate", "pre-install")])
    proxy.spoil(LOSE_ANSWER, "PATCH", "/jobs/")
    live_repo.sync(status=1)
    first_run = clusters[1].uid("jobs", ns, "migrate")
    proxy.heal()
    proxy.requests.clear()
    live_repo.settle()
    assert clusters[1].uid("jobs", ns, "migrate") == first_run
    assert writes(proxy, ns, "wlc-1") == ["PATCH deployments/web"]


def test_a_move_runs_its_delete_hooks_once_the_new_copy_is_healthy(live_repo, proxy, nodes, ns):
    hooks = [hook(ns, "drain", "pre-delete"), hook(ns, "sweep", "post-delete", ttlSecondsAfterFinished=0)]
    nodes(1)
    live_repo.commit(place=edge(ns, 1), app=[deployment(ns, **nodes.only), *hooks, hook(ns, "check", "test")]).settle()
    live_repo.commit(place=edge(ns, 2)).sync(status=3)
    assert writes(proxy, ns, "wlc-1") == writes(proxy, ns, "wlc-2") == ["PATCH deployments/web"]

    nodes(2)
    live_repo.settle()
    done = writes(proxy, ns, "wlc-1")
    assert done[1:4] == ["PATCH jobs/drain", "DELETE deployments/web", "PATCH jobs/sweep"]
    assert sorted(done[4:]) == ["DELETE jobs/drain", "DELETE jobs/sweep"]


@pytest.mark.parametrize("fault", ["rejected", "stuck"])
def test_a_delete_hook_that_does_not_succeed_is_skipped_only_by_approve(live_repo, clusters, nodes, ns, fault):
    drain, cluster = hook(ns, "drain", "pre-delete", nodes.only), clusters[1]
    if fault == "rejected":
        drain["spec"]["parallelism"] = -1
    live_repo.commit(place=edge(ns, 1), app=[deployment(ns), drain, hook(ns, "sweep", "post-delete")]).settle()
    status = 1 if fault == "rejected" else 3
    live_repo.commit(app=None).sync(status=status)
    if fault == "stuck":
        cluster.patch("jobs", ns, "drain", {"spec": {"activeDeadlineSeconds": 1}})
    live_repo.settle("--allow-deletes", status=status)
    assert cluster.names("deployments", ns) == ["web"]
    if fault == "stuck":
        assert live_repo.steps("status")[1, "Job/sweep"] == "hold order"

    live_repo.run("approve")
    live_repo.commit().settle()
    assert cluster.names("deployments", ns) == cluster.names("jobs", ns) == []


def test_run_carries_on_after_each_hook_without_waiting_for_its_interval(live_repo, clusters, ns):
    hooks = [hook(ns, "migrate", "pre-install"), hook(ns, "drain", "pre-delete")]
    live_repo.commit(place=edge(ns, 1), app=[deployment(ns), *hooks])
    with Running(live_repo.arguments("run", "--interval", "1h")):
        eventually(lambda: clusters[1].names("deployments", ns) == ["web"])
        live_repo.commit(app=None)
        eventually(lambda: clusters[1].names("deployments", ns) == clusters[1].names("jobs", ns) == [])


def test_adopting_a_newer_version_than_helm_runs_migrates_first(live_repo, clusters, nodes, ns, helm):
    files = chart(web=WEB, migrate=as_yaml([hook(ns, "migrate", "pre-upgrade", nodes.only)]))
    start(live_repo, files, placement=edge(ns, 1), release=release("web", ns, values={"tag": "two"})).commit()
    where = ["--kubeconfig", live_repo.kubeconfig, "--kube-context", "wlc-1", "--namespace", ns, "--create-namespace"]
    subprocess.run([helm, "install", "web", live_repo.folder / "charts/shop", "--set", "tag=one", *where], check=True)
    live_repo.sync(status=3)
    assert clusters[1].names("jobs", ns) == []
    live_repo.sync("--adopt", status=3)
    assert (clusters[1].names("jobs", ns), image(clusters[1], ns)) == (["migrate"], "nginx:one")
    nodes(1)
    live_repo.settle("--adopt")
    assert image(clusters[1], ns) == "nginx:two"


def test_a_delete_hook_runs_after_the_inventory_is_lost(live_repo, proxy, clusters, ns):
    live_repo.commit(place=edge(ns, 1), app=[deployment(ns), hook(ns, "drain", "pre-delete")]).settle()
    owner = clusters[1].get("deployments", ns, "web")["metadata"]["labels"]["actuator.dev/owner"]
    clusters[1].delete("configmaps", "actuator-system", f"inventory-{owner}")
    live_repo.commit(app=None).settle()
    assert writes(proxy, ns, "wlc-1")[1:3] == ["PATCH jobs/drain", "DELETE deployments/web"]


def test_a_tenants_rights_outlast_its_objects_on_a_cluster_that_it_leaves(live_repo, clusters, nodes, ns):
    rules = [{"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["create", "patch", "delete"]}]
    rights = [obj(f"{RBAC}/v1", "Role", "deploy", ns, rules=rules), binding(ns, "deploy", f"{ns}/deployer")]
    settings = {
        "sources": ["fleet.yaml", "place.yaml", "rights.yaml", {"path": "team.yaml", "tenant": "shop"}],
        "tenants": {"shop": {"namespaces": [ns], "serviceAccount": f"{ns}/deployer"}},
    }

    def placed(number):
        return [
            edge(ns, 2, 3, number, name="rights", downsync=[{"apiGroup": RBAC}]),
            edge(ns, number, name="team", downsync=[{"apiGroup": "apps"}]),
        ]

    nodes(1)
    live_repo.commit(actuator=settings, place=placed(1), rights=rights, team=deployment(ns, **nodes.only))
    eventually(lambda: live_repo.sync(status=None).status == 0)
    live_repo.commit(place=placed(2)).sync(status=3)
    assert live_repo.steps("status")[1, "RoleBinding/deploy"] == "wait in use"
    nodes(2)
    live_repo.settle()
    assert clusters[1].names("deployments", ns) == clusters[1].names(f"{RBAC}/v1/rolebindings", ns) == []

"""Deletes need proof, and stay within a budget."""

import shutil

import pytest

from tests.support.clusters import eventually, is_available
from tests.support.files import (
    claim,
    config_map,
    config_maps,
    crd,
    deployment,
    edge,
    everything,
    fleet,
    obj,
)
from tests.support.repos import Repo, actuator

PRUNE = "actuator.dev/prune"


def test_a_failed_read_is_never_an_empty_repo(live_repo, proxy, ns, tmp_path):
    url = live_repo.commit(app=config_map(ns), edge=edge(ns, 1)).bare_copy(tmp_path / "remote")
    from_url = ("sync", "--repo", url, "--kubeconfig", proxy.kubeconfig)
    actuator(*from_url)
    proxy.requests.clear()
    assert "fleet.yaml:2" in live_repo.commit(fleet="a: [\n").sync(status=2).err
    assert (
        "ap.yaml" in live_repo.commit(fleet=fleet(), actuator={"sources": ["fleet.yaml", "ap.yaml"]}).sync(status=2).err
    )
    shutil.rmtree(tmp_path / "remote")
    assert "git" in actuator(*from_url, status=1).err
    assert proxy.requests == []


def test_a_mass_removal_is_held_until_exactly_it_is_approved(live_repo, clusters, ns):
    live_repo.commit(app=config_maps(ns, 20), edge=edge(ns, 1)).sync()
    out = live_repo.commit(app=[*config_maps(ns, 1), config_map(ns, "new")]).sync(status=3).out
    assert out.count("over the deletion budget") == 19
    assert len(clusters[1].names("configmaps", ns)) == 21  # the apply went on

    # Growing the repo until the removal is a small part of it releases nothing.
    more = [config_map(ns, f"more-{number}") for number in range(40)]
    live_repo.commit(more=more).sync(status=3)
    live_repo.sync(status=3)
    assert len(clusters[1].names("configmaps", ns)) == 61

    assert "release 19 deletions" in live_repo.run("approve", "--reason", "retired").out
    out = live_repo.commit(more=None).sync(status=3).out
    assert (out.count("delete ConfigMap"), out.count("hold ConfigMap")) == (19, 40)
    assert len(clusters[1].names("configmaps", ns)) == 42
    live_repo.sync("--allow-deletes")
    assert clusters[1].names("configmaps", ns) == ["map-0", "new"]


def test_an_old_approval_releases_no_later_hold(live_repo, clusters, ns):
    settings = {"deletionBudget": {"objects": 0, "percent": 0}}
    live_repo.commit(actuator=settings, app=config_map(ns), edge=edge(ns, 1)).sync()
    assert "run actuator sync, then approve" in live_repo.commit(app=None).run("approve", status=2).err
    live_repo.sync(status=3)
    live_repo.run("approve")
    live_repo.commit(app=config_map(ns)).sync()
    live_repo.commit(app=None).sync(status=3)
    assert clusters[1].names("configmaps", ns) == ["settings"]


def test_renames_and_version_changes_delete_nothing(live_repo, proxy, clusters, ns):
    group = f"{ns}.test"
    definition = crd(group, versions=("v1", "v2"))
    live_repo.commit(app=[definition, obj(f"{group}/v1", "Widget", "w", ns)], edge=everything(1)).sync()
    uid = clusters[1].uid(f"{group}/v1/widgets", ns, "w")
    renamed = fleet(3, {1: {"name": "renamed", "annotations": {"actuator.dev/context": "wlc-1"}}})
    placement = edge(None, 1, name="renamed", downsync=[{}])
    live_repo.commit(app=None, moved=[definition, obj(f"{group}/v2", "Widget", "w", ns)], edge=placement, fleet=renamed)
    live_repo.sync()
    live_repo.commit(fleet=renamed[2:], edge=everything(2)).sync()  # a removed SyncTarget's cluster stays as it is
    assert clusters[1].uid(f"{group}/v2/widgets", ns, "w") == uid
    assert [request for request in proxy.requests if request.method == "DELETE"] == []


def test_two_sync_targets_that_are_one_cluster_are_refused(live_repo, proxy, clusters, ns, tmp_path):
    live_repo.commit(app=config_map(ns), edge=edge(ns, 1)).sync("--target", "wlc-1")
    other_address = {"wlc-2": {"cluster": clusters[1].entry, "user": clusters[1].user}}
    live_repo.kubeconfig = clusters.kubeconfig_with(tmp_path / "twins", other_address)
    assert "wlc-1, wlc-2 are one cluster" in live_repo.sync(status=2).err
    live_repo.kubeconfig = clusters.kubeconfig_with(tmp_path / "twins", proxy.contexts | other_address)
    assert "was synced as wlc-1" in live_repo.sync(status=1).out
    assert "was synced as wlc-1" in live_repo.sync("--adopt", status=1).out
    # Nor is it a rename when wlc-1 has left the repo, since the two stood side by side.
    assert "was synced as wlc-1" in live_repo.commit(fleet=fleet()[2:], app=None).sync(status=1).out
    assert clusters[1].names("configmaps", ns) == ["settings"]
    live_repo.commit(app=config_map(ns), edge=edge(ns, 2)).sync("--target", "wlc-2", "--adopt")
    assert clusters[1].names("configmaps", ns) == ["settings"]


def test_namespaces_crds_and_claims_stay_and_anything_can_opt_out(live_repo, clusters, ns):
    kept = config_map(ns, "kept", annotations={PRUNE: "false"})
    opted_in = claim(ns, "scratch", {PRUNE: "true"})
    app = [obj("v1", "Namespace", ns), crd(f"{ns}.test"), claim(ns), opted_in, kept, config_map(ns)]
    live_repo.commit(app=app, edge=everything(1)).sync()
    live_repo.commit(app=None).settle()
    assert clusters[1].names("configmaps", ns) == ["kept"]
    assert clusters[1].names("persistentvolumeclaims", ns) == ["data"]
    assert ns in clusters[1].names("namespaces", None)
    assert f"widgets.{ns}.test" in clusters[1].names("customresourcedefinitions", None)


def test_a_namespace_that_opts_in_goes_last_and_a_system_one_never(live_repo, clusters, ns):
    namespaces = [obj("v1", "Namespace", name, annotations={PRUNE: "true"}) for name in (ns, "kube-node-lease")]
    live_repo.commit(namespaces=namespaces, app=config_map(ns), edge=everything(3)).sync()
    live_repo.commit(namespaces=None).sync()
    assert ns in clusters[3].names("namespaces", None)
    live_repo.commit(app=None).sync(status=3)
    assert {ns, "kube-node-lease"} & set(clusters[3].names("namespaces", None)) == {"kube-node-lease"}


def test_entry_marker_and_uid_must_all_agree(live_repo, clusters, ns):
    live_repo.commit(actuator={"name": ns}, app=config_maps(ns, 3), edge=edge(ns, 1)).sync()
    marker = {"actuator.dev/owner": ns}
    clusters[1].delete("configmaps", ns, "map-0")
    clusters[1].create(config_map(ns, "map-0", marker), config_map(ns, "copied-labels", marker))
    clusters[1].patch("configmaps", ns, "map-1", {"metadata": {"labels": {"actuator.dev/owner": None}}})
    live_repo.commit(app=None).sync()
    assert clusters[1].names("configmaps", ns) == ["copied-labels", "map-0", "map-1"]
    assert clusters[1].inventory(ns)["entries"] == []


def test_an_object_replaced_at_the_last_moment_survives(live_repo, proxy, clusters, ns):
    def replace(request):
        if request.method == "DELETE":
            clusters[1].delete("configmaps", ns, "settings")
            clusters[1].create(config_map(ns))

    live_repo.commit(app=config_map(ns), edge=edge(ns, 1)).sync()
    proxy.rule = replace
    live_repo.commit(app=None).sync(status=1)
    assert clusters[1].names("configmaps", ns) == ["settings"]


def test_a_refused_delete_is_tried_again_and_keeps_its_supporting_objects(live_repo, proxy, clusters, ns):
    live_repo.commit(app=[deployment(ns), config_map(ns)], edge=edge(ns, 1)).sync()
    proxy.spoil(403, "DELETE", "deployments")
    live_repo.commit(app=None).sync(status=1)
    assert clusters[1].names("configmaps", ns) == ["settings"]
    proxy.heal()
    live_repo.sync()
    assert clusters[1].names("deployments", ns) == clusters[1].names("configmaps", ns) == []


def test_an_apply_that_was_never_confirmed_is_still_tracked(live_repo, proxy, clusters, ns):
    proxy.spoil(403, "PUT", "inventory")
    live_repo.commit(app=config_map(ns), edge=edge(ns, 1)).sync(status=1)
    assert clusters[1].names("configmaps", ns) == ["settings"]
    proxy.heal()
    live_repo.commit(app=None).sync()
    assert clusters[1].names("configmaps", ns) == []


def test_two_repos_share_a_cluster_and_a_namespace_without_fighting(live_repo, proxy, clusters, ns, tmp_path):
    other = Repo(tmp_path / "other").write(fleet=fleet())
    other.kubeconfig = proxy.kubeconfig
    for name, repo in (("one", live_repo), ("two", other)):
        repo.commit(
            app=[obj("v1", "Namespace", ns, labels={name: "here"}), config_map(ns, name)], edge=edge(ns, 1)
        ).sync()
    proxy.requests.clear()
    live_repo.sync()
    other.sync()
    assert proxy.writes == []
    assert clusters[1].get("namespaces", None, ns)["metadata"]["labels"].keys() >= {"one", "two"}

    assert "the actuator repo repo-" in other.commit(app=config_map(ns, "one", key="mine")).sync(status=3).out
    other.commit(app=None).sync()
    assert clusters[1].names("configmaps", ns) == ["one"]
    assert clusters[1].get("configmaps", ns, "one")["data"] == {"key": "value"}


@pytest.mark.parametrize(
    ("tool", "manager", "marks"),
    [
        ("Argo CD", "argocd-controller", {"annotations": {"argocd.argoproj.io/tracking-id": "web"}}),
        ("Flux", "kustomize-controller", {"labels": {"kustomize.toolkit.fluxcd.io/name": "web"}}),
        (None, "kubectl-client-side-apply", {}),
    ],
)
def test_adoption_restarts_no_pod(live_repo, proxy, clusters, ns, tool, manager, marks):
    clusters[1].create(obj("v1", "Namespace", ns))
    body = deployment(ns, **marks)
    clusters[1].request("POST", clusters[1].path("deployments", ns), json=body, params={"fieldManager": manager})
    eventually(lambda: is_available(clusters[1].get("deployments", ns, "web")))
    pods = clusters[1].names("pods", ns)
    live_repo.commit(app=deployment(ns), edge=edge(ns, 1))
    if tool:
        assert f"{tool} claims it; to take over all that is claimed, run sync --adopt" in live_repo.settle(status=3).out
        assert "actuator.dev/owner" not in str(clusters[1].get("deployments", ns, "web"))
    live_repo.settle(*(["--adopt"] if tool else []))
    assert clusters[1].names("pods", ns) == pods
    assert manager not in str(clusters[1].get("deployments", ns, "web"))
    proxy.requests.clear()
    live_repo.sync()
    assert proxy.writes == []


def test_a_refused_replacement_removes_nothing(live_repo, clusters, ns):
    live_repo.commit(app=deployment(ns), edge=edge(ns, 1)).sync()
    assert "write its API group, apps," in live_repo.commit(app=deployment(ns) | {"apiVersion": "app/v1"}).errors()
    out = live_repo.commit(app=deployment(ns) | {"apiVersion": "apps.k8s.io/v1"}).sync(status=1).out
    assert "it stays until" in out
    assert clusters[1].names("deployments", ns) == ["web"]


def test_a_tools_mark_that_comes_from_git_is_no_claim(live_repo, clusters, ns):
    live_repo.commit(app=config_map(ns, annotations={"argocd.argoproj.io/tracking-id": "x"}), edge=edge(ns, 1)).sync()
    live_repo.commit(edge=edge(ns, 2)).sync()
    assert clusters.having("configmaps", ns, "settings") == [2]


def test_a_namespace_stays_for_another_repos_objects(live_repo, clusters, ns, tmp_path):
    other = Repo(tmp_path / "other").write(fleet=fleet())
    other.kubeconfig = clusters.kubeconfig
    live_repo.commit(app=obj("v1", "Namespace", ns, annotations={PRUNE: "true"}), edge=everything(1)).sync()
    other.commit(app=config_map(ns), edge=edge(ns, 1)).sync()
    assert "it holds objects of the actuator repo" in live_repo.commit(app=None).sync("--allow-deletes", status=3).out
    assert ns in clusters[1].names("namespaces", None)
    assert clusters[1].names("configmaps", ns) == ["settings"]


def test_a_kind_that_is_not_served_is_not_taken_for_gone(live_repo, clusters, ns):
    group = f"{ns}.test"
    live_repo.commit(crd=crd(group), app=obj(f"{group}/v1", "Widget", "w", ns), edge=everything(1)).sync()
    live_repo.commit(crd=crd(group, served=False)).sync(status=None)
    eventually(lambda: not (clusters[1].request("GET", f"/apis/{group}/v1") or {}).get("resources"))
    assert "their CRD serves no version" in live_repo.commit(app=None).sync(status=1).out
    live_repo.commit(crd=crd(group)).sync(status=None)
    live_repo.sync()
    assert clusters[1].names(f"{group}/v1/widgets", ns) == []

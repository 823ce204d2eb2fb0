"""A release that changes between helm: send and helm: render is never uninstalled. Flux is imitated."""

import pytest

from actuator.snapshot import Snapshots
from actuator.source.checkout import open_checkout
from tests.helm.charts import release, start
from tests.steps.world import World
from tests.support.clusters import eventually
from tests.support.files import crd, deployment, edge, everything

RELEASES = "helm.toolkit.fluxcd.io/v2/helmreleases"
READY = {"conditions": [{"type": "Ready", "status": "True"}]}
FAILED = {"conditions": [{"type": "Ready", "status": "False", "reason": "InstallFailed"}]}


def switched(world, repo, mode, *aisles):
    start(repo, settings={"helm": mode}, placement=everything(*aisles), release=release(values={"extra": True}))
    return commit_folder(world, repo)


def commit_folder(world, repo):
    world.plans.append(Snapshots(open_checkout(str(repo.folder))).plan(None))
    world.head = str(len(world.plans))
    return world


def test_rendered_objects_are_left_to_flux_once_their_release_is_sent(repo):
    world = switched(World(), repo, "render", 1).sync(1)
    switched(world, repo, "send", 1).sync(1, delete=False).edit(1, "HelmRelease/shop", ("status",), FAILED)
    assert world.verdicts(1, all_deletions=True) == {"Deployment/shop": "wait moved", "ConfigMap/extra": "wait moved"}
    world.edit(1, "HelmRelease/shop", ("status",), READY)
    world.edit(1, "Deployment/shop", ("metadata", "labels", "helm.toolkit.fluxcd.io/name"), "shop")
    assert world.verdicts(1, all_deletions=True) == {"ConfigMap/extra": "hold removed"}
    assert world.advance(1) == []
    assert world.replicas(1, "Deployment/shop") == 2


def test_a_release_that_is_sent_elsewhere_makes_before_it_breaks(repo):
    world = switched(World(), repo, "render", 1).sync(1)
    assert switched(world, repo, "send", 2).verdicts(1)["Deployment/shop"] == "wait moved"
    world.sync(2).edit(2, "HelmRelease/shop", ("status",), READY)
    assert world.verdicts(1)["Deployment/shop"] == "delete removed"


def test_a_sent_release_that_is_rendered_elsewhere_is_held_for_its_data(repo):
    world = switched(World(), repo, "send", 1).sync(1)
    assert switched(world, repo, "render", 2).sync(2).verdicts(1) == {"HelmRelease/shop": "hold stateful"}


@pytest.fixture
def flux(clusters):
    clusters[1].create(crd("helm.toolkit.fluxcd.io", "HelmRelease", ("v2",)))
    yield
    clusters[1].delete("customresourcedefinitions", None, "helmreleases.helm.toolkit.fluxcd.io")


def test_a_sent_release_that_is_now_rendered_is_suspended_before_it_is_deleted(live_repo, clusters, ns, flux):
    cluster, only = clusters[1], ("--target", "wlc-1")
    start(live_repo, settings={"helm": "send"}, placement=edge(ns, 1), release=release(namespace=ns)).commit()
    live_repo.sync(*only)
    finalizers = {"metadata": {"finalizers": ["finalizers.fluxcd.io"]}}
    cluster.patch(RELEASES, ns, "shop", finalizers, manager="helm-controller")
    installed = deployment(ns, "shop", 2, labels={"helm.toolkit.fluxcd.io/name": "shop"})
    cluster.create(installed, manager="helm-controller")
    uid = cluster.uid("deployments", ns, "shop")

    live_repo.commit(actuator={"helm": "render"}).sync(*only, "--allow-deletes", status=3)
    assert cluster.names(RELEASES, ns) == ["shop"]
    eventually(lambda: live_repo.sync(*only, "--adopt", status=None) and not cluster.names(RELEASES, ns))
    # Flux's finalizer uninstalls a release unless it is suspended.
    assert cluster.get(RELEASES, ns, "shop")["spec"]["suspend"] is True
    cluster.patch(RELEASES, ns, "shop", {"metadata": {"finalizers": None}})
    live_repo.sync(*only)
    assert cluster.uid("deployments", ns, "shop") == uid

"""Custom resources that we cannot see into. Each stands for things that another tool makes, and removes along with it.

Flux's HelmRelease is one: nothing in it tells whether its chart has a database. So all of these may hold data.
"""

from collections.abc import Callable
from typing import NamedTuple

from actuator.model.helm import HELM_RELEASE
from actuator.model.objects import Body, GroupKind, dig, dig_map


class Opaque(NamedTuple):
    """What deleting such a resource does, and how its tool is told not to."""

    effect: str  # worded to follow "deleting it"
    to_detach: str = ""  # what makes the deletion harmless
    is_detached: Callable[[Body], bool] = lambda _: False
    runs_pods: bool = False


def _is_suspended(body: Body) -> bool:
    return dig(body, "spec", "suspend") is True


def _kustomization_is_detached(body: Body) -> bool:
    policy = dig(body, "spec", "deletionPolicy") or "MirrorPrune"
    return _is_suspended(body) or policy == "Orphan" or (policy == "MirrorPrune" and not dig(body, "spec", "prune"))


def _lacks_argo_finalizer(body: Body) -> bool:
    finalizers = dig(body, "metadata", "finalizers") or ()
    return not any(str(name).startswith("resources-finalizer.argocd.argoproj.io") for name in finalizers)


def _installer(to_detach: str = "", is_detached: Callable[[Body], bool] = lambda _: False) -> Opaque:
    return Opaque("uninstalls all that it has installed, with any data", to_detach, is_detached, runs_pods=True)


def _cloud_resource(annotation: str, value: str) -> Opaque:
    return Opaque(
        _DELETES_OUTSIDE,
        f"annotate it {annotation}: {value}",
        lambda body: dig(body, "metadata", "annotations", annotation) == value,
    )


_DELETES_OUTSIDE = "deletes what it stands for outside Kubernetes, with any data"
_OUTSIDE = Opaque(_DELETES_OUTSIDE)
_DEFINITION = Opaque("deletes every resource of the kind that it defines")
_CROSSPLANE_MANAGED = Opaque(
    _DELETES_OUTSIDE,
    "set its spec.deletionPolicy to Orphan",
    lambda body: dig(body, "spec", "deletionPolicy") == "Orphan",
)
_KINDS: dict[GroupKind, Opaque] = {
    HELM_RELEASE: _installer("suspend it", _is_suspended),
    ("kustomize.toolkit.fluxcd.io", "Kustomization"): _installer("suspend it", _kustomization_is_detached),
    ("argoproj.io", "Application"): _installer("remove its resources-finalizer", _lacks_argo_finalizer),
    ("argoproj.io", "ApplicationSet"): _installer(),
    ("helm.cattle.io", "HelmChart"): _installer(),
    ("apps.open-cluster-management.io", "Subscription"): _installer(),
    ("configsync.gke.io", "RepoSync"): _installer(),
    ("configsync.gke.io", "RootSync"): _installer(),
    ("core.oam.dev", "Application"): _installer(),
    ("fleet.cattle.io", "Bundle"): _installer(),
    ("fleet.cattle.io", "GitRepo"): _installer(),
    ("fluxcd.controlplane.io", "ResourceSet"): _installer(),
    ("helm.k0sproject.io", "Chart"): _installer(),
    ("kappctrl.k14s.io", "App"): _installer(),
    ("olm.operatorframework.io", "ClusterExtension"): _installer(),
    ("packaging.carvel.dev", "PackageInstall"): _installer(),
    ("app.terraform.io", "Workspace"): _OUTSIDE,
    ("cluster.x-k8s.io", "Cluster"): _OUTSIDE,
    ("infra.contrib.fluxcd.io", "Terraform"): _OUTSIDE,
    ("kafka.strimzi.io", "KafkaTopic"): _OUTSIDE,
    ("objectbucket.io", "ObjectBucketClaim"): _OUTSIDE,
    ("pulumi.com", "Stack"): _OUTSIDE,
    ("snapshot.storage.k8s.io", "VolumeSnapshot"): _OUTSIDE,
    ("apiextensions.crossplane.io", "CompositeResourceDefinition"): _DEFINITION,
    ("kro.run", "ResourceGraphDefinition"): _DEFINITION,
}
_GROUP_ENDINGS = {
    ".cnrm.cloud.google.com": _cloud_resource("cnrm.cloud.google.com/deletion-policy", "abandon"),
    ".services.k8s.aws": _cloud_resource("services.k8s.aws/deletion-policy", "retain"),
}
# Crossplane's composite resources and claims have kinds that their users name, and are known by these fields.
_COMPOSITE_FIELDS = ("compositionRef", "compositionSelector", "compositeDeletePolicy", "crossplane")


def opaque(kind: GroupKind, body: Body) -> Opaque | None:
    """Return what a custom resource stands for, if it is one that we cannot see into."""
    if known := _KINDS.get(kind):
        return known
    spec = dig_map(body, "spec")
    if "forProvider" in spec:
        return _CROSSPLANE_MANAGED
    if any(name in spec for name in _COMPOSITE_FIELDS):
        return _OUTSIDE
    if kind[0].endswith(".azure.com") and ("azureName" in spec or "owner" in spec or kind[1] == "ResourceGroup"):
        return _cloud_resource("serviceoperator.azure.com/reconcile-policy", "detach-on-delete")
    return next((found for ending, found in _GROUP_ENDINGS.items() if kind[0].endswith(ending)), None)

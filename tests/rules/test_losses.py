"""Whatever would take data or an installation along waits for a person, however it comes to be deleted."""

from dataclasses import replace

import pytest

from actuator.model.losses import Dependent, Dependents
from actuator.model.objects import ObjectId, put
from actuator.steps import steps
from tests.steps.world import World
from tests.support.files import claim, config_map, database, deployment, everything, obj

READY = {"conditions": [{"type": "Ready", "status": "True"}]}
ARGO_FINALIZER = ["resources-finalizer.argocd.argoproj.io"]
NOT_STATEFUL, PRUNE = {"actuator.dev/stateful": "false"}, {"actuator.dev/prune": "true"}


def custom(group, kind, annotations=None, **spec):
    return obj(f"{group}/v1", kind, "db", "a", None, annotations, spec=spec)


def helm_release(annotations=None, **spec):
    return custom("helm.toolkit.fluxcd.io", "HelmRelease", annotations, chart={"spec": {"chart": "pg"}}, **spec)


def retaining(**policy):
    return put(database("a"), ("spec", "persistentVolumeClaimRetentionPolicy"), policy)


def name_of(body):
    return f"{body['kind']}/{body['metadata']['name']}"


def made_ready(world, body, *numbers):
    for number in numbers if body["kind"] != "StatefulSet" else ():
        world.edit(number, name_of(body), ("status",), READY)
    return world


OPAQUE = [
    helm_release(),
    custom("kustomize.toolkit.fluxcd.io", "Kustomization", prune=True),
    custom("kustomize.toolkit.fluxcd.io", "Kustomization", prune=False, deletionPolicy="Delete"),
    put(custom("argoproj.io", "Application"), ("metadata", "finalizers"), ARGO_FINALIZER),
    custom("argoproj.io", "ApplicationSet"),
    custom("helm.cattle.io", "HelmChart", chart="pg"),
    custom("s3.aws.upbound.io", "Bucket", forProvider={"region": "eu-west-1"}),
    custom("platform.example.com", "Postgres", compositionRef={"name": "small"}),
    custom("sql.cnrm.cloud.google.com", "SQLInstance"),
    custom("s3.services.k8s.aws", "Bucket"),
]
LOSSY = [*OPAQUE, retaining(whenDeleted="Delete"), custom("example.com", "Database", storage={"size": "1Gi"})]


@pytest.mark.parametrize("body", LOSSY, ids=name_of)
@pytest.mark.parametrize("change", ["removed", "one copy fewer"])
def test_a_deletion_that_takes_data_along_is_held(body, change):
    world = World(body, config_map("b"), everything(1, 2))
    world.commit(*([config_map("b"), everything(1, 2)] if change == "removed" else [body, everything(2)]))
    made_ready(world, body, 1, 2).sync(2, delete=False)
    if body["kind"] == "Application":
        world.edit(2, name_of(body), ("status",), {"health": {"status": "Healthy"}, "sync": {"status": "Synced"}})
    assert world.sync(2, delete=False).verdicts(1)[name_of(body)] == "hold stateful"
    assert world.verdicts(1, all_deletions=True)[name_of(body)] == "delete removed"


@pytest.mark.parametrize(
    "body",
    [
        helm_release(suspend=True),
        helm_release(NOT_STATEFUL),
        helm_release(PRUNE),
        custom("kustomize.toolkit.fluxcd.io", "Kustomization", prune=False),
        custom("argoproj.io", "Application"),
        custom("s3.aws.upbound.io", "Bucket", forProvider={}, deletionPolicy="Orphan"),
        custom("cert-manager.io", "Certificate", secretName="tls"),
    ],
    ids=name_of,
)
def test_a_removal_that_loses_nothing_or_has_opted_in_goes_ahead(body):
    world = World(body, config_map("a"), everything(1)).commit(config_map("a"), everything(1))
    assert world.verdicts(1) == {name_of(body): "delete removed"}


def test_a_sent_release_that_moves_is_held_with_what_it_needs():
    app = helm_release(), config_map("a", "values")
    world = World(*app, everything(1)).commit(*app, everything(2)).sync(2)
    made_ready(world, app[0], 2)
    assert world.verdicts(1) == {"HelmRelease/db": "hold stateful", "ConfigMap/values": "hold stateful"}


def step_with(world, key, dependents):
    inputs = world.inputs(1)
    inputs = replace(inputs, live=replace(inputs.live, dependents={key: dependents}))
    return next(step for step in steps(inputs) if step.id == key)


def test_an_object_is_held_for_the_claims_that_it_owns_and_waits_while_those_are_unknown():
    world = World(deployment("a"), claim("b"), everything(1)).commit(claim("b"), everything(1)).sync(1, delete=False)
    web, owned = ObjectId("apps", "Deployment", "a", "web"), ObjectId("", "PersistentVolumeClaim", "a", "files")
    assert step_with(world, web, Dependents()).action == "delete"
    assert step_with(world, web, Dependents(error="the server is busy")).action == "wait"
    held = step_with(world, web, Dependents((Dependent(owned),)))
    assert held.action == "hold"
    assert "deleting it deletes PersistentVolumeClaim a/files" in held.detail

"""Ownership is decided from what each entry of managedFields owns."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actuator.model.ignore import parse_pattern, split_paths
from actuator.model.objects import ObjectId
from actuator.steps.drift import changes_to
from actuator.steps.fields import as_tree, describe, owned_by
from actuator.steps.ignored import ignored_patterns, with_live_values
from actuator.steps.ownership import claimant, is_scaled_by_hand, keep_annotation, taken_over
from tests.support.files import config_map

OWNER = "repo"
OUR_LABEL = {"actuator.dev/owner": OWNER}
HELM_MARK = {"meta.helm.sh/release-name": "shop"}
SETTINGS = ObjectId("", "ConfigMap", "shop", "settings")


def entry(manager, *paths, operation="Update", **more):
    """Paths are written like `metadata labels a.b/c`."""
    fields = {tuple(f"f:{name}" for name in path.split()) for path in paths}
    return {"manager": manager, "operation": operation, "fieldsV1": as_tree(fields), **more}


def ours(*paths):
    return entry(f"actuator-{OWNER}", *paths, operation="Apply")


def live(*entries, labels=None, annotations=None):
    return {"metadata": {"managedFields": list(entries), "labels": labels, "annotations": annotations}}


@pytest.mark.parametrize(
    ("found", "tool"),
    [
        (live(entry("helm", "data key")), "Helm"),
        (live(entry("renamed", "data key"), annotations=HELM_MARK), "Helm"),
        (live(entry("helm-controller", "data key"), labels={"helm.toolkit.fluxcd.io/name": "x"}), "Flux"),
        (live(entry("argocd-controller", "metadata labels app")), "Argo CD"),
        (live(entry("HashiCorp", "data key")), "Terraform"),
        (live(entry("pulumi-kubernetes-1a2b3c4d", "data key", operation="Apply")), "Pulumi"),
        (live(entry("kubectl-create", "data key"), labels={"app.kubernetes.io/managed-by": "Helm"}), None),
        (live(entry("helm-controller", "metadata finalizers")), None),
        (live(entry("kustomize-controller", "metadata annotations seen")), None),
        (live(entry("argocd-application-controller", "status sync", "spec source")), None),
        (live(ours("metadata annotations meta.helm.sh/release-name"), annotations=HELM_MARK), None),
        (live(ours("data key"), entry("helm", "data key"), labels=OUR_LABEL, annotations=HELM_MARK), None),
        (live(ours("data key"), entry("kustomize-controller", "data key"), labels=OUR_LABEL), "Flux"),
        (live(labels={"actuator.dev/owner": "other"}), "the actuator repo other"),
    ],
)
def test_only_a_tool_that_deployed_an_object_claims_it(found, tool):
    assert claimant(found, OWNER) == tool


@pytest.mark.parametrize(
    ("others", "drift"),
    [
        ([entry("node-fetch", "data added")], ["data.added"]),
        ([entry("never-heard-of", "data added", "metadata labels mesh")], ["data.added"]),
        ([entry("dashboard", "metadata labels a.b/c")], ["metadata.labels['a.b/c']"]),
        ([entry("never-heard-of", "metadata annotations seen")], []),
        ([entry("never-heard-of", "data added", "metadata finalizers")], []),
        ([entry("never-heard-of", "data added"), entry("never-heard-of", "status x", subresource="status")], []),
        ([entry("never-heard-of", "data added", operation="Apply")], []),
        ([entry("never-heard-of", "binaryData filled")], []),
        ([entry("service-ca-operator", "data ca")], []),
        ([entry("kubectl-edit", "metadata finalizers")], []),
        ([entry("kubectl-annotate", "metadata annotations helm.sh/resource-policy")], []),
        ([entry("k9s", "spec template metadata annotations kubectl.kubernetes.io/restartedAt")], []),
    ],
)
def test_what_people_add_is_drift_and_what_controllers_add_is_not(others, drift):
    found, body = live(ours("data key"), *others, labels=OUR_LABEL), config_map("shop")
    assert [describe(change.field) for change in changes_to(SETTINGS, body, found, OWNER).drift] == drift
    assert (taken_over(found, OWNER, SETTINGS, body) is not None) == bool(drift)


@pytest.mark.parametrize("key", [SETTINGS._replace(kind="Secret"), SETTINGS._replace(namespace="kube-system")])
@pytest.mark.parametrize(("manager", "is_drift"), [("never-heard-of", False), ("kubectl-edit", True)])
def test_an_unknown_managers_key_is_kept_where_losing_it_would_hurt(key, manager, is_drift):
    found = live(ours("data key"), entry(manager, "data added"), labels=OUR_LABEL)
    assert bool(changes_to(key, config_map("shop"), found, OWNER).drift) == is_drift


def test_adoption_takes_the_deployers_fields_and_leaves_finalizers():
    deployer = entry("kustomize-controller", "data key", "data old", "metadata finalizers", operation="Apply")
    injector = entry("injector", "metadata labels mesh")
    assert taken_over(live(deployer, injector), OWNER, SETTINGS, config_map("shop")) == [
        ours("data key", "data old") | {"apiVersion": "v1", "fieldsType": "FieldsV1"},
        entry("kustomize-controller", "metadata finalizers", operation="Apply"),
        injector,
    ]


@pytest.mark.parametrize(
    ("manager", "subresource", "by_hand"),
    [
        ("kubectl", "scale", True),
        ("node-fetch", "scale", True),
        ("never-heard-of", None, True),
        ("vpa-recommender", "scale", False),
        ("keda", None, False),
        ("helm", None, False),
        (f"actuator-{OWNER}", None, False),
    ],
)
def test_a_persons_count_is_told_from_a_controllers(manager, subresource, by_hand):
    assert is_scaled_by_hand(live(entry(manager, "spec replicas", subresource=subresource))) == by_hand


@pytest.mark.parametrize(
    ("metadata", "keeps"),
    [
        ({"annotations": {"actuator.dev/prune": "false"}}, True),
        ({"annotations": {"helm.sh/resource-policy": "keep"}}, True),
        ({"annotations": {"kustomize.toolkit.fluxcd.io/prune": "disabled"}}, True),
        ({"labels": {"kustomize.toolkit.fluxcd.io/prune": "Disabled"}}, True),
        ({"annotations": {"argocd.argoproj.io/sync-options": "Replace=true, Prune=false"}}, True),
        ({"annotations": {"argocd.argoproj.io/sync-options": "Delete=false"}}, True),
        ({"annotations": {"argocd.argoproj.io/sync-options": "PruneLast=true,Validate=false"}}, False),
        ({"annotations": {"kustomize.toolkit.fluxcd.io/prune": "enabled"}}, False),
        ({"annotations": {"helm.sh/resource-policy": "keep", "actuator.dev/prune": "true"}}, False),
        ({}, False),
    ],
)
def test_other_tools_keep_annotations_count(metadata, keeps):
    assert (keep_annotation({"metadata": metadata}) is not None) == keeps


@pytest.mark.parametrize(
    ("path", "in_git", "in_cluster", "sent"),
    [
        ("spec.a", {"a": 1, "b": 1}, {"a": 2, "b": 2}, {"a": 2, "b": 1}),
        ("spec.a", {"a": 1, "b": 1}, {"b": 2}, {"b": 1}),
        ("$.spec.m['a.b/c']", {"m": {"x": 1}}, {"m": {"x": 2, "a.b/c": 2}}, {"m": {"x": 1, "a.b/c": 2}}),
        ("spec.new.a", {"new": {"a": 1}}, {}, {"new": {"a": 1}}),
        ("spec.l[1].w", {"l": [{"w": 1}, {"w": 1}]}, {"l": [{"w": 2}, {"w": 3}]}, {"l": [{"w": 1}, {"w": 3}]}),
        ("spec.l[*]", {"l": [1]}, {"l": [2, 3]}, {"l": [2, 3]}),
        (
            "spec.l[*].w",
            {"l": [{"name": "new", "w": 1}, {"name": "old", "w": 1}]},
            {"l": [{"name": "old", "w": 2}]},
            {"l": [{"name": "new", "w": 1}, {"name": "old", "w": 2}]},
        ),
    ],
)
def test_an_ignored_field_is_sent_as_the_cluster_has_it(path, in_git, in_cluster, sent):
    assert with_live_values({"spec": in_git}, {"spec": in_cluster}, [parse_pattern(path)]) == {"spec": sent}


@pytest.mark.parametrize(
    ("annotations", "bundle", "ignored"),
    [
        ({"service.beta.openshift.io/inject-cabundle": "true"}, "cmVhbA==", True),
        ({"cert-manager.io/inject-ca-from-secret": "a/b"}, None, True),
        ({}, "Cg==", True),
        ({}, "cmVhbA==", False),
    ],
)
def test_a_ca_bundle_is_left_to_its_injector(annotations, bundle, ignored):
    key = ObjectId("apiregistration.k8s.io", "APIService", "", "v1.example.test")
    body = {"metadata": {"annotations": annotations}, "spec": {"caBundle": bundle}}
    assert ignored_patterns(key, body) == ([("spec", "caBundle")] if ignored else [])


def test_a_comma_in_a_key_separates_no_paths():
    assert split_paths("data['a,b'], spec.ports[0] ,x") == ["data['a,b']", "spec.ports[0]", "x"]


@pytest.mark.parametrize("path", ["", "spec..a", "spec.l[", "spec.l[-1]", "/spec/replicas", "metadata.name", "*"])
def test_a_bad_path_is_an_error_with_file_and_line(repo, path):
    repo.commit({"actuator.yaml": f'ignore:\n  - kind: Service\n    paths:\n      - "{path}"\n'})
    assert "actuator.yaml:4" in repo.errors()
    repo.commit(actuator=None, app=config_map("shop", annotations={"actuator.dev/ignore": path}))
    assert "app.yaml:2" in repo.errors()


@given(st.sets(st.lists(st.sampled_from(["f:a", "f:b", 'k:{"name":"c"}']), min_size=1, max_size=4).map(tuple)))
def test_a_set_of_fields_survives_being_written(fields):
    assert owned_by({"fieldsV1": as_tree(fields)}) == fields


def test_an_object_without_managed_fields_can_be_adopted_and_repaired():
    body, bare = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"a": "1"}}, {"metadata": {}}
    assert taken_over(bare, OWNER, SETTINGS, body) is None
    assert [describe(change.field) for change in changes_to(SETTINGS, body, bare, OWNER).drift] == ["data.a"]

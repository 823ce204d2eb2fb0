"""A slip that would be read as something else is refused, and the error names its cause."""

import pytest

from actuator.model.objects import put
from tests.helm.charts import release, source
from tests.plan.diagnostics import errors
from tests.support.files import config_map, crd, decision, deployment, edge, everything, location, obj, policy

TEAM = {"sources": ["fleet.yaml", {"path": "team", "tenant": "team"}], "tenants": {"team": {"namespaces": ["a"]}}}
BINDING = obj("control.kubestellar.io/v1alpha1", "BindingPolicy", "p", spec={"downsync": [{}]})


def only_error(repo):
    [((_, _, field), problem)] = errors(repo).items()
    return field, problem


@pytest.mark.parametrize("text", ["", "\n", "# sources: [apps]\n", "---\n"])
def test_empty_settings_are_refused(repo, text):
    assert "actuator.yaml:1: it is empty, so every setting" in repo.write(actuator=text).errors()
    repo.write(actuator="apiVersion: actuator.dev/v1alpha1\n").run("validate", "--strict")


@pytest.mark.parametrize(
    ("path", "value", "meaning"),
    [
        (("tenants", "team", "clusterSelector"), None, "every cluster"),
        (("tenants", "team", "clusterSelector", "matchLabels"), None, "every cluster"),
        (("tenants", "team", "serviceAccount"), None, "the default"),
        (("tenants", "team", "reads"), [""], "the default"),
        (("sources", 1, "namespace"), "", "the default"),
        *(((key,), None, "the default") for key in ("name", "helm", "ignore", "health", "deletionBudget")),
    ],
)
def test_an_empty_setting_is_refused(repo, path, value, meaning):
    repo.write({"team/a.yaml": config_map("a")}, actuator=put(TEAM, path, value))
    assert only_error(repo)[1] == f"it is empty, which would mean {meaning}"


def test_empty_sources_do_not_mean_the_whole_tree(repo):
    assert only_error(repo.write(actuator="sources:\n")) == ("sources", "it is empty, which would mean the whole tree")


def test_a_variable_may_be_set_to_nothing(repo):
    repo.write(actuator={"vars": {"SUFFIX": ""}}, a=deployment("a", image="web${SUFFIX}"), edge=edge("a", 1))
    repo.run("validate", "--strict")


def test_a_tenant_that_no_source_names_is_refused(repo):
    repo.write({"team/a.yaml": config_map("a")}, actuator=TEAM | {"sources": ["fleet.yaml", "team"]})
    assert only_error(repo) == ("tenants.team", "no source has tenant: team, so its limits hold for no file")
    repo.write(actuator=TEAM).run("validate")


@pytest.mark.parametrize(
    ("body", "path", "value"),
    [
        (policy("a"), ("clusterSelector",), None),
        (policy("a"), ("namespaceSelector", "matchLabels"), None),
        (policy("a"), ("resourceSelectors", "kinds"), []),
        (policy("a"), ("spreadConstraints", "spreadMode"), None),
        (policy("a"), ("spreadConstraints", "percentageSplit"), None),
        (edge("a", 1), ("locationSelectors", 0, "matchLabels"), None),
        (edge("a", 1), ("downsync", 0, "namespaces"), None),
        (edge("a", 1), ("downsync", 0, "namespaces"), []),
        (edge("a", 1), ("downsync",), None),
        (BINDING, ("downsync", 0, "objectNames"), []),
        (location("more", {}, {}), ("instanceSelector", "matchLabels"), None),
        (decision("a", "wlc-1"), ("pinned",), None),
    ],
)
def test_an_empty_field_of_a_placement_object_is_refused(repo, body, path, value):
    field, problem = only_error(repo.write(a=config_map("a"), it=put(body, ("spec", *path), value)))
    assert field.endswith(path[-1])
    assert problem.startswith("it is empty")


def test_an_empty_namespace_is_refused_unless_the_source_gives_one(repo):
    repo.write(a=put(deployment("a"), ("metadata", "namespace"), None), edge=everything(1))
    assert only_error(repo) == ("metadata.namespace", "it is empty, which would mean default")
    repo.write(actuator={"sources": [{"path": ".", "namespace": "a"}]}).run("validate", "--strict")


@pytest.mark.parametrize(
    ("body", "meant"),
    [
        (release() | {"kind": "Helmrelease"}, "HelmRelease"),
        (release() | {"kind": "Release"}, "HelmRelease"),
        (release() | {"apiVersion": "helm.toolkit.fluxcd.oi/v2"}, "helm.toolkit.fluxcd.io"),
        (source("GitRepositry"), "GitRepository"),
        (obj("keda.sh/v1alpha1", "Scaledobject", "it", "a"), "ScaledObject"),
        (obj("networking.k8s.io/v1", "ingress", "it", "a"), "Ingress"),
        (obj("rbac.authorisation.k8s.io/v1", "Role", "it", "a"), "rbac.authorization.k8s.io"),
        (obj("example.com/v1", "Widgets", "it", "a"), "Widget"),
    ],
)
def test_a_near_miss_of_a_kind_is_refused(repo, body, meant):
    assert f"did you mean {meant}?" in repo.write(it=body, crd=crd("example.com"), edge=everything(1)).errors()


@pytest.mark.parametrize(
    "settings",
    [
        {"ignore": [{"kind": "service", "paths": ["spec.selector"]}]},
        {"health": [{"apiVersion": "example.com/v1", "kind": "Wigdet", "current": "true"}]},
    ],
)
def test_a_rule_for_a_near_miss_of_a_kind_is_refused(repo, settings):
    assert "did you mean" in repo.write(actuator=settings, crd=crd("example.com")).errors()


def test_a_kind_that_only_resembles_another_is_read(repo):
    others = [obj("networking.x-k8s.io/v1", "Ingress", "it", "a"), obj("example.com/v1", "Midget", "it", "a")]
    repo.write(it=others, crd=[crd("example.com"), crd("example.com", "Midget")], edge=everything(1))
    assert {"Ingress/it", "Midget/it"} <= repo.placed().keys()


@pytest.mark.parametrize(
    ("key", "value", "remedy"),
    [
        ("actuater.dev/prune", "false", "actuator.dev/prune?"),
        ("helm.sh/resource-polcy", "keep", "helm.sh/resource-policy?"),
        ("nova.elotl.co/clusters", "wlc-1", "nova.elotl.co/cluster?"),
        ("argocd.argoproj.io/Hook", "PreSync", "argocd.argoproj.io/hook?"),
        ("edge.kubestellar.io/downsync-overwrite", "False", "'true' or 'false'"),
    ],
)
def test_a_near_miss_of_an_annotation_is_refused(repo, key, value, remedy):
    assert remedy in repo.write(a=config_map("a", annotations={key: value}), edge=everything(1)).errors()

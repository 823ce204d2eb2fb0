"""EdgePlacements, Locations and Customizers."""

import pytest

from tests.support.files import EDGE, config_map, decision, deployment, edge, fleet, location, obj

ALL = ["wlc-1", "wlc-2", "wlc-3"]
ROLE = obj("rbac.authorization.k8s.io/v1", "ClusterRole", "reader", labels={"team": "x"})
OBJECTS = [obj("v1", "Namespace", "a", labels={"env": "dev"}), config_map("a"), deployment("b"), ROLE]


def placement(api_version=EDGE, **spec):
    return obj(api_version, "EdgePlacement", "p", spec=spec)


@pytest.mark.parametrize(
    ("selectors", "clusters"),
    [
        (None, []),
        ([], []),
        ([{}], ALL),
        ([{"matchLabels": {"aisle": "1"}}, {"matchLabels": {"aisle": "3"}}], ["wlc-1", "wlc-3"]),
        ([{"matchExpressions": [{"key": "aisle", "operator": "NotIn", "values": ["1"]}]}], ["wlc-2", "wlc-3"]),
        ([{"matchExpressions": [{"key": "aisle", "operator": "DoesNotExist"}]}], []),
    ],
)
def test_location_selectors_are_ored_and_no_match_is_pending(repo, selectors, clusters):
    [group] = repo.write(a=config_map("a"), p=placement(locationSelectors=selectors, downsync=[{}])).plan()["groups"]
    assert group["clusters"] == clusters
    assert group["pending"] == (None if clusters else "EdgePlacement p selects no cluster")


@pytest.mark.parametrize(
    ("api_version", "spec", "selected"),
    [
        ("edge.kcp.io/v1alpha1", {}, ["ConfigMap/settings", "Deployment/web", "Namespace/a"]),
        (EDGE, {}, []),
        (
            "edge.kubestellar.io/v1alpha1",
            {
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "b"}},
                "nonNamespacedObjects": [
                    {"apiGroup": "rbac.authorization.k8s.io", "resources": ["clusterroles"], "resourceNames": ["*"]},
                    {"resources": ["namespaces"]},
                ],
            },
            ["ClusterRole/reader", "Deployment/web"],
        ),
        (EDGE, {"downsync": [{"apiGroup": ""}]}, ["ConfigMap/settings", "Namespace/a"]),
        (
            EDGE,
            {"downsync": [{"resources": ["deployments"]}, {"objectNames": ["a"]}]},
            ["Deployment/web", "Namespace/a"],
        ),
        (EDGE, {"downsync": [{"namespaces": ["a"], "objectNames": ["web"]}]}, []),
        (EDGE, {"downsync": [{"namespaceSelectors": [{"matchLabels": {"env": "dev"}}]}]}, ["ConfigMap/settings"]),
        (
            EDGE,
            {"downsync": [{"namespaces": ["*"], "labelSelectors": [{"matchLabels": {"team": "x"}}]}]},
            ["ClusterRole/reader"],
        ),
    ],
)
def test_both_forms_select_objects(repo, api_version, spec, selected):
    repo.write(objects=OBJECTS, p=placement(api_version, locationSelectors=[{}], **spec))
    assert sorted(repo.placed()) == selected


@pytest.mark.parametrize(
    ("api_version", "clusters"),
    [("scheduling.kcp.dev/v1alpha1", ALL), ("scheduling.kcp.io/v1alpha1", ALL), ("edge.kcp.io/v1alpha1", [])],
)
def test_an_absent_instance_selector_means_what_it_meant_in_its_era(repo, api_version, clusters):
    repo.write(l=obj(api_version, "Location", "l", labels={"aisle": "9"}), a=config_map("a"), edge=edge("a", 9))
    assert repo.placed() == {"ConfigMap/settings": clusters}


def test_placements_add_up_and_bring_the_namespace(repo):
    repo.write(objects=OBJECTS, one=edge("a", 1, name="one"), two=edge(None, 2, downsync=[{"namespaces": ["a", "b"]}]))
    assert repo.plan()["namespaces"] == {"a": {"aisle-1": 1, "aisle-2": 1}, "b": {"aisle-2": 1}}
    rendered = repo.rendered("wlc-2")
    assert (rendered["Namespace/a"], rendered["Namespace/b"]) == (OBJECTS[0], obj("v1", "Namespace", "b"))


def test_a_draining_cluster_drops_out(repo):
    repo.write(fleet=fleet(3, {2: {"annotations": {"actuator.dev/draining": "true"}}}))
    assert repo.write(a=config_map("a"), edge=edge("a", 1, 2)).placed() == {"ConfigMap/settings": ["wlc-1"]}


def test_pick_one_needs_a_decision(repo):
    repo.write(a=config_map("a"), edge=edge("a", 1, 2, annotations={"actuator.dev/pick": "one"}))
    assert repo.plan()["groups"][0]["pending"] == "no Decision chooses among wlc-1, wlc-2"
    assert repo.write(d=decision(None, "wlc-2", "edge", "EdgePlacement")).placed() == {"ConfigMap/settings": ["wlc-2"]}


EXPAND = {"edge.kubestellar.io/expand-parameters": "true"}
CUSTOMIZED = deployment("a", annotations={"edge.kcp.io/customizer": "c"})


def customizer(path, value):
    return obj(EDGE, "Customizer", "c", "a", annotations=EXPAND, replacements=[{"path": path, "value": value}])


def test_parameters_expand_for_each_location(repo):
    repo.write(a=config_map("a", annotations=EXPAND, key="in %(aisle), 100%%(aisle)"), edge=edge("a", 1, 2))
    found = [repo.rendered(name)["ConfigMap/settings"]["data"]["key"] for name in ("wlc-1", "wlc-2")]
    assert found == ["in 1, 100%%(aisle)", "in 2, 100%%(aisle)"]


@pytest.mark.parametrize(
    "path",
    [
        "$.spec.template.spec.containers.0.image",
        "$['spec'].template.spec.containers[0]['image','other']",
        "$.spec.template.spec.containers[*].image",
        "$.spec.template.spec.containers.*.image",
        "$.spec.template.spec.containers[0:1].image",
        "$..image",
    ],
)
def test_customizer_paths(repo, path):
    repo.write(a=[CUSTOMIZED, customizer(path, '"web:%(aisle)"')], edge=edge("a", 2))
    assert repo.rendered("wlc-2")["Deployment/web"]["spec"]["template"]["spec"]["containers"][0]["image"] == "web:2"


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([CUSTOMIZED], "there is no Customizer a/c"),
        ([CUSTOMIZED, customizer("$.spec.template.spec.containers.3.image", "1")], "containers has no item 3"),
        ([CUSTOMIZED, customizer("$.spec[", "1")], "is not a path"),
        ([CUSTOMIZED, customizer("$..nothing", "1")], "matches nothing"),
        ([CUSTOMIZED, customizer("$.spec.x", "text")], "needs inner quotes"),
        ([CUSTOMIZED, customizer("$.metadata.name", '"x"')], "identity cannot be changed"),
        ([config_map("a", annotations=EXPAND, key="%(aisel)")], "no value for %(aisel); did you mean aisle?"),
        (
            [config_map("a", annotations=EXPAND, key="%(aisle)"), location("too", {"aisle": "9"}, {"id": "1"})],
            "disagree",
        ),
    ],
)
def test_what_upstream_would_send_unchanged_is_an_error(repo, objects, expected):
    assert expected in repo.write(a=objects, edge=edge("a", 1, 9)).errors()

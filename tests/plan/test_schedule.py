"""SchedulePolicies, Decisions and Nova's annotations."""

import pytest

from tests.plan.diagnostics import errors, warnings
from tests.support.files import (
    among,
    autoscaler,
    config_map,
    decision,
    deployment,
    divide,
    edge,
    fleet,
    job,
    obj,
    override,
    policy,
)

ALL = ["wlc-1", "wlc-2", "wlc-3"]
BY_COLOR = {"groupBy": {"labelKey": "color"}}


def counts(repo, name="Deployment/web", field="replicas"):
    return [repo.rendered(cluster).get(name, {}).get("spec", {}).get(field) for cluster in ALL]


def duplicate(*overrides):
    return policy("a", spreadConstraints={"spreadMode": "Duplicate", "overrides": list(overrides)})


@pytest.mark.parametrize(
    "split",
    [
        {"wlc-1": 20, "wlc-2": 80},
        [{"topologyValue": "wlc-1", "percentage": 20}, {"topologyValue": "wlc-2", "percentage": 80}],
    ],
)
def test_percentages_divide_replicas_and_other_objects_are_copied(repo, split):
    widget = obj("x.test/v1", "Widget", "w", "a", spec={"replicas": 5})
    repo.write(a=[deployment("a", replicas=10), job("a", parallelism=5), widget, config_map("a")])
    repo.write(p=policy("a", spreadConstraints={"percentageSplit": split}))
    assert counts(repo) == [2, 8, 0]
    assert counts(repo, "Job/once", "parallelism") == counts(repo, "Widget/w") == [1, 4, 0]
    assert repo.placed()["ConfigMap/settings"] == ALL


def test_a_topology_value_shares_evenly_inside_and_own_labels_beat_the_locations(repo):
    repo.write(fleet=fleet(3, {3: {"labels": {"id": "3", "aisle": "2"}}}), a=deployment("a", replicas=8))
    assert counts(repo.write(p=policy("a", spreadConstraints={"topologyKey": "aisle"}))) == [4, 2, 2]


def test_percentages_renormalise_when_a_cluster_drains(repo):
    repo.write(a=deployment("a", replicas=12), p=divide("a", {"wlc-1": 20, "wlc-2": 40, "wlc-3": 40}))
    assert counts(repo.write(fleet=fleet(3, {3: {"annotations": {"actuator.dev/draining": "true"}}}))) == [4, 8, None]
    assert repo.warnings() == ""


def test_an_autoscalers_bounds_are_shared_too(repo):
    repo.write(a=[deployment("a", replicas=None), autoscaler("a", least=2, most=10)])
    repo.write(p=divide("a", {"wlc-1": 10, "wlc-2": 90, "wlc-3": 0}))
    assert counts(repo, "HorizontalPodAutoscaler/web", "maxReplicas") == [1, 9, None]
    assert counts(repo, "HorizontalPodAutoscaler/web", "minReplicas") == [1, 2, None]
    assert counts(repo) == [1, 2, 0]  # an autoscaler would not wake a share of zero


def test_an_override_reaches_no_other_cluster_and_no_object_that_shares_an_anchor(repo):
    text = """
kind: List
apiVersion: v1
items:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: one, namespace: a}, data: &shared {key: old}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: two, namespace: a}, data: *shared}
"""
    label = override("wlc-1", "ConfigMap", "one", "metadata.labels['a.b/c']", "x")
    repo.write(a=text, p=duplicate(override("wlc-1", "ConfigMap", "one", "data.key", "new"), label))
    values = [[repo.rendered(c)[f"ConfigMap/{n}"]["data"]["key"] for n in ("one", "two")] for c in ALL]
    assert values == [["new", "old"], ["old", "old"], ["old", "old"]]
    assert repo.rendered("wlc-1")["ConfigMap/one"]["metadata"]["labels"] == {"a.b/c": "x"}


@pytest.mark.parametrize(
    ("path", "value", "expected"),
    [
        ("spec.replicas", "3", "replicas"),
        ("spec['replicas']", "3", "replicas"),
        ("spec", {"replicas": 9}, "replicas"),
        ("metadata.name", "x", "identity"),
        ("metadata['namespace']", "x", "identity"),
        ("metadata.labels.n", 1, "text"),
        ("spec.template.spec.containers[1].image", "x", "item 1"),
        ("spec.replicas.x", "x", "map"),
    ],
)
def test_overrides_that_are_refused(repo, path, value, expected):
    repo.write(a=deployment("a"), p=duplicate(override("wlc-1", "Deployment", "web", path, value, "apps/v1")))
    [((file, line, field), problem)] = errors(repo).items()
    assert (file, line) == ("p.yaml", 2)
    assert field.startswith("spec.spreadConstraints.overrides[0].resources[0].override[0]")
    assert expected in problem


def test_percentages_must_add_up(repo):
    repo.write(p=divide("a", {"wlc-1": 50, "wlc-2": 40}))
    assert "90" in errors(repo)["p.yaml", 2, "spec.spreadConstraints.percentageSplit"]


def test_groups_land_whole_where_their_decisions_say(repo):
    blue, green = ({"color": color} for color in ("blue", "green"))
    objects = [deployment("a", "b", labels=blue), config_map("a", "b", blue), deployment("a", "g", labels=green)]
    repo.write(a=[*objects, config_map("a", "shared")], p=policy("a", **BY_COLOR), blue=decision("blue", "wlc-2"))
    assert repo.placed() == {
        "ConfigMap/b": ["wlc-2"],
        "Deployment/b": ["wlc-2"],
        "Deployment/g": [],
        "ConfigMap/shared": ["wlc-2"],
    }
    assert repo.write(green=decision("green", "wlc-3")).placed()["ConfigMap/shared"] == ["wlc-2", "wlc-3"]


def test_without_a_key_each_workload_is_a_group(repo):
    repo.write(a=[deployment("a", "one"), deployment("a", "two"), config_map("a")], b=config_map("b"))
    groups = repo.write(p=policy("a", namespaceSelector={})).plan()["groups"]
    assert {g["group"]: len(g["objects"]) for g in groups} == {"a/deployment/one": 2, "a/deployment/two": 2, "b": 1}


def test_the_older_form_is_one_group_and_one_candidate_needs_no_decision(repo):
    older = policy("a", groupScheduling=True, assignment={"singleCluster": "wlc-3"})
    repo.write(a=[deployment("a", "one"), deployment("a", "two")], p=older, d=decision(None, "wlc-1"))
    assert [(g["group"], g["clusters"]) for g in repo.plan()["groups"]] == [("", ["wlc-3"])]
    assert "older" in warnings(repo)["p.yaml", 2, "spec.groupScheduling"]


def test_decisions_that_do_not_fit(repo):
    repo.write(a=deployment("a", labels={"color": "blue"}), d=decision("blue", "wlc-1"), gone=decision("red", "wlc-1"))
    [group] = repo.write(p=policy("a", orderedClusterSelector=among("wlc-3", "wlc-2"), **BY_COLOR)).plan()["groups"]
    assert group["pending"] == "its Decision names wlc-1, which is not among wlc-3, wlc-2"
    assert "red" in warnings(repo)["gone.yaml", 2, "spec.group"]
    assert "again.yaml:2" in errors(repo.write(again=decision(None, "wlc-2")))["d.yaml", 2, "spec"]


def test_an_annotation_beats_a_policy_which_beats_an_edge_placement(repo):
    pinned = config_map("a", "pinned", annotations={"nova.elotl.co/cluster": "wlc-3"})
    repo.write(a=[pinned, config_map("a"), config_map("b", "other")], p=policy("a", clusterSelector=among("wlc-2")))
    repo.write(edge=edge(None, 1, downsync=[{}]))
    assert repo.placed() == {
        "ConfigMap/pinned": ["wlc-3"],
        "ConfigMap/settings": ["wlc-2"],
        "ConfigMap/other": ["wlc-1"],
    }


def test_priority_settles_rival_policies_and_a_tie_names_both(repo):
    repo.write(a=config_map("a"), one=policy("a", "one", clusterSelector=among("wlc-1")), two=policy("a", "two"))
    assert "one.yaml:2" in errors(repo)["two.yaml", 2, "spec.resourceSelectors"]
    repo.write(two=policy("a", "two", {"actuator.dev/priority": "1"}, clusterSelector=among("wlc-2")))
    assert repo.placed() == {"ConfigMap/settings": ["wlc-2"]}


def test_only_a_label_claims_a_cluster_scoped_object_and_kinds_narrow(repo):
    role = obj("rbac.authorization.k8s.io/v1", "ClusterRole", "r", labels={"x": "y"})
    repo.write(a=[role, config_map("a"), deployment("a")], p=policy("a"))
    assert "ClusterRole/r" not in repo.placed()
    by_label = {"labelSelectors": [{"matchLabels": {"x": "y"}}]}
    assert list(repo.write(p=policy("a", resourceSelectors=by_label)).placed()) == ["ClusterRole/r"]
    by_kind = {"labelSelectors": [{}], "kinds": [{"kind": "ConfigMap", "version": "v1", "group": "core"}]}
    assert list(repo.write(p=policy("a", resourceSelectors=by_kind)).placed()) == ["ConfigMap/settings"]


@pytest.mark.parametrize(
    ("value", "expected"), [("wlc-1, wlc-3", [2, None, 2]), ("wlc-1,wlc-2::Duplicate", [4, 4, None])]
)
def test_spread_onto(repo, value, expected):
    assert (
        counts(repo.write(a=deployment("a", replicas=4, annotations={"nova.elotl.co/spread-onto": value}))) == expected
    )

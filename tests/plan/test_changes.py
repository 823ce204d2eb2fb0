"""What a commit means to a cluster, and to a placement."""

import pytest

from actuator.model.objects import api_group_of, put
from actuator.plan.changes import placement_inputs
from actuator.snapshot import Snapshots
from actuator.source.checkout import open_checkout
from tests.support.files import config_map, deployment, edge, fleet, in_waves, obj

ALL = {"wlc-1", "wlc-2", "wlc-3"}
BASE = {
    "fleet.yaml": in_waves(0, 1, 1),
    "a.yaml": [config_map("a"), edge("a", 1, name="a")],
    "b.yaml": [config_map("b"), edge("b", 2, 3, name="b")],
}


def woken(repo, before, after):
    old, new = (Snapshots(open_checkout(str(repo.commit(files).folder))).head() for files in (before, after))
    return {name for name in ALL if new.concerns(name, since=old)}


def annotating(number, key, value):
    waves = {n: {"annotations": {"actuator.dev/wave": wave}} for n, wave in enumerate("011", 1)}
    waves[number]["annotations"][f"actuator.dev/{key}"] = value
    return {"fleet.yaml": fleet(3, waves)}


@pytest.mark.parametrize(
    ("edit", "clusters"),
    [
        ({"actuator.yaml": {"health": [{"apiVersion": "example.com/v1", "kind": "Queue", "current": "true"}]}}, ALL),
        ({"actuator.yaml": {"ignore": [{"kind": "ConfigMap", "paths": ["data.key"]}]}}, ALL),
        ({"actuator.yaml": {"waves": {"unreachable": "skip"}}}, ALL),
        ({"actuator.yaml": {"vars": {"UNUSED": "x"}}}, set()),
        (annotating(3, "wave", "2"), {"wlc-3"}),
        (annotating(1, "wave", "1"), ALL),
        (annotating(1, "paused", "true"), ALL),
        (annotating(2, "paused", "true"), {"wlc-2"}),
        (annotating(2, "context", "other"), {"wlc-2"}),
        (annotating(1, "cost", "5"), set()),
        ({"a.yaml": [config_map("a", key="new"), edge("a", 1, name="a")]}, {"wlc-1"}),
        ({"b.yaml": [config_map("b"), edge("b", 2, name="b")]}, {"wlc-2", "wlc-3"}),
    ],
)
def test_a_commit_concerns_the_clusters_that_it_can_give_work(repo, edit, clusters):
    assert woken(repo, BASE, BASE | edit) == clusters


def test_how_a_pending_group_is_rendered_concerns_every_cluster(repo):
    def pending(value):
        replacements = [{"path": "$.data.key", "value": f'"{value}"'}]
        customizer = obj("edge.kubestellar.io/v2alpha1", "Customizer", "mine", "c", replacements=replacements)
        customized = config_map("c", annotations={"edge.kubestellar.io/customizer": "mine"})
        return BASE | {"c.yaml": [customized, customizer, edge("c", 9, name="c")]}

    assert woken(repo, pending("old"), pending("new")) == ALL


CRON_JOB = obj("batch/v1", "CronJob", "nightly", "a", spec={})


@pytest.mark.parametrize(
    ("body", "path", "matters"),
    [
        (deployment("a"), ("metadata", "labels", "tier"), True),
        (deployment("a"), ("spec", "template", "metadata", "labels", "tier"), True),
        (deployment("a"), ("spec", "template", "spec", "containers", 0, "image"), False),
        (CRON_JOB, ("spec", "jobTemplate", "spec", "template", "metadata", "labels", "tier"), True),
        (CRON_JOB, ("spec", "schedule"), False),
        (obj("example.com/v1", "Queue", "jobs", "a", spec={}), ("spec", "storage"), True),
    ],
)
def test_only_what_the_planner_reads_is_an_input_of_placement(body, path, matters):
    kind = api_group_of(body["apiVersion"]), body["kind"]
    assert (placement_inputs(kind, body) != placement_inputs(kind, put(body, path, "new"))) is matters

"""What a chart stops rendering goes only if an edit meant that. Helm is the real program."""

import json

import pytest

from tests.helm.charts import WEB, chart, release
from tests.rules.test_intent import GOES, HELD, PENDING, lose_inventory, step_of
from tests.steps.world import World
from tests.support.files import (
    crd,
    edge,
    obj,
)

pytestmark = pytest.mark.usefixtures("helm")


PARTS = {
    "web": WEB,
    "worker": "{{ if .Values.worker.enabled }}\n" + WEB.replace(".Release.Name", ".Values.worker.name") + "{{ end }}",
    "route": "{{ if .Values.host }}\napiVersion: v1\nkind: Service\nmetadata: {name: public}\n{{ end }}",
    "monitor": '{{ if .Capabilities.APIVersions.Has "example.com/v1" }}\n'
    "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: monitor, namespace: shop}\n{{ end }}",
}
DEFAULTS = "replicas: 1\ntag: one\ncpu: 1m\nhost: ''\nworker: {enabled: false, name: worker}\n"
FULL = {"worker": {"enabled": True}, "host": "shop.example.com"}
WORKER, SERVICE = "Deployment/worker", "Service/public"


def released(values=FULL, placement=edge("shop", 1), files=None, chart_spec=None, **templates):  # noqa: B008
    parts = {name: text for name, text in (PARTS | templates).items() if text is not None}
    in_chart = chart({"values.yaml": DEFAULTS, **(files or {})}, **parts)
    return [{"helm": "render"}, *in_chart.items(), placement, release(values=values, chart_spec=chart_spec)]


@pytest.mark.parametrize(
    ("after", "verdicts"),
    [
        pytest.param(released({}), {WORKER: HELD, SERVICE: HELD}, id="emptied values"),
        pytest.param(released(FULL | {"worker": {"enabeld": True}}), {WORKER: HELD}, id="a misspelt key"),
        pytest.param(released(FULL | {"host": ""}), {SERVICE: HELD}, id="an emptied key"),
        pytest.param(released(worker=PARTS["worker"].replace("enabled", "Enabled")), {WORKER: HELD}, id="a template"),
        pytest.param(released(FULL | {"worker": {"enabled": False}}), {WORKER: GOES}, id="switched off"),
        pytest.param(released(worker=None), {WORKER: GOES}, id="a deleted template"),
        pytest.param(released(route="{{/* gone */}}"), {SERVICE: GOES}, id="a supporting object"),
        pytest.param(released(FULL | {"worker": {"enabled": True, "name": "jobs"}}), {WORKER: GOES}, id="renamed"),
        pytest.param(released({"host": "a", "debug": False}), {WORKER: HELD}, id="another switch"),
        pytest.param(
            released(placement=edge("shpo", 1)),
            dict.fromkeys([WORKER, SERVICE, "Deployment/shop"], HELD),
            id="unplaced",
        ),
        pytest.param(released()[:-1], dict.fromkeys([WORKER, SERVICE, "Deployment/shop"], GOES), id="removed"),
    ],
)
def test_an_object_that_leaves_a_render(after, verdicts):
    assert World(*released()).commit(*after).verdicts(1) == verdicts


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        pytest.param({"jobs": {"run": True}, "cache": False}, {}, HELD, id="a default brings in another"),
        pytest.param({"jobs": {"run": True}}, {"jobs": {"run": False}}, GOES, id="a switch of another name"),
        pytest.param({"queue": {"enabled": True, "size": 5}}, {"queue": {"enabled": False}}, GOES, id="and its values"),
    ],
)
def test_a_workload_and_the_values_that_decide_on_it(before, after, verdict):
    def repo(values):
        conditions = {"queue": "or .Values.jobs.run .Values.queue.enabled", "cache": ".Values.cache"}
        parts = {
            name: f"{{{{ if {condition} }}}}\n" + WEB.replace(".Release.Name", f'"{name}"') + "{{ end }}"
            for name, condition in conditions.items()
        }
        return released(values, files={"values.yaml": DEFAULTS + "cache: true\njobs: {}\nqueue: {}\n"}, **parts)

    assert World(*repo(before)).commit(*repo(after)).verdicts(1) == {"Deployment/queue": verdict}


def test_an_emptied_values_file_removes_nothing():
    def repo(text):
        return released(
            {},
            files={"prod.yaml": text},
            chart_spec={"valuesFiles": ["./charts/shop/values.yaml", "./charts/shop/prod.yaml"]},
        )

    world = World(*repo(json.dumps(FULL))).commit(*repo("{}"))
    assert world.verdicts(1) == {WORKER: HELD, SERVICE: HELD}
    assert "has lost the value host" in step_of(world, "public").detail


def test_a_hold_shows_nothing_of_values_from_a_secret():
    def repo(values):
        secret = obj("v1", "Secret", "values", "shop", stringData={"values.yaml": json.dumps(values)})
        return *released()[:-1], release(valuesFrom=[{"kind": "Secret", "name": "values"}]), secret

    world = World(*repo({"hunter2": "x", **FULL})).commit(*repo({"host": "a"})).sync(1)
    assert "has lost a value;" in step_of(world, "worker").detail


def test_an_unplaced_release_stays_after_a_lost_inventory():
    world = World(*released()).commit(*released(placement=edge("shpo", 1)))
    lose_inventory(world)
    assert set(world.verdicts(1).values()) == {HELD}


def crds_on(aisle):
    return edge(None, aisle, name="crds", downsync=[{"resources": ["customresourcedefinitions"]}])


def test_a_pending_crd_takes_nothing_out_of_another_release():
    world = World(*released(), crd("example.com"), crds_on(1))
    world.commit(*released(FULL | {"tag": "two"}), crd("example.com"), crds_on("one"))
    assert world.verdicts(1, all_deletions=True)["Widget/monitor"] == PENDING


def test_a_crd_that_is_sent_elsewhere_holds_what_was_rendered_for_it():
    world = World(*released(), crd("example.com"), crds_on(1)).commit(*released(), crd("example.com"), crds_on(2))
    assert world.sync(2).verdicts(1)["Widget/monitor"] == HELD


def test_a_pending_release_loses_nothing_that_it_no_longer_renders():
    world = World(*released()).commit(*released(FULL | {"worker": {"enabled": False}}, edge("shop", "one")))
    assert world.verdicts(1, all_deletions=True)[WORKER] == PENDING
    assert world.commit(*released(FULL | {"worker": {"enabled": False}})).advance() == [f"delete {WORKER}"]

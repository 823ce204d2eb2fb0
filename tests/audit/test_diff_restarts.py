"""`diff` says which pods a change restarts, and which go on with an old value."""

import pytest

from actuator.audit.diff import compare
from actuator.model.objects import put
from actuator.views.diff import diff_markdown
from tests.plan.test_restarts import FROM_MAP, ONE_KEY, POD, RESTART, VOLUME, mount, planned, reader
from tests.support.files import config_map, everything, job

OLD, NEW = config_map("shop", a="1", b="1"), config_map("shop", a="1", b="2")
PLAIN = reader(FROM_MAP, annotations=None)


def effect(before, after, settings=None):
    pods = compare(planned(*before, settings=settings), planned(*after, settings=settings)).pods
    return ["restart"] * len(pods.restarted) + [
        "annotate" if "annotate" in key[2] else "by hand" for key in pods.outdated
    ]


def with_init(**more):
    return reader({}, VOLUME, None, initContainers=[{"name": "init", "image": "init", **mount(), **more}])


@pytest.mark.parametrize(
    ("workload", "expected"),
    [
        (PLAIN, ["annotate"]),
        (reader(mount(subPath="b"), VOLUME, None), ["annotate"]),
        (with_init(), ["annotate"]),
        (with_init(restartPolicy="Always"), []),
        (reader(mount(), VOLUME, None), []),
        (reader(ONE_KEY, annotations=None), []),
        (reader(FROM_MAP, annotations=None, replicas=0), []),
        (reader(FROM_MAP, annotations=None, namespace="other"), []),
        (put(job("shop"), (*POD, "containers", 0, "envFrom"), FROM_MAP["envFrom"]), []),
        (reader(FROM_MAP), ["restart"]),
        (put(reader(FROM_MAP, kind="StatefulSet"), ("spec", "updateStrategy", "type"), "OnDelete"), ["by hand"]),
    ],
)
def test_what_a_changed_config_map_does_to_pods(workload, expected):
    assert effect((workload, OLD), (workload, NEW)) == expected


@pytest.mark.parametrize(
    ("path", "value", "expected"),
    [
        ((*POD, "containers", 0, "image"), "nginx:new", ["restart"]),
        (("spec", "template", "metadata", "labels", "tier"), "a", ["restart"]),
        (("metadata", "annotations"), RESTART, ["restart"]),
        (("spec", "template", "metadata", "annotations"), {}, []),
        ((*POD, "priorityClassName"), "ignored", []),
        (("metadata", "labels"), {"tier": "a"}, []),
        (("spec", "replicas"), 5, []),
    ],
)
def test_what_a_changed_workload_does_to_its_pods(path, value, expected):
    before = put(PLAIN, (*POD, "priorityClassName"), "low")
    settings = {"ignore": [{"kind": "Deployment", "paths": ["spec.template.spec.priorityClassName"]}]}
    assert effect((before, OLD), (put(before, path, value), OLD), settings) == expected


def test_text_json_and_the_comment_name_the_pods_and_the_annotation(repo):
    workloads = [PLAIN, reader(FROM_MAP, name="api")]
    repo.commit(edge=everything(1, 2), web=workloads, settings=OLD).write(settings=NEW)
    comment = diff_markdown(compare(planned(*workloads, OLD), planned(*workloads, NEW)))
    for shown in (repo.run("diff", "--from", "HEAD").out, comment):
        restarting, outdated = shown.split("Pods that will restart")[1].split("Pods that will go on with an old value")
        assert "! Deployment shop/api on wlc-1, wlc-2" in restarting
        assert "! Deployment shop/web on wlc-1, wlc-2: ConfigMap shop/settings" in outdated
        assert 'actuator.dev/restart-on-change: "true"' in outdated
    found = repo.run("diff", "--from", "HEAD", "-o", "json").json
    assert [(item["object"]["name"], item["clusters"]) for item in found["restarts"]] == [("api", ["wlc-1", "wlc-2"])]
    assert [(item["object"]["name"], item["reads"][0]["name"]) for item in found["outdated"]] == [("web", "settings")]

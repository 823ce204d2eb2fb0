"""Odd and oversized input gives a result or a clear refusal, and never a crash."""

import json
import subprocess

import pytest

from actuator.model.demand import pod_sets
from actuator.model.errors import Failure, InvalidRepo, InvalidValue, Position
from actuator.model.objects import Manifest, ObjectId, api_group_of, put
from actuator.model.workloads import is_stateful, is_workload
from actuator.plan.paths import BadPath, set_path
from actuator.snapshot import Snapshots
from actuator.source.checkout import open_checkout
from actuator.source.yaml.envsubst import Substitution
from tests.plan.diagnostics import errors, warnings
from tests.support.files import EDGE, config_map, deployment, edge, fleet, job, obj, policy, template
from tests.support.repos import as_yaml

EXPAND = {"edge.kubestellar.io/expand-parameters": "true"}


def customized(path, value='"x"'):
    customizer = obj(EDGE, "Customizer", "c", "a", replacements=[{"path": path, "value": value}])
    return [customizer, config_map("a", annotations={"edge.kubestellar.io/customizer": "c"}), edge("a", 1)]


def nested(levels):
    return {"a": nested(levels - 1)} if levels else "leaf"


def invalid_commits(repo):
    return repo.run("history").out.count("invalid, so")


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("$" + ".a" * 1200, '"x"'),
        ("$.a[" + "9" * 5000 + "]", '"x"'),
        ("$.a", "[" * 900 + "]" * 900),
        ("$.a", "1e999"),
        ("$.a", '"\\ud800"'),
    ],
    ids=["long path", "long index", "deep value", "infinity", "surrogate"],
)
def test_an_impossible_replacement_makes_its_commit_invalid(repo, path, value):
    repo.commit().commit(app=customized(path, value))
    assert [file for file, _, _ in errors(repo)] == ["app.yaml"]
    assert invalid_commits(repo.commit(app=None)) == 1


@pytest.mark.parametrize(("surprise", "outcome"), [(KeyError("hunter2"), InvalidRepo), (MemoryError(), Failure)])
def test_a_surprise_in_the_planner_is_contained(repo, monkeypatch, surprise, outcome):
    def make_plan(*_):
        raise surprise

    monkeypatch.setattr("actuator.snapshot.make_plan", make_plan)
    with pytest.raises(outcome) as raised:
        Snapshots(open_checkout(str(repo.commit().folder))).head()
    assert raised.value.__cause__ is surprise
    assert "hunter2" not in str(raised.value)


def plumb(repo, *args, stdin):
    done = subprocess.run(["git", *args], cwd=repo.folder, input=stdin, capture_output=True, check=True)
    return done.stdout.strip()


@pytest.mark.parametrize(
    ("path", "date", "message"),
    [
        (b"d/" * 600 + b"a.yaml", b"1", b"Deep"),
        (b"\xff.yaml", b"1", b"\xff"),
        (b"a\nb.yaml", b"1", b""),
        (b"a.yaml", b"99999999999999", b"Late"),
        (b"a.yaml", b"1", b"Squash (#" + b"9" * 5000 + b")"),
    ],
    ids=["deep folders", "not UTF-8", "line break", "far future", "long number"],
)
def test_history_and_the_report_outlive_an_odd_commit(repo, tmp_path, path, date, message):
    content = as_yaml([config_map("a")]).encode()
    stream = b"commit refs/heads/main\ncommitter t <t@localhost> %s +0000\ndata %d\n%s\n" % (
        date,
        len(message),
        message,
    )
    stream += b"from %s\n" % repo.commit(edge=edge("a", 1)).head.encode()
    stream += b'M 100644 inline "%s"\ndata %d\n%s\n' % (path.replace(b"\n", b"\\n"), len(content), content)
    plumb(repo, "fast-import", "--quiet", stdin=stream)
    repo.commit()  # the working tree never had the file, so this reverts it
    assert repo.run("history").out.encode()
    repo.run("report", "--out", tmp_path / "report.html")


def test_variables_and_parameters_may_add_only_so_much(repo):
    repo.write(actuator={"vars": {"A": "x" * 100_000}}, app=config_map("a", key="${A}" * 100_000), edge=edge("a", 1))
    assert list(errors(repo)) == [("app.yaml", 2, "")]
    clusters = fleet()
    clusters[1]["metadata"]["annotations"] = {"a": "x" * 100_000}
    repo.write(fleet=clusters, app=config_map("a", annotations=EXPAND, key="%(a)" * 100_000))
    assert list(errors(repo)) == [("app.yaml", 2, "data.key")]


@pytest.mark.parametrize("text", ["${A}" * 100_000, "${A//x/${A}}"], ids=["repeated", "replaced"])
def test_fluxs_variables_may_add_only_so_much(text):
    with pytest.raises(InvalidValue):
        Substitution({"A": "x" * 100_000}).fill(text)


def test_unclosed_parameters_stay_as_they_are(repo):
    repo.write(app=config_map("a", annotations=EXPAND, key="%(aisle)" + "%(" * 300_000), edge=edge("a", 1))
    assert repo.rendered("wlc-1")["ConfigMap/settings"]["data"]["key"] == "1" + "%(" * 300_000


def test_many_descents_give_a_result():
    assert set_path(nested(40), "$" + "..a" * 13, 0) != nested(40)


@pytest.mark.parametrize(("items", "value"), [(10_001, 0), (100, "x" * 100_000)], ids=["matches", "characters"])
def test_a_path_may_set_only_so_much(items, value):
    with pytest.raises(BadPath):
        set_path({"a": [0] * items}, "$.a[*]", value)


def test_more_pods_than_a_cluster_can_have_stay_pending(repo):
    clusters = fleet(2, {n: {"allocatable": {"cpu": "8"}} for n in (1, 2)})
    apps = [deployment("a", "huge", 2**31 - 1), deployment("a", "small")]
    said = repo.commit(fleet=clusters, app=apps, policy=policy("a")).run(
        "decide", "--offline", "-o", "json", status=None
    )
    assert [move["group"].rpartition("/")[2] for move in said.json["changes"]] == ["small"]


@pytest.mark.parametrize("size", [200, 201])
@pytest.mark.parametrize("start", [b"\0p", b"a\0", b"\0\0", b"a\0\0\0", b"\xff\xfe", b"\0" * 200], ids=repr)
def test_a_file_with_a_damaged_start_is_an_error(repo, start, size):
    content = b"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: m\n".ljust(size)
    assert [file for file, _, _ in errors(repo.write(app=start + content[len(start) :]))] == ["app.yaml"]


@pytest.mark.parametrize("text", ["plain", "設定"])
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"])
@pytest.mark.parametrize("write", [as_yaml, lambda objects: json.dumps(objects[0])], ids=["YAML", "JSON"])
def test_another_encoding_is_refused_with_the_cause(repo, write, encoding, text):
    repo.write(app=write([config_map("a", key=text)]).encode(encoding), edge=edge("a", 1))
    [error] = repo.run("validate", "-o", "json", status=2).json["errors"]
    assert error["file"] == "app.yaml"
    assert "encoding" in error["problem"]
    assert "as UTF-8" in error["remedy"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("skaffold.yaml", "apiVersion: skaffold/v4beta6\nkind: Config\nbuild: {}\n"),
        ("skaffold.yaml", "apiVersion: skaffold/v4beta6\nkind: Config\nmetadata: {name: shop}\n"),
        ("kind.yaml", "apiVersion: kind.x-k8s.io/v1alpha4\nkind: Cluster\n"),
        ("tsconfig.json", '{\n  // a comment\n  "compilerOptions": {"strict": true} /* another */\n}'),
        ("playbook.yml", "name: {{ name }}\n"),
    ],
)
def test_another_tools_file_can_be_left_out_of_sources(repo, name, content):
    [error] = repo.write({name: content}).run("validate", "-o", "json", status=2).json["errors"]
    assert "sources" in error["remedy"]
    assert not warnings(repo.write(actuator={"sources": ["fleet.yaml"]}))


def test_a_generated_name_points_to_hooks(repo):
    body = job("a") | {"metadata": {"generateName": "migrate-"}}
    [error] = repo.write(app=body).run("validate", "-o", "json", status=2).json["errors"]
    assert "hook" in error["remedy"]


def custom(api_version, kind, **spec):
    return obj(api_version, kind, "it", "a", spec=spec)


def container(**fields):
    body = deployment("a")
    body["spec"]["template"]["spec"]["containers"][0] |= fields
    return body


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (custom("networking.k8s.io/v1", "Ingress", rules=[{"host": "a.${CLUSTER_DOMAIN}"}]), "spec.rules[0].host"),
        (custom("example.test/v1", "Route", hostnames=["${domain}", "${domain}"]), "spec.hostnames[0]"),
        (custom("example.test/v1", "Queue", size="${SIZE:=1Gi}"), "spec.size"),
        (container(image="web:${TAG}"), "spec.template.spec.containers[0].image"),
        (container(command=["${SHELL}"], args=["${HOME}"], env=[{"name": "A", "value": "echo ${B}"}]), None),
        (config_map("a", key="${HOME}"), None),
        (obj("v1", "Secret", "s", "a", stringData={"password": "a${B}c"}), None),
        (custom("example.test/v1", "Route", host="$${DOMAIN}", to="${1}", script="${A}", token="ENC[data:x]"), None),
        (custom("example.test/v1", "App", dashboards={"a": {"uid": "${UID}"}}, source="${DS_PROMETHEUS}"), None),
        (custom("grafana.integreatly.org/v1beta1", "GrafanaDashboard", json='{"a":"${A}"}'), None),
    ],
)
def test_a_variable_with_no_value_is_refused_outside_code(repo, body, field):
    if field:
        assert [found for _, _, found in errors(repo.write(app=body, edge=edge("a", 1)))] == [field]
        body = put(body, ("metadata", "annotations"), {"kustomize.toolkit.fluxcd.io/substitute": "disabled"})
    assert not warnings(repo.write(app=body, edge=edge("a", 1)))


LIMITS = {"resources": {"limits": {"memory": "?*"}}}
KYVERNO = custom("kyverno.io/v1", "Policy", pattern={"replicas": 2, "containers": [{"name": "app", **LIMITS}]})


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (KYVERNO, False),
        (custom("kyverno.io/v1", "ClusterPolicy", pattern={"storageClassName": "?*"}), False),
        (custom("mutations.gatekeeper.sh/v1", "Assign", value=template("sidecar", "1")), False),
        (custom("constraints.gatekeeper.sh/v1beta1", "K8sStorageClass", allowedStorageClasses=["a"]), False),
        (custom("velero.io/v1", "Schedule", storageLocation="default"), False),
        (custom("example.test/v1", "Rule", containers=[{"name": "*", **LIMITS}]), False),
        (custom("example.test/v1", "Rule", containers=[LIMITS]), False),
        (custom("example.test/v1", "Ray", template=template("head", "1")), True),
        (custom("notkyverno.io/v1", "Ray", template=template("head", "1")), True),
    ],
)
def test_what_only_mentions_pods_is_no_workload(body, expected):
    manifest = Manifest(ObjectId(api_group_of(body["apiVersion"]), body["kind"], "a", "it"), body, Position("f"))
    assert (is_workload(manifest), bool(pod_sets(manifest)), is_stateful(manifest)) == (expected, expected, False)


def test_a_kyverno_policy_stops_neither_decide_nor_the_report(repo, tmp_path):
    clusters = fleet(2, {n: {"allocatable": {"cpu": "8"}} for n in (1, 2)})
    repo.commit(fleet=clusters, app=[KYVERNO, deployment("a")], policy=policy("a"))
    assert len(repo.run("decide", "--offline", "-o", "json").json["changes"]) == 1
    repo.run("report", "--out", tmp_path / "report.html")


def test_an_unreadable_record_is_a_notice_until_it_is_removed(repo, tmp_path):
    record, page = "decisions/.records/place.json", tmp_path / "report.html"
    repo.commit({record: json.dumps({"version": 2})}).run("report", "--out", page)
    assert record in page.read_text()
    assert record in repo.run("diff", "--from", "main").text
    repo.commit({record: None}).run("report", "--out", page)
    assert record not in page.read_text()

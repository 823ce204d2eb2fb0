"""Faults in the YAML of a chart or its values: each error has the file, the line and the cause."""

import pytest

from actuator.model.helm import ChartRef
from actuator.source import limits
from tests.helm.charts import chart, packed, release, showing, source, start, vendored
from tests.helm.test_rendering import FROM_SERVER, URL
from tests.support.files import obj

TAB = "image:\n  tag: one\nresources:\n\tcpu: 1\n"
WITH_PROD = release(chart_spec={"valuesFiles": ["charts/shop/values.yaml", "charts/shop/prod.yaml"]})


def aliased(key, millions):
    """Values of a few lines, whose aliases expand to about so many million characters."""
    return f"{key}:\n  text: &text {'x' * 100_000}\n  copies: [{', '.join(['*text'] * 10 * millions)}]\n"


def error_of(repo):
    (error,) = repo.run("validate", "-o", "json", status=2).json["errors"]
    return f"{error['problem']}; {error['remedy']}"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (TAB, "4: this is not YAML: a tab stands"),
        ("image:\n  tag: one\n\tpull: Always\n", "3: this is not YAML: a tab stands"),
        ("a: b\nc: [${HOST}\n", "2: this is not YAML: did not find expected"),
        ("a: b\nc: é\n".encode("latin-1"), "2: this is not UTF-8"),
        ("a: b\n---\n- c\n", "3: it holds a list"),
        ("# prod\nreplicas=2\n", "2: it holds a single value"),
        ("a: *missing\n", "1: this alias has no anchor"),
    ],
)
def test_a_fault_in_a_values_file(repo, content, expected):
    error = error_of(start(repo, chart({"prod.yaml": content}), release=WITH_PROD))
    assert f"charts/shop/prod.yaml:{expected}" in error
    assert "HOST" not in error  # no variable is filled in here, so advice to set one would mislead


def test_a_fault_in_a_values_file_of_an_archive(repo):
    archive = packed(chart({"prod.yaml": TAB}, folder="shop"))
    files = vendored({ChartRef("http", URL, "shop", "1.x"): archive})
    from_server = release(chart_spec=FROM_SERVER | {"valuesFiles": ["prod.yaml"]})
    assert "prod.yaml:4: " in error_of(start(repo, files, release=from_server, url=source("HelmRepository", url=URL)))


def test_ciphertext_in_a_values_file_is_not_taken_for_a_value(repo):
    files = chart({"prod.yaml": "tag: ENC[AES256_GCM,data:eA==,iv:eA==,tag:eA==,type:str]\n"})
    assert "charts/shop/prod.yaml is encrypted with SOPS" in error_of(start(repo, files, release=WITH_PROD))


def _from(kind, *texts):
    """A ConfigMap or Secret with a key for each text, and a release that takes values from all of them."""
    data = {f"{number}.yaml": text for number, text in enumerate(texts)}
    holder = obj("v1", kind, "values", "shop", **{"stringData" if kind == "Secret" else "data": data})
    references = [{"kind": kind, "name": "values", "valuesKey": key} for key in data]
    return {"holder": holder, "release": release(valuesFrom=references)}


@pytest.mark.parametrize("kind", ["ConfigMap", "Secret"])
def test_a_fault_in_values_from_an_object(repo, kind):
    error = error_of(start(repo, **_from(kind, "a: b\n\tpassword: hunter2\n")))
    assert f"{kind} values: 0.yaml:2: this is not YAML: a tab stands" in error
    assert "hunter2" not in error


def test_a_fault_in_a_charts_own_values(repo):
    error = error_of(start(repo, chart({"values.yaml": TAB})))
    assert ("values.yaml" in error, "line 4" in error) == (True, True)


def test_a_subchart_with_a_fault_is_not_called_missing(repo):
    files = chart({"charts/db/Chart.yaml": "name: db\n\tversion: 1.0.0\n"}, more="dependencies: [{name: db}]")
    assert "charts/db/Chart.yaml:2: this is not YAML" in error_of(start(repo, files))


@pytest.mark.parametrize(
    "files",
    [
        {"values.yaml": aliased("a", 9)},
        {"values.yaml": aliased("a", 5), "charts/db/values.yaml": aliased("a", 5)},
        {"Chart.lock": aliased("a", 9)},
    ],
)
def test_aliases_that_expand_too_far_never_reach_helm(repo, runs, files):
    assert "aliases expand past the limit" in error_of(start(repo, chart(files)))
    assert not runs


def test_values_files_share_one_limit_for_aliases(repo):
    files = chart({"values.yaml": aliased("a", 5), "prod.yaml": aliased("b", 5)})
    assert "prod.yaml:3: its aliases expand past the limit" in error_of(start(repo, files, release=WITH_PROD))


def test_values_from_objects_share_one_limit_for_aliases(repo):
    start(repo, **_from("ConfigMap", aliased("a", 5), aliased("b", 5)))
    assert "1.yaml:3: its aliases expand past the limit" in error_of(repo)


def test_the_documents_of_a_charts_output_share_one_limit_for_aliases(repo):
    template = """\
{{ range until 3 }}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: widget-{{ . }}}
spec: [&text {{ repeat 100000 "x" }}{{ repeat 30 ", *text" }}]
{{ end }}
"""
    assert "templates/many.yaml: its aliases expand past the limit" in error_of(start(repo, chart(many=template)))


def test_a_charts_output_is_no_larger_than_a_file_may_be(repo, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 2**20)
    start(repo, chart(shown=showing(text='repeat 2000000 "x"')))
    assert "its chart renders more than 1 MiB" in error_of(repo)


def test_modest_aliases_in_values_are_rendered(repo):
    start(repo, chart({"values.yaml": "count: &count 3\nreplicas: *count\ntag: one\ncpu: 1m\n"}))
    assert repo.rendered("wlc-1")["Deployment/shop"]["spec"]["replicas"] == 3

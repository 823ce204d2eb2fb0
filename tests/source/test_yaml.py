"""YAML means what it means to kubectl, read and written."""

import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actuator.source.yaml.dump import dump
from actuator.source.yaml.parse import parse
from tests.support.files import config_map, edge, everything

SCALARS = [
    *("on", "no", "y", "n", "Y", "yEs", "OFF", "True", "tRUE", "~", "null", "Null", "nULL", "=", "<<"),
    *("0644", "0o644", "0O7", "08", "09.5", "1e3", "1E3", "1e-2", "12e03", "1e999", "1_000", "_1", "1__", "1.10", "1."),
    *(".5", "._5", "-.5", "+1", "-0", "+", "0x1F", "0X_1f", "0xg", "0b11", "-0b11", "0b2", "1,000", ".", "1.2.3"),
    *("22:22", "1:2:3", "2024-01-01", "2024-01-01T10:00:00Z", "9223372036854775807", "0.1e+2", "inf", ".Nan", "1e"),
    *("!!str 1", '!!int "2"', "!!float 3", "!!binary aGk=", "!custom 4", "'on'", '"1e3"'),
]
HEAD = "apiVersion: example.test/v1\nkind: Thing\nmetadata: {name: thing, namespace: a}\n"


def read_by_kubectl(kubectl, text):
    command = [kubectl, "patch", "--local", "-f", "-", "--type=merge", "-p", "{}", "-o", "json"]
    done = subprocess.run(command, input=text.encode(), capture_output=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["spec"]


def exactly(value):
    """Python takes True for 1."""
    return json.dumps(value, sort_keys=True)


def test_scalars_keys_and_merges_are_read_as_kubectl_reads_them(repo, kubectl):
    text = HEAD + "spec:\n  values:\n" + "".join(f"  - {scalar}\n" for scalar in SCALARS)
    text += "  keys: {on: 1, 80: 2, 1.5: 3, 0x10: 4, n: 5}\n  a: &a {p: 1, q: 1}\n  b: &b {q: 2, r: 2}\n"
    text += "  merged: {<<: [*a, *b], r: 3}\n"
    ours = repo.write(thing=text, edge=edge("a", 1)).rendered("wlc-1")["Thing/thing"]["spec"]
    assert exactly(ours) == exactly(read_by_kubectl(kubectl, text))


def test_rendered_strings_reach_kubectl_unchanged(repo, kubectl):
    strings = [*SCALARS, "", " x ", "a\nb", " a\n\nb \n\n", "🛒 é", "a: b # c", "\t", "\x85\u2028\x7f\ufeff", "0x"]
    thing = {"apiVersion": "example.test/v1", "kind": "Thing", "metadata": {"name": "thing"}}
    spec = {"values": strings, "keys": dict.fromkeys(strings, 1)}
    repo.write({"thing.json": json.dumps({**thing, "spec": spec})}, edge=everything(1))
    assert read_by_kubectl(kubectl, repo.run("render", "--target", "wlc-1").out) == spec


_TEXT = st.text() | st.text("0123456789_.eEox+-:yn~", max_size=5)
_VALUES = st.recursive(
    _TEXT | st.booleans() | st.none() | st.integers(-(2**63), 2**63),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_TEXT, inner, max_size=3),
)


@given(_VALUES)
def test_what_is_written_is_read_back(value):
    assert exactly(parse(dump({"value": value}), "file")[0].value) == exactly({"value": value})


_CLEAN = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\n  namespace: a\ndata:\n  key: |\n    é\n    b\n"
_AS_OBJECT = config_map("a", key="é\nb\n")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.yaml", _CLEAN.encode("utf-8-sig")),
        ("a.yml", _CLEAN.replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.YAML", _CLEAN.replace("\n", "\r\n")),
        ("a.yaml", f"---\n# nothing\n---\n\ufeff{_CLEAN}---\n...\n"),
        ("a.json", json.dumps(_AS_OBJECT, indent="\t")),
        ("a.json", json.dumps({"apiVersion": "v1", "kind": "List", "items": [_AS_OBJECT]})),
        ("a.yaml", _CLEAN + "---\napiVersion: v1\nkind: ConfigMapList\nitems: null\n"),
    ],
)
def test_encodings_and_wrappings_change_nothing(repo, name, content):
    assert repo.write({name: content}, edge=edge("a", 1)).rendered("wlc-1")["ConfigMap/settings"] == _AS_OBJECT


def test_json_may_escape_emoji_as_surrogate_pairs(repo):
    repo.write({"a.json": json.dumps(config_map("a", key="🛒"))}, edge=edge("a", 1))
    assert repo.rendered("wlc-1")["ConfigMap/settings"]["data"] == {"key": "🛒"}

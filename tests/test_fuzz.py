"""Fuzzes our own parsers: each gives a right result or its own error, and raises nothing else.

The seeds are fixed. FUZZ_ROUNDS=200 runs 200 times as many cases.
"""

import copy
import json
import math
import os
import random
from contextlib import suppress
from decimal import Decimal

import pytest
import yaml

from actuator.model.demand import pod_sets
from actuator.model.errors import InvalidRepo, InvalidValue, Position
from actuator.model.hooks import ARGO_HOOK, HELM_HOOK, HELM_WEIGHT, KNOWN_EVENTS, SYNC_WAVE, hook_of, sync_wave
from actuator.model.ignore import parse_pattern, split_paths
from actuator.model.plan_diff import rendered
from actuator.model.quantity import parse_quantity
from actuator.plan import make_plan
from actuator.plan.paths import BadPath, set_path
from actuator.source.load import Loader
from actuator.source.tree import WorkingTree
from actuator.source.yaml.aliases import AliasBudget
from actuator.source.yaml.dump import dump
from actuator.source.yaml.envsubst import Substitution
from actuator.source.yaml.parse import decode, parse
from tests.support import files
from tests.support.repos import as_yaml

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "1"))
ODD = ["", " ", "\n", "\0", "\\", "é", "٣", "²", "9" * 30]


def texts(pieces, count, longest=8):
    rng = random.Random(0)
    for _ in range(count * ROUNDS):
        yield "".join(rng.choice(pieces if rng.random() < 0.95 else ODD) for _ in range(rng.randint(1, longest)))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # jsonpath-ng's, about operators that we refuse
def test_a_jsonpath_sets_a_value_in_a_copy():
    body = {"a": {"a": [1, {"b": None}], "b": "x"}, "b": [], "0": {"a": True}}
    original, results = copy.deepcopy(body), 0
    pieces = [
        *"$.[]*:,|&()'\"`-01ab",
        ".a",
        ".b",
        "..a",
        "[0]",
        "[-1]",
        "[*]",
        "[1:]",
        "[::-1]",
        ".0",
        "['a']",
        "`this`",
    ]
    for text in texts([*pieces, "`parent`", " where ", ".*"], 2000, 5):
        with suppress(BadPath):
            assert '"new"' in json.dumps(set_path(body, f"${text}", "new"), sort_keys=True), text
            results += 1
    assert body == original
    assert results > 20


def test_an_ignore_path_is_read_back():
    for text in texts([*".,[]*'\"$a0", ".spec", "[0]", "[*]", "['a.b,c']", ".*", "metadata"], 3000):
        for path in split_paths(text):
            with suppress(InvalidValue):
                pattern = parse_pattern(path)
                written = "".join("[*]" if part is ... else f"[{part!r}]" for part in pattern)
                assert "\\" in written or parse_pattern(written) == pattern, path


def test_a_quantity_agrees_with_decimal_arithmetic():
    scales = {"Ki": 1024, "Mi": 2**20, "m": Decimal("0.001"), "k": 1000, "E": 10**18}
    for text in texts([*"0159.+-eE/_", *scales], 3000, 5):
        with suppress(InvalidValue):
            amount = parse_quantity("memory", text)
            suffix = next((suffix for suffix in scales if text.endswith(suffix)), "")
            expected = Decimal(text.removesuffix(suffix)) * scales.get(suffix, 1)
            assert text.isascii()
            assert amount == math.ceil(expected) or math.isclose(amount, expected, rel_tol=1e-20), text


def test_variables_are_filled_in_once():
    for text in texts([*"${}AB", "${A}", "${B}", "${C}"], 2000):
        filled = decode(f"text: {text}".encode(), "file", {"A": "${B}", "B": "b"})
        assert filled == f"text: {text}".replace("${B}", "\1").replace("${A}", "${B}").replace("\1", "b")


def test_fluxs_variables_leave_no_expression_unless_it_is_escaped():
    for text in texts([*"${}A:/^,=-1", "${A", "${B", "}", ":=", "//"], 3000):
        with suppress(InvalidValue):
            filled = Substitution({"A": "a"}).fill(text)
            assert "$" in text.replace("${", "") or "$" not in filled, text
            assert Substitution({}).fill(text.replace("$", "$$")) == text


def scanned(text):
    """Returns the text with %(aisle) filled in, or None where it names another parameter."""
    done = ""
    while text:
        if text.startswith("%(aisle)"):
            done, text = done + "1", text.removeprefix("%(aisle)")
        elif text.startswith("%(") and ")" in text:
            return None
        else:
            step = 2 if text.startswith("%%") else 1
            done, text = done + text[:step], text[step:]
    return done


def planned(folder, objects, loader):
    (folder / "all.yaml").write_text(as_yaml(objects))
    return make_plan(loader.load(WorkingTree(folder, "")))


def test_parameters_agree_with_a_plain_scan(tmp_path):
    expand, loader = {"edge.kubestellar.io/expand-parameters": "true"}, Loader()
    for text in texts([*"%()a", "%%", "%(aisle)"], 200):
        objects = [*files.fleet(1), files.edge("a", 1), files.config_map("a", annotations=expand, key=text)]
        found = None
        with suppress(InvalidRepo):
            [group] = planned(tmp_path, objects, loader).groups
            found = group.render(group.members[0], "wlc-1")[0].manifest.body["data"]["key"]
        assert found == scanned(text), text


def test_hook_annotations_always_have_a_meaning():
    for text in texts([*KNOWN_EVENTS, *",-+_10", "hook-succeeded", "9" * 5000], 2000, 3):
        named = {word.strip() for word in text.split(",")}
        for key in (HELM_HOOK, ARGO_HOOK):
            hook = hook_of({key: text, f"{key}-delete-policy": text})
            assert not (hook and hook.ever_runs) or named & set(KNOWN_EVENTS), text
        for annotations in ({SYNC_WAVE: text}, {HELM_HOOK: "pre-install", HELM_WEIGHT: text}):
            assert isinstance(sync_wave(annotations), int)


_STRUCTURE = [
    *"[]{},",
    "a",
    "b",
    ": ",
    "- ",
    "\n",
    "\n  ",
    "? ",
    "&x ",
    "&y ",
    "*x ",
    "*y ",
    "<<: ",
    "---\n",
    "|\n ",
    " #",
]
_SEEDS = [
    "a: &x {a: b}\nb: {<<: *x , b: a}\n",
    "- &x [a, &y b]\n- *x \n- *y \n",
    "a: &x {a: a}\nb: &y {a: b, b: b}\nab:\n  <<: [*x , *y ]\n---\na: |\n b\n",
    '{"a": [{"b": "a"}], "b": {}}',
]


def mutated(pieces, count):
    rng = random.Random(0)
    for _ in range(count * ROUNDS):
        text = rng.choice(_SEEDS)
        for _ in range(rng.randint(1, 3)):
            at = rng.randint(0, len(text))
            text = text[:at] + rng.choice(["", *pieces]) + text[at + rng.choice([0, 0, 1, 3]) :]
        yield text


def test_what_the_yaml_builder_accepts_pyyaml_reads_alike():
    compared = 0
    for text in mutated(_STRUCTURE, 3000):
        with suppress(InvalidRepo, yaml.YAMLError):  # PyYAML refuses an anchor that is defined again
            ours = [value for value, _ in parse(text, "file")]
            if "true" not in json.dumps(ours):  # y is a boolean only to kubectl
                assert ours == [value for value in yaml.load_all(text, yaml.CSafeLoader) if value is not None], text
                compared += 1
    assert compared > 300


def test_any_yaml_is_json_or_an_error():
    scalars = [
        "!!int ",
        "!!binary ",
        "!!null ",
        "! ",
        "!!float ",
        "1e999",
        ".inf",
        "0x",
        "~",
        '"\\ud800"',
        "\ufeff",
        "\x85",
    ]
    for text in mutated([*_STRUCTURE, *scalars, *ODD, "%YAML 1.1\n", "!%ff ", "!%c0%80 ", "9" * 5000], 3000):
        with suppress(InvalidRepo):
            AliasBudget().spend(text, Position("file"))
        with suppress(InvalidRepo):
            for value, where in parse(decode(text.encode(), "file", {}), "file"):
                json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
                if "9" * 20 not in text:  # past 64 bits, kubectl rounds a number
                    assert parse(dump([value]), "file")[0].value == [value], text
                assert where.at("a", 0).line >= 1


def fields(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from fields(value[key])


@pytest.mark.parametrize(
    "placement", [files.policy("a"), files.divide("a", {"wlc-1": 30, "wlc-2": 70}), files.edge("a", 1)]
)
def test_a_repo_with_any_value_in_any_field_is_planned_or_invalid(tmp_path, placement):
    apps = [files.deployment("a", cpu="1"), files.autoscaler("a"), files.job("a"), files.config_map("a")]
    base = [*files.fleet(2), placement, files.pools("a"), files.crd("example.test"), *apps]
    values = [None, True, -1, 0, 2**63, 1.5, "", "x", "9" * 5000, "1%", [], [None], [[]], ["x"], [{}], {}, {"a": {}}]
    rng, loader, valid = random.Random(0), Loader(), 0
    for _ in range(100 * ROUNDS):
        objects = copy.deepcopy(base)
        holder, key = rng.choice(list(fields(objects)))
        holder[key] = rng.choice(values)
        with suppress(InvalidRepo):
            plan = planned(tmp_path, objects, loader)
            for name in plan.clusters:
                rendered(plan, name)
            for manifest in plan.repo.manifests:
                pod_sets(manifest)
            valid += 1
    assert valid > 10

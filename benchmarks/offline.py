"""plan, render and history."""

import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import yaml

from actuator.sandbox.programs import find_programs
from benchmarks.measure import beside_release, side_by_side, versions
from benchmarks.repos import application, long_history, wide_fleet, write
from tests.support import files

_ONLY_PARSE = """
import pathlib, sys, yaml
for file in pathlib.Path(sys.argv[1]).rglob("*.yaml"):
    list(yaml.load_all(file.read_bytes(), yaml.CSafeLoader))
"""


def plan(scratch: Path) -> Iterator[str]:
    wide_fleet(scratch / "small", 1000)
    wide_fleet(scratch / "large", 10_000)
    small, large = (
        [version.command("plan", "--repo", scratch / name) for version in versions(scratch)]
        for name in ("small", "large")
    )
    peer, few, few_before, many, many_before = side_by_side(
        [sys.executable, "-c", _ONLY_PARSE, scratch / "small"], *small, *large
    )
    yield f"1,000 namespaces: {beside_release(few, few_before)}"
    yield f"1,000 namespaces: parsing alone: {peer}; {few.seconds / peer.seconds:.1f} times its time"
    yield f"10,000 namespaces: {beside_release(many, many_before)}"
    yield f"10,000 namespaces: {many.seconds / few.seconds:.1f} times the time of 1,000"


def render(scratch: Path) -> Iterator[str]:
    objects = [item for n in range(100) for item in application("shop", f"app-{n}")]
    names = [f"c{n}" for n in range(100)]
    overrides = [files.override(name, "ConfigMap", "app-0", "data.level", name) for name in names]
    policy = files.policy("shop", spreadConstraints={"spreadMode": "Duplicate", "overrides": overrides})
    write(scratch / "repo/all.yaml", [*objects, policy, *map(files.target, names)])
    write(scratch / "base/all.yaml", objects)
    write(scratch / "base/kustomization.yaml", [{"resources": ["all.yaml"]}])
    for name in names:
        patch = yaml.dump(files.config_map("shop", "app-0", level=name))
        write(scratch / name / "kustomization.yaml", [{"resources": ["../base"], "patches": [{"patch": patch}]}])
    kustomize = shlex.quote(find_programs(["kustomize"], ["kustomize 5.8.*"])["kustomize"])
    loop = f'set -e; for d in {shlex.quote(str(scratch))}/c*; do {kustomize} build "$d" -o "$d/out"; done'
    commands = [
        version.command("render", "--repo", scratch / "repo", "--out", scratch / "out" / version.name)
        for version in versions(scratch)
    ]
    peer, ours, release = side_by_side(["sh", "-c", loop], *commands)
    theirs, mine = (
        list(yaml.load_all((scratch / file).read_text(), yaml.CSafeLoader))
        for file in ("c7/out", "out/today/c7/manifests.yaml")
    )
    assert len(theirs) == 300
    assert all(item in mine for item in theirs)
    yield beside_release(ours, release)
    yield f"100 kustomize builds: {peer}; {peer.seconds / ours.seconds:.0f} times faster"


def history(scratch: Path) -> Iterator[str]:
    long_history(scratch / "repo", 10_000)
    commands = [version.command("history", "--repo", scratch / "repo") for version in versions(scratch)]
    ours, release = side_by_side(*commands)
    mine, theirs = (subprocess.check_output(list(map(str, command))) for command in commands)
    assert mine == theirs
    assert mine.count(b"was edited") == 100
    yield f"10,000 commits: {beside_release(ours, release)}"

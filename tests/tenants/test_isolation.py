"""Whatever a tenant's build does, only that tenant is frozen, and at little cost to the others."""

import os
import shutil

import pytest

from actuator.model.errors import Failure
from actuator.snapshot import Snapshots
from actuator.source import limits
from actuator.source.builders import program
from actuator.source.checkout import open_checkout
from tests.helm.charts import chart, release, start
from tests.steps.world import World
from tests.support.files import config_map, edge, obj
from tests.tenants.teams import files, write
from tests.tenants.test_frozen import BREACH, WEB, state


def frozen(repo):
    plan = Snapshots(open_checkout(str(repo.folder))).plan(None)
    return {name: str(tenant.errors[0]) for name, tenant in plan.frozen_tenants.items()}


def with_chart(repo, template):
    own = chart(folder="shop/chart", main=template)
    return write(repo, {**files(), **own, "shop/release.yaml": release(chart_spec={"chart": "./shop/chart"})})


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a program on PATH that prints its help, and otherwise runs a script. Returns a count of those runs."""
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(program, "_overruns", {})

    def install_program(name, script):
        (tmp_path / name).write_text(f'#!/bin/sh\n[ "$1" = --help ] && exit\necho >> {tmp_path}/runs\n{script}\n')
        (tmp_path / name).chmod(0o755)
        return lambda: (tmp_path / "runs").read_text().count("\n")

    return install_program


@pytest.mark.parametrize("words", ["out of memory", "fatal error: no space left on device"])
def test_a_chart_that_fails_in_the_words_of_the_machine_freezes_only_its_tenant(repo, helm, words):
    found = frozen(with_chart(repo, f'{{{{ fail "{words}" }}}}'))
    assert (list(found), words in found["shop"]) == (["shop"], True)


@pytest.mark.slow
def test_a_chart_that_never_ends_freezes_only_its_tenant_and_is_not_run_for_each_commit(repo, helm, monkeypatch):
    runs, run_program = [], program.run_program
    monkeypatch.setattr("actuator.source.builders.helm.run_program", lambda *args: runs.append(1) or run_program(*args))
    monkeypatch.setattr(limits, "BUILD_SECONDS", 2)
    with_chart(repo, "{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}")
    for _ in range(2):
        assert "ran for more than" in frozen(repo)["shop"]
    assert len(runs) == 1


@pytest.mark.parametrize("script", ["kill -9 $$", "echo 'fatal error: stack overflow' >&2; exit 2"])
def test_a_chart_that_brings_helm_down_freezes_its_tenant_and_is_tried_again(repo, install, script):
    runs = install("helm", script)
    with_chart(repo, "")
    assert (list(frozen(repo)), list(frozen(repo)), runs()) == (["shop"], ["shop"], 2)


def test_the_platforms_chart_that_brings_helm_down_makes_no_commit_invalid(repo, install):
    install("helm", "kill -9 $$")
    with pytest.raises(Failure, match="signal 9"):
        frozen(start(repo))


def test_a_helm_that_does_not_run_at_all_freezes_nobody(repo, install, tmp_path):
    install("helm", "")
    shutil.copy(shutil.which("false"), tmp_path / "helm")
    with pytest.raises(Failure, match="without any input too"):
        frozen(with_chart(repo, ""))


def test_a_frozen_tenant_has_no_commit_planned_for_the_namespaces_that_are_kept():
    def with_namespaces(count, shop=(WEB,)):
        names = [f"old-{number}" for number in range(count)]
        platform = [
            item
            for name in names
            for item in (edge(name, 1, name=name), obj("v1", "Namespace", name), config_map(name))
        ]
        return state(shop, platform=platform)

    world = World(*with_namespaces(6))
    for count in reversed(range(6)):
        world.commit(*with_namespaces(count)).advance()
    last_valid, asked, plan_at = world.head, set(), world.plan_at
    world.commit(*with_namespaces(0, [WEB, BREACH]))
    world.plan_at = lambda commit: asked.add(commit) or plan_at(commit)
    assert world.advance() == []
    assert asked <= {last_valid, world.head}
    assert world.verdicts(1)["Namespace/old-0"] == "keep protected"

"""What the simulation rests on: that a seed fixes its run, and that its chart needs no helm."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from actuator.snapshot import Snapshots
from tests.simulation.desired import HOOKS, App, Desired
from tests.simulation.helm import RendererWithoutHelm
from tests.simulation.repo import MemoryCheckout, commit_id


@pytest.mark.slow
def test_a_seed_plays_the_same_run_however_python_orders_its_sets():
    code = "from tests.simulation.run import play; print(play(6, ['run']).trace())"

    def trace(hash_seed):
        environment, root = os.environ | {"PYTHONHASHSEED": hash_seed}, Path(__file__).parents[2]
        return subprocess.check_output([sys.executable, "-c", code], cwd=root, env=environment, text=True)

    first = trace("1")
    assert " apply " in first
    assert first == trace("2")


@pytest.mark.parametrize("has_password", [False, True])
def test_real_helm_renders_the_same_objects(helm, monkeypatch, has_password):
    app = App("operator", "queues", "shop", 2, "Duplicate", ("east",), is_release=True, hooks=tuple(HOOKS))
    app = replace(app, has_password=has_password)

    def rendered():
        plan = Snapshots(MemoryCheckout([Desired({app.identity: app})])).plan(commit_id(0))
        return {copy.id: copy.manifest.body for copy in plan.render("east")}

    by_helm = rendered()
    monkeypatch.setattr("actuator.snapshot.TreeRenderer", RendererWithoutHelm)

    assert app.key in by_helm
    assert rendered() == by_helm

"""Faults that the product still has, each as its shortest story. Random runs excuse just these.

Whoever mends one moves its story to `test_scripted.py`, and removes its excuse: search for `allows_known_limits`.
"""

from contextlib import contextmanager
from dataclasses import replace

import pytest

from tests.simulation.desired import App
from tests.simulation.oracle import Violation
from tests.simulation.world import World

pytestmark = pytest.mark.xfail(strict=True, raises=Violation, reason="a known limit; see docs/testing.md")

WEB = App("stateless", "web", "shop", 2, "Duplicate", ("east",))


@contextmanager
def breaking(promise):
    """Give a world without excuses, in which the violation of any other promise fails the test."""
    try:
        with World() as world:
            world.oracle.allows_known_limits = False
            yield world
    except Violation as violation:
        if violation.promise != promise:
            raise AssertionError("another promise broke") from violation
        raise


def test_a_new_version_runs_its_pre_hook_after_a_lost_inventory():
    app = replace(WEB, hooks=("pre",), tidies_hooks=True)
    with breaking("starts after its pre hook") as world:
        world.play(app)
        world.lose_inventory(world.clusters["east"])
        world.play(replace(app, tag="v1"))


def test_an_app_runs_its_pre_delete_hook_after_a_lost_inventory():
    with breaking("leaves after its pre-delete hook") as world:
        world.play(replace(WEB, hooks=("pre-delete",)))
        world.lose_inventory(world.clusters["east"])
        world.play()


def test_no_hook_runs_again_when_a_copied_app_is_divided():
    app = replace(WEB, hooks=("pre",), clusters=("east", "west"))
    with breaking("runs a hook once for each change") as world:
        world.play(app)
        world.play(replace(app, mode="Divide", percentages=(50, 50)))


def test_a_failing_app_that_comes_back_does_not_pass_for_healthy():
    bad = replace(WEB, has_sync_waves=True, tag="v1-bad")
    with breaking("keeps the order of sync waves") as world:
        world.play(bad)
        world.play(replace(bad, clusters=("west",)))
        world.play(bad)


def test_a_dependency_leaves_last_even_if_both_apps_were_pending():
    dependency = App("custom", "base", "tools", 2, "Duplicate", ("east",))
    dependent = replace(WEB, depends_on="custom")
    with breaking("leaves after its dependents") as world:
        world.play(dependency, dependent)
        world.play(dependency, dependent, draining=frozenset(["east"]))
        world.play(replace(dependency, clusters=("west",)), replace(dependent, clusters=("west",), tag="v1-bad"))

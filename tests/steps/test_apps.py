"""Each app's life is recorded in the inventory."""

from dataclasses import replace

import pytest

from tests.steps.test_order import HERE, MIGRATE, WEB, farewell, helm, installed, migration, sources, web
from tests.steps.world import World
from tests.support.files import claim, config_map


def states(world):
    return {name.removeprefix("source "): state for name, state in world.clusters["wlc-1"][0].apps.items()}


def forget_the_records(world):
    """As in an inventory of actuator 0.2."""
    inventory, live = world.clusters["wlc-1"]
    world.clusters["wlc-1"] = replace(inventory, apps={}), live


def test_an_app_is_installing_then_installed_then_leaving_and_then_forgotten():
    world = World(HERE, *sources(shop=list(farewell(web(), migration())), plain=[config_map("a")]))
    assert states(world) == {"shop": "installing", "plain": "installed"}
    world.end("migrate").advance()
    assert states(world) == {"shop": "installed", "plain": "installed"}
    world.commit(HERE, *sources(plain=[config_map("a")])).advance()
    assert states(world)["shop"] == "leaving"
    world.end("drain").advance()
    assert states(world)["shop"] == "leaving"
    world.end("sweep").advance()
    assert states(world) == {"plain": "installed"}


def test_a_renamed_app_stays_installed():
    world = installed(HERE, *sources(old=[web()]))
    world.commit(HERE, *sources(new=[web()])).advance()
    assert states(world) == {"new": "installed"}


@pytest.mark.parametrize("kept", [claim("a"), config_map("a", annotations={"helm.sh/resource-policy": "keep"})])
def test_an_app_that_left_only_kept_objects_is_installed_afresh(kept):
    hooks = migration(helm("pre-install", "hook-succeeded")), migration(helm("pre-upgrade"), "backup")
    files = HERE, web(), kept, *hooks
    world = installed(*files)
    assert f"delete {WEB}" in world.commit().advance()
    assert states(world) == {}
    assert world.commit(*files).advance() == [f"apply {MIGRATE}"]


def test_an_app_whose_every_object_is_replaced_is_upgraded():
    world = installed(HERE, web())
    assert world.commit(HERE, web(name="site"), migration(helm("pre-upgrade"))).advance() == [f"apply {MIGRATE}"]


@pytest.mark.parametrize(
    ("after", "writes"),
    [([HERE, web("shop:2"), migration(helm("pre-upgrade"))], [f"apply {MIGRATE}"]), ([], ["apply Job/drain"])],
)
def test_an_app_without_a_record_is_known_by_its_members(after, writes):
    world = installed(HERE, web(), migration(helm("pre-upgrade")), migration(helm("pre-delete"), "drain"))
    forget_the_records(world)
    assert world.commit(*after).advance() == writes

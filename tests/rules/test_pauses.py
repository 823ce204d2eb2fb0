"""A pause stops every write that it covers, wherever it is set."""

import pytest

from tests.steps.world import World
from tests.support.files import config_map, everything, fleet, obj

MAP = "ConfigMap/settings"
PAUSED = {"actuator.dev/paused": "true"}
NAMESPACE = obj("v1", "Namespace", "a")


@pytest.mark.parametrize("holder", [MAP, "Namespace/a", "SyncTarget"])
@pytest.mark.parametrize(
    ("after", "write"), [([config_map("a", key="new")], f"apply {MAP}"), ([], f"delete {MAP}")], ids=["edit", "removal"]
)
def test_a_write_is_held_until_the_pause_ends(holder, after, write):
    def pause(annotations):
        if holder == "SyncTarget":
            return world.commit(NAMESPACE, *after, everything(1), *fleet(3, {1: {"annotations": annotations}}))
        return world.edit(1, holder, ("metadata", "annotations"), annotations)

    world = World(NAMESPACE, config_map("a"), everything(1)).commit(NAMESPACE, *after, everything(1))
    assert pause(PAUSED).advance() == []
    assert world.verdicts(1, all_deletions=True)[MAP] == "hold paused"
    assert pause({"actuator.dev/paused": "False"}).advance() == [write]


@pytest.mark.parametrize("holder", ["Namespace/a", "SyncTarget"])
def test_what_was_deleted_by_hand_stays_away_during_a_pause(holder):
    files = NAMESPACE, config_map("a"), everything(1)
    world = World(*files)
    assert world.remove(1, MAP).advance() == [f"apply {MAP}"]
    if holder == "SyncTarget":
        world.commit(*files, *fleet(3, {1: {"annotations": PAUSED}}))
    else:
        world.edit(1, holder, ("metadata", "annotations"), PAUSED)
    assert world.remove(1, MAP).advance() == []
    assert world.verdicts(1)[MAP] == "keep paused"

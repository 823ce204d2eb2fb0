"""An inventory with dependencies, sync waves and hooks opens whole. A lost field could run a hook twice, or never."""

from dataclasses import replace
from pathlib import Path

import pytest

from actuator.cluster.inventory.encoding import decode
from actuator.model.hooks import Phase
from tests.steps.world import World
from tests.support.files import deployment, everything, job

STORED = (Path(__file__).parent / "order-v1" / "inventory.json").read_bytes()


def test_its_fields_keep_their_meaning():
    entries = {key.name: entry for key, entry in decode(STORED).entries.items()}
    web, migrate, drain, backup = (entries[name] for name in ("web", "migrate", "drain", "backup"))
    assert web.membership == ("source shop", ("source infra",), 2)
    assert (migrate.hook.phases, migrate.membership.sync_wave) == ((Phase.PRE, Phase.POST), -5)
    assert migrate.hook.failure
    assert migrate.hook.revision == drain.hook.revision != backup.hook.revision
    assert (drain.hook.phases, drain.hook.delete_phases) == ((), (Phase.PRE_DELETE, Phase.POST_DELETE))
    assert (backup.obsolete, backup.removal.desired_at_commit, backup.hook.phases) == (True, "1", (Phase.PRE_DELETE,))


@pytest.mark.parametrize("stored", ["8c3a07b3301e4784", "gde841cb44f369d06"], ids=["by 0.2", "now"])
def test_an_unchanged_app_runs_no_hook_whichever_version_stored_its_revision(stored):
    files = everything(1), deployment("a"), job("a", "migrate", {"helm.sh/hook": "pre-upgrade"})
    world = World(*files)
    inventory, live = world.clusters["wlc-1"]
    entries = {key: e.with_hook(revision=stored) if e.hook else e for key, e in inventory.entries.items()}
    world.clusters["wlc-1"] = replace(inventory, entries=entries), live
    assert world.commit(*files).advance() == []

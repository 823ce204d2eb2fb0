"""An inventory with dependencies, sync waves and hooks opens whole. A lost field could run a hook twice, or never."""

from pathlib import Path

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


def test_an_unchanged_app_keeps_its_revision():
    """Another hash would run every upgrade hook again after an upgrade of actuator."""
    world = World(everything(1), deployment("a"), job("a", "migrate", {"helm.sh/hook": "pre-upgrade"}))
    inventory, _ = world.clusters["wlc-1"]
    assert [entry.hook.revision for entry in inventory.entries.values() if entry.hook] == ["8c3a07b3301e4784"]

"""A large inventory is stored as a base and the changes since, and opens whole."""

import base64
import gzip
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actuator.cluster.inventory.changes import SinceBase
from actuator.cluster.inventory.encoding import decode, decode_changes, encode
from actuator.model.entry import Applied, Entry
from actuator.model.inventory import Inventory
from actuator.model.objects import ObjectId
from tests.support.inventories import stored_inventory

FOLDER = Path(__file__).parent / "large-inventory-v2"
BASE, CHANGES = ((FOLDER / name).read_bytes() for name in ("base.json", "changes.json"))


def test_changes_open_with_their_base_and_can_be_stored_again():
    inventory, changes = decode_changes(decode(BASE), CHANGES)
    assert inventory.commit == "b" * 40
    assert {key.name: entry.rejection and entry.rejection.error for key, entry in inventory.entries.items()} == {
        "kept": None,
        "kept-too": None,
        "edited": "refused",
        "added": None,
    }
    assert {entry.groups for entry in inventory.entries.values()} == {("edge/shop#30a06a1e",)}
    assert decode_changes(decode(BASE), encode(inventory, changes)) == (inventory, changes)


def test_events_that_the_base_has_are_only_named():
    base, stored = (json.loads((FOLDER / f"{name}-with-journal.json").read_text()) for name in ("base", "changes"))
    inventory, changes = decode_changes(decode(json.dumps(base)), json.dumps(stored))
    assert [(event.number, event.type) for event in inventory.journal.events] == [(2, "applied"), (3, "healthy")]
    again = json.loads(encode(inventory, changes))
    assert (again["events_in_base"], again["journal"]) == (stored["events_in_base"], stored["journal"])


def test_changes_are_never_taken_for_the_whole():
    with pytest.raises(ValueError, match="base"):
        decode(CHANGES)


def test_a_head_names_the_config_maps_of_its_base(live_repo, clusters, ns):
    def config_map(name, content, **data):
        binary = {"inventory.json.gz": base64.b64encode(gzip.compress(content)).decode()}
        body = {"metadata": {"name": name}, "data": data, "binaryData": binary}
        clusters[1].request("POST", clusters[1].path("configmaps", "actuator-system"), json=body)

    live_repo.commit().sync("--target", "wlc-1")  # which creates the namespace
    config_map(f"inventory-{ns}.tag.0", BASE)
    config_map(f"inventory-{ns}", CHANGES, parts="", base=f"inventory-{ns}.tag.0")
    assert stored_inventory(clusters, ns).inventory == decode_changes(decode(BASE), CHANGES)[0]


def entry(name, groups, uid):
    key = ObjectId("", "ConfigMap", "shop", name)
    return Entry(key, "v1", key, tuple(groups), applied=Applied(uid))


ENTRIES = st.builds(
    entry, st.sampled_from("abcde"), st.lists(st.sampled_from("xyz"), max_size=2), st.sampled_from("12")
)
INVENTORIES = st.lists(ENTRIES).map(lambda found: Inventory("fleet", "wlc-1", "", {item.id: item for item in found}))


@given(INVENTORIES, st.lists(INVENTORIES, max_size=4))
def test_any_history_of_changes_leads_from_the_base_to_the_last_inventory(base, history):
    old, changes = base, SinceBase()
    for new in history:
        changes = changes.followed_by(old, new)
        old, read = decode_changes(base, encode(new, changes))
        assert (old, read) == (new, changes)

"""What is carried from one inventory or read to the next is what a look at every object would give."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from actuator.model.entry import Entry, Removal
from actuator.model.inventory import Inventory
from actuator.model.live import Live
from actuator.model.objects import AUTOSCALER, ObjectId
from tests.support.files import autoscaler

KEYS = [ObjectId("apps", "Deployment", "shop", name) for name in "abc"]
ENTRIES = st.builds(
    Entry,
    st.sampled_from(KEYS),
    st.just("apps/v1"),
    st.sampled_from(KEYS),
    groups=st.sampled_from([(), ("x",), ("x", "y")]),
    removal=st.builds(Removal, st.booleans()),
)


@given(st.lists(st.lists(st.tuples(ENTRIES, st.booleans()), max_size=3), max_size=5))
def test_an_inventory_that_is_updated_answers_as_a_new_one(rounds):
    inventory, expected = Inventory("fleet", "wlc-1"), {}
    for changes in rounds:
        by_id = {entry.id: entry if stays else None for entry, stays in changes}
        inventory = inventory.updated(by_id)
        expected = {key: entry for key, entry in (expected | by_id).items() if entry}
        assert inventory.entries == expected
        assert inventory.group_keys == {key for e in expected.values() if not e.obsolete for key in e.groups}
        assert set(inventory.obsolete_entries) == {entry for entry in expected.values() if entry.obsolete}
        assert sorted(inventory.entries_from({KEYS[0]})) == sorted(e for e in expected.values() if e.origin == KEYS[0])


def test_autoscalers_come_and_go_with_their_objects():
    key = ObjectId(*AUTOSCALER, "shop", "web")
    live = Live(autoscaler_ids=frozenset()).updated(Live({key: autoscaler("shop")}), [], ())
    assert live.autoscalers == replace(live, autoscaler_ids=None).autoscalers != {}
    assert live.with_objects({}, [key]).autoscalers == {}

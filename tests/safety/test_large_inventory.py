"""A large inventory costs what has changed, and is as safe as a small one."""

import uuid
from dataclasses import replace

import pytest

from actuator.model.entry import Applied, Entry
from actuator.model.errors import Failure
from actuator.model.inventory import Inventory
from actuator.model.objects import ObjectId, digest
from tests.support.inventories import store_inventory, stored_inventory
from tests.support.proxy import LOSE_ANSWER

SMALL_BYTES = 2000


def inventory(owner, count, commit="c", group="edge/all#1"):
    keys = [ObjectId("apps", "Deployment", f"team-{n // 50}", f"service-{digest(n)}") for n in range(count)]
    entries = {key: Entry(key, "apps/v1", key, (group,), applied=Applied(digest(key))) for key in keys}
    return Inventory(owner, "wlc-1", commit * 40, entries)


def edited(old, count):
    entries = {key: old.entries[key].with_applied(hash=uuid.uuid4().hex) for key in list(old.entries)[:count]}
    return replace(old, entries={**old.entries, **entries})


def parts(clusters, owner):
    return {name for name in clusters[1].names("configmaps", "actuator-system") if f"{owner}." in name}


@pytest.fixture
def first(live_repo, clusters, ns):
    """An inventory of 600 objects, as it is stored."""
    live_repo.commit(actuator={"name": ns}).sync("--target", "wlc-1")
    return store_inventory(clusters, stored_inventory(clusters, ns), inventory(ns, 600))


def test_a_change_among_30000_objects_is_one_small_write(first, proxy, clusters, ns):
    stored = store_inventory(clusters, first, inventory(ns, 30_000))
    changes = [
        lambda old: replace(old, commit="d" * 40),
        lambda old: edited(old, 1),
        lambda _: inventory(ns, 30_001, group="edge/all#2"),
        lambda _: inventory(ns, 29_999, group="edge/all#3"),
    ]
    for change in changes:
        proxy.requests.clear()
        stored = store_inventory(proxy, stored, change(stored.inventory))
        assert [(request.method, len(request.body) < SMALL_BYTES) for request in proxy.requests] == [("PUT", True)]
    assert stored_inventory(clusters, ns) == stored


def test_many_changes_make_a_new_base_and_the_old_one_goes(first, clusters, ns):
    second = store_inventory(clusters, first, edited(first.inventory, 500))
    assert second.base == first.base
    third = store_inventory(clusters, second, edited(second.inventory, 501))
    assert parts(clusters, ns) == set(third.base) != set(first.base)
    assert stored_inventory(clusters, ns) == third


@pytest.mark.parametrize("count", [1, 600])
def test_an_overtaken_writer_records_nothing(first, clusters, ns, count):
    second = store_inventory(clusters, first, edited(first.inventory, count))
    with pytest.raises(Failure, match="another writer"):
        store_inventory(clusters, first, edited(first.inventory, count))
    assert stored_inventory(clusters, ns) == second


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
def test_a_new_base_that_is_cut_short_leaves_a_whole_inventory(first, proxy, clusters, ns, method):
    new = edited(first.inventory, 600)
    proxy.spoil(403, method)
    if method == "DELETE":
        store_inventory(proxy, first, new)
    else:
        with pytest.raises(Failure):
            store_inventory(proxy, first, new)
    found = stored_inventory(clusters, ns)
    assert found.inventory == (new if method == "DELETE" else first.inventory)
    proxy.spoil(LOSE_ANSWER, method, times=1)
    last = store_inventory(proxy, found, edited(new, 600))
    assert (stored_inventory(clusters, ns), parts(clusters, ns)) == (last, set(last.base))


def test_tidying_up_spares_the_base_that_the_next_writer_is_about_to_use(first, proxy, clusters, ns):
    def next_writer_starts(request):
        if "labelSelector" in request.query:
            proxy.spoil(403, "PUT")
            with pytest.raises(Failure):
                store_inventory(proxy, stored_inventory(clusters, ns), edited(first.inventory, 600))

    proxy.rule = next_writer_starts
    second = store_inventory(proxy, first, edited(first.inventory, 600))
    assert len(parts(clusters, ns) - {*first.base, *second.base}) == 1


def test_a_missing_base_is_an_error_and_not_a_smaller_inventory(first, clusters, ns):
    clusters[1].delete("configmaps", "actuator-system", first.base[0])
    with pytest.raises(Failure, match="damaged"):
        stored_inventory(clusters, ns)

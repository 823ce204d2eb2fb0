"""The objective `pack`: empties one cluster after another, for the fewest or cheapest."""

from actuator.brains.layout import Item, Layout, Room
from actuator.brains.resource_fit.search import Search, restore
from actuator.model.quantity import add, at_least_zero

_SEARCH_STEPS = 12_000_000
_STEPS_FOR_EACH_GROUP = 200_000
_TRIES = 4  # clusters that share the steps that are left


def pack(layout: Layout) -> None:
    search = Search(layout, min(_SEARCH_STEPS, _STEPS_FOR_EACH_GROUP * len(layout.items)))
    failed: set[Room] = set()
    while search.steps > 0:
        used = {room: tenants for room in layout.rooms.values() if (tenants := _tenants(room))}
        closable = [room for room in used if room not in failed and all(map(_may_go, used[room]))]
        if not closable:
            return
        room = min(closable, key=lambda room: sum(item.size for item in used[room]) / (room.cluster.cost or 1e-9))
        others = [other for other in used if other is not room]
        spare = [
            other for other in layout.rooms.values() if other not in used and other.cluster.cost < room.cluster.cost
        ]
        options = [others, *([*others, other] for other in sorted(spare, key=lambda other: other.cluster.cost)[:8])]
        if not (room.cluster.cost and any(_empty(room, used[room], rooms, layout, search) for rooms in options)):
            failed.add(room)


def _tenants(room: Room) -> list[Item]:
    return [item for item in room.residents if not item.room] + room.arrivals


def _may_go(item: Item) -> bool:
    return bool(item.room) or (item.movable and not item.group.cooling)


def _empty(room: Room, tenants: list[Item], rooms: list[Room], layout: Layout, search: Search) -> bool:
    if sum(not item.room for item in tenants) > layout.moves_left or not _has_volume(tenants, rooms):
        return False
    before = {item: (item.room, item.seats) for item in layout.items if item.room or item in tenants}

    def rooms_for(item: Item) -> list[Room]:
        worst = item.tiers.get(before[item][0] or room, len(item.group.candidates))  # the order outranks packing
        return [other for other in rooms if item.tiers.get(other, worst + 1) <= worst and other is not item.home]

    if not all(map(rooms_for, tenants)):
        return False
    for item in list(room.arrivals):
        room.release(item)
    if not search.insert(tenants, rooms_for, search.steps // _TRIES + 10_000):
        restore(before)
        return False
    for item in tenants:
        if item.home is room:
            item.reason = f"it empties {room.name}"
    return True


def _has_volume(tenants: list[Item], rooms: list[Room]) -> bool:
    """Without this, no search can succeed."""
    needed = add(*(item.requests for item in (*tenants, *(item for room in rooms for item in room.arrivals))))
    free = add(*(at_least_zero(free) for room in rooms for free in room.ledger.free))
    return all(free.get(name, 0) >= amount for name, amount in needed.items())

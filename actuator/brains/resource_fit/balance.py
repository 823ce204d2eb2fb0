"""Moves that nothing forces: back to a preferred cluster, and from hot clusters to cool ones."""

from actuator.brains.layout import Item, Layout, Room
from actuator.brains.resource_fit.loads import Loads


def return_to_preferred(layout: Layout) -> None:
    loads, moves_left = Loads(layout), layout.moves_left
    for item in layout.items:
        source = item.room or item.home
        if source is None or not item.tiers.get(source) or not _may_move(item, moves_left):
            continue
        better = [room for room, tier in item.tiers.items() if tier < item.tiers[source] and room is not item.home]
        # A running group goes back only if that leaves headroom, or it would soon be pushed out again.
        roomy = [r for r in better if item.room or (loads.is_known(r) and loads.of(r, item) <= layout.problem.high)]
        settled = not item.room
        if (room := _move(item, roomy, loads)) and settled:
            item.reason = f"{room.name} comes before {source.name} in its policy's order, and has room again"
            moves_left -= 1


def balance(layout: Layout) -> None:
    problem, loads, moves_left = layout.problem, Loads(layout), layout.moves_left
    measure = "measured load" if problem.signal == "usage" else "requested load"
    known = [room for room in layout.rooms.values() if loads.is_known(room)]
    for source in sorted(known, key=lambda room: -loads.of(room)):
        tenants = [item for item in source.residents if not item.room] + source.arrivals
        for item in sorted(tenants, key=lambda item: loads.of(source, item, -1)):
            load = loads.of(source)
            if load <= problem.high:
                break
            if not item.group.pods or not _may_move(item, moves_left):
                continue
            ceiling, tier = (
                min(problem.high, load - problem.min_gain),
                item.tiers.get(source, len(item.group.candidates)),
            )
            cool = [
                r
                for r in known
                if item.tiers.get(r, tier + 1) <= tier and r is not item.home and loads.of(r) < problem.low
            ]
            fitting = sorted((r for r in cool if loads.of(r, item) <= ceiling), key=lambda r: loads.of(r, item))
            settled = not item.room
            if (room := _move(item, fitting, loads)) and settled:
                item.reason = (
                    f"the {measure} of {source.name} is {load:.0%}, and {room.name} will be at {loads.of(room):.0%}"
                )
                moves_left -= 1


def _may_move(item: Item, moves_left: int) -> bool:
    """What is only proposed so far can be proposed elsewhere for nothing."""
    return bool(item.room) or (item.movable and not item.group.cooling and moves_left > 0)


def _move(item: Item, rooms: list[Room], loads: Loads) -> Room | None:
    for room in rooms:
        if (seats := room.find_seats(item)) is not None:
            loads.shift(item, item.room or item.home, room)
            if item.room:
                item.room.release(item)
            room.take(item, seats)
            return room
    return None

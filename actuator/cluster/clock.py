"""The time, for all that reconciles clusters.

Durations are measured by the running event loop, so timers and measurements agree, also on a loop with virtual time.
Dates come from the wall clock, which `using` replaces.
"""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

WallClock = Callable[[], float]  # returns the seconds since 1970

_wall_clock: ContextVar[WallClock] = ContextVar("wall_clock", default=time.time)


def monotonic() -> float:
    """Return the running event loop's time, in seconds. A thread has no loop, so hand it the value."""
    return asyncio.get_running_loop().time()


def timestamp() -> float:
    """Return the wall clock's time, in seconds since 1970."""
    return _wall_clock.get()()


def now() -> datetime:
    """Return the wall clock's time, in UTC."""
    return datetime.fromtimestamp(timestamp(), UTC)


@contextmanager
def using(wall_clock: WallClock) -> Iterator[None]:
    """Read another wall clock within a block, and in the tasks and `asyncio.to_thread` calls that the block starts."""
    token = _wall_clock.set(wall_clock)
    try:
        yield
    finally:
        _wall_clock.reset(token)

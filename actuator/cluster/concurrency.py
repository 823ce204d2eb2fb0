"""Runs many requests at once, within a limit and a deadline."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from typing import TypeVar

CONCURRENCY = 16
# Each request at once needs its own connection, whose TLS handshake costs as much as several small reads.
FEW_AT_ONCE = 4
_TICKS = 20

T = TypeVar("T")


async def for_each(items: Iterable[T], act: Callable[[T], Awaitable[object]], at_once: int = CONCURRENCY) -> None:
    """Call `act` on each item, several at a time. The first error stops the rest, and is raised as it is."""
    queue = iter(items)

    async def work() -> None:
        for item in queue:
            await act(item)

    # Not a TaskGroup, which in Python 3.11 drops a cancellation that comes together with an error.
    workers = [asyncio.create_task(work()) for _ in range(at_once)]
    try:
        done, _ = await asyncio.wait(workers, return_when=asyncio.FIRST_EXCEPTION)
    finally:
        for worker in workers:
            worker.cancel()
        await asyncio.gather(*workers, return_exceptions=True)
    for worker in done:
        worker.result()


@asynccontextmanager
async def deadline(seconds: float) -> AsyncIterator[None]:
    """Raise TimeoutError after this long, not counting the time in which this process was too busy to see an answer.

    Time is counted in ticks, and one that comes late counts no more than any other.
    """
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle

    def tick(left: int) -> None:
        nonlocal timer
        if left:
            timer = loop.call_later(seconds / _TICKS, tick, left - 1)
        else:
            timeout.reschedule(0)

    async with asyncio.timeout(None) as timeout:
        timer = loop.call_later(seconds / _TICKS, tick, _TICKS - 1)
        try:
            yield
        finally:
            timer.cancel()

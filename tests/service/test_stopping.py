"""`run` stops by cancelling its tasks. One that swallowed that would keep the process alive after SIGTERM."""

import asyncio

import pytest

from actuator.cluster.concurrency import for_each
from actuator.cluster.lease import holding_lease
from actuator.model.errors import Failure


def is_cancelled(work):
    """Runs `work` as a task, and gives it the means to cancel that task."""

    async def run():
        async def go_on_afterwards():
            await work(lambda: task.cancel())
            await asyncio.sleep(0)

        task = asyncio.create_task(go_on_afterwards())
        await asyncio.wait([task])
        return task.cancelled()

    return asyncio.run(run())


class LeaseServer:
    """Awaits `on_write` with the holder of each Lease that is saved."""

    time = 0

    def __init__(self, on_write):
        self._on_write = on_write

    async def get(self, path):
        return {}

    async def save(self, path, body):
        await self._on_write(body["spec"]["holderIdentity"])
        return {"metadata": {"resourceVersion": "1"}}


def test_a_stop_as_the_lease_is_released_is_not_lost():
    async def work(cancel):
        async def on_write(holder):
            if not holder:
                cancel()

        async with holding_lease(LeaseServer(on_write), 15):
            pass

    assert is_cancelled(work)


def test_a_stop_as_the_lease_is_taken_releases_it():
    holders = []

    async def work(cancel):
        async def on_write(holder):
            holders.append(holder)
            if holder:
                cancel()
                await asyncio.sleep(0)

        async with holding_lease(LeaseServer(on_write), 15):
            pass

    assert is_cancelled(work)
    assert list(map(bool, holders)) == [True, False]


def test_a_stop_as_a_request_fails_is_not_lost():
    async def work(cancel):
        async def fail(_):
            cancel()
            raise Failure("it broke")

        await for_each([1], fail)

    assert is_cancelled(work)


def test_a_failed_request_stops_those_beside_it():
    async def act(number):
        if number == 3:
            raise Failure("it broke")
        await asyncio.Event().wait()

    with pytest.raises(Failure, match="it broke"):
        asyncio.run(for_each(range(100), act))

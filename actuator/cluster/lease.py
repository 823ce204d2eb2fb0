"""The Lease that lets one writer at a time work on a cluster.

It only saves work. A writer that outlives its Lease is stopped by the inventory's resourceVersion, at its next record.
"""

import asyncio
import math
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime

from actuator.cluster import clock
from actuator.cluster.api import Api
from actuator.cluster.errors import ApiError, Unreachable
from actuator.model import well_known
from actuator.model.errors import Failure
from actuator.model.objects import Body, dig, dig_map

_LEASES = f"/apis/coordination.k8s.io/v1/namespaces/{well_known.SYSTEM_NAMESPACE}/leases"
_NAME = "writer"
_WRITES_IN_A_TERM = 6  # so that two writes, and the pause between them, fit into the part of a term that is trusted
_RELEASE_SECONDS = 2
_IDENTITY = f"{socket.gethostname()}-{secrets.token_hex(4)}"


class LeaseHeld(Exception):
    """Another writer holds the Lease."""


@asynccontextmanager
async def holding_lease(api: Api, duration: float) -> AsyncIterator[None]:
    """Hold the cluster's Lease for the length of a block. Raises LeaseHeld.

    The block is cancelled, with Unreachable, before the Lease could pass to anyone else.
    """
    lease = _Lease(api, max(3, math.ceil(duration)))
    try:
        started = await lease.take()
    except asyncio.CancelledError:  # its write may have landed, and the next writer would wait out the whole term
        await lease.release()
        raise
    seconds = lease.seconds
    # Well inside the duration, because others judge expiry by a clock that ticks in whole seconds.
    trusted = seconds * 0.6

    async def renew(deadline: asyncio.Timeout) -> None:
        while not deadline.expired():
            await asyncio.sleep(seconds / 5)
            until = clock.monotonic() + trusted
            try:
                await lease.write(lease.holder)
            except LeaseHeld:
                until = 0
            except Failure:
                continue
            if not deadline.expired():
                deadline.reschedule(until)

    try:
        async with asyncio.timeout_at(started + trusted) as deadline:
            renewing = asyncio.create_task(renew(deadline))
            try:
                yield
            finally:
                renewing.cancel()
    except TimeoutError:
        raise Unreachable("the Lease was lost, so writing stopped; the next sync carries on") from None
    finally:
        await lease.release()


async def read_free_lease(api: Api) -> Body | None:
    """Return the Lease, if there is one. Raises LeaseHeld while another's term is running."""
    found = await api.get(f"{_LEASES}/{_NAME}")
    spec = dig_map(found, "spec")
    if spec.get("holderIdentity") and spec.get("renewTime"):
        renewed = datetime.fromisoformat(spec["renewTime"]).timestamp()
        if api.time <= renewed + spec.get("leaseDurationSeconds", 0):
            raise LeaseHeld(f"{spec['holderIdentity']} is writing to it")
    return found


class _Lease:
    def __init__(self, api: Api, seconds: int) -> None:
        self._api, self.seconds = api, seconds
        self.holder = f"{_IDENTITY}-{secrets.token_hex(2)}"
        self._version = ""
        self._write_seconds = 0.0  # that its first write took

    async def take(self) -> float:
        """Become the holder, unless another's term is still running, and return when ours began. Raises LeaseHeld.

        Where writes are slow, as behind a webhook that times out, the term is made long enough to be renewed in time.
        """
        found = await read_free_lease(self._api)
        if found is None:
            await ensure_system_namespace(self._api)
        self._version = dig(found, "metadata", "resourceVersion") or ""
        started = clock.monotonic()
        await self.write(self.holder)
        self._write_seconds = clock.monotonic() - started
        if (needed := math.ceil(self._write_seconds * _WRITES_IN_A_TERM)) > self.seconds:
            self.seconds, started = needed, clock.monotonic()
            await self.write(self.holder)
        return started

    async def release(self) -> None:
        """Give the Lease up, if it is ours and the server answers soon. Otherwise it expires."""
        is_stopping = (task := asyncio.current_task()) and task.cancelling()
        patience = _RELEASE_SECONDS + (0 if is_stopping else 2 * self._write_seconds)
        with suppress(Failure, LeaseHeld, TimeoutError):
            async with asyncio.timeout(patience):  # not wait_for, which in Python 3.11 can swallow a cancellation
                await self.write("")

    async def write(self, holder: str) -> None:
        """Renew the Lease, or with an empty holder release it. Raises LeaseHeld."""
        now = datetime.fromtimestamp(self._api.time, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        body: Body = {
            "metadata": {"name": _NAME, "resourceVersion": self._version},
            "spec": {"holderIdentity": holder, "leaseDurationSeconds": self.seconds, "renewTime": now},
        }
        try:
            found = await self._api.save(_LEASES, body)
        except ApiError as error:
            if error.status != 409:
                raise
            # The conflict may be with a write of ours whose answer was lost.
            found = await self._api.get(f"{_LEASES}/{_NAME}") or {}
            if dig(found, "spec", "holderIdentity") != self.holder:
                raise LeaseHeld("another writer took its Lease") from None
            self._version = found["metadata"]["resourceVersion"]
            await self.write(holder)
        else:
            self._version = found["metadata"]["resourceVersion"]


async def ensure_system_namespace(api: Api) -> None:
    """Create the namespace of the Lease, the inventories and the renders, if it is missing."""
    if await api.get(f"/api/v1/namespaces/{well_known.SYSTEM_NAMESPACE}") is None:
        with suppress(ApiError):  # if it matters, the write that follows says so
            await api.request("POST", "/api/v1/namespaces", {"metadata": {"name": well_known.SYSTEM_NAMESPACE}})

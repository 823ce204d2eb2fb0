"""Servers that are silent or slow, in virtual time and with the default timeouts."""

import asyncio
import json
from contextlib import aclosing
from urllib.parse import parse_qsl, urlsplit

import pytest

from actuator.cluster.api import Api
from actuator.cluster.discovery import Discovery
from actuator.cluster.errors import ApiError, NoResponse
from actuator.cluster.kubeconfig import Context
from actuator.cluster.lease import holding_lease
from actuator.cluster.limits import Limits
from actuator.cluster.transport import Response, Watch
from actuator.cluster.watching import WatchingReader
from tests.simulation.virtual_time import VirtualLoop

TIMEOUT = 15


class Server:
    """A `Transport` to a cluster that has no objects."""

    def __init__(self):
        self.is_hung = False
        self.refusal_seconds = None  # after which it answers a watch with 504
        self.write_seconds, self.write_status = 0, 200
        self.watched, self.written = [], []

    def api(self, limits=None):
        context = Context("wlc-1", {"server": "https://127.0.0.1"}, {})
        return Api(context, TIMEOUT, limits, lambda *_: self)

    async def log_in(self, refused=None):
        return 1

    async def _hang(self):
        if self.is_hung:
            await asyncio.Event().wait()

    async def send(self, method, target, body, headers):
        await self._hang()
        if method == "GET":
            return Response(200, {}, json.dumps({"metadata": {"resourceVersion": "1"}, "items": []}).encode())
        allowed = float(_query(target)["timeout"].removesuffix("s"))
        await asyncio.sleep(min(self.write_seconds, allowed))
        self.written.append(body)
        status = self.write_status if self.write_seconds < allowed else 504
        return Response(status, {}, b'{"metadata": {"resourceVersion": "2"}}')

    async def open_watch(self, target, headers):
        await self._hang()
        self.watched.append(urlsplit(target).path.rpartition("/")[2])
        chunks = self._nothing_for(int(_query(target)["timeoutSeconds"]))
        await asyncio.sleep(self.refusal_seconds or 0)
        return Watch(504 if self.refusal_seconds else 200, chunks, aclosing(chunks))

    async def _nothing_for(self, seconds):
        await asyncio.sleep(seconds)
        await self._hang()
        yield b""


def _query(target):
    return dict(parse_qsl(urlsplit(target).query))


@pytest.fixture
def loop():
    virtual = VirtualLoop(0)
    yield virtual
    virtual.end_tasks()
    virtual.close()


async def watching(server, watches_elsewhere):
    """Returns a reader that watches, its API, and an event that is set when it asks for a reconcile."""
    limits, woken = Limits(65_536), asyncio.Event()
    limits.claim_watches("other clusters", watches_elsewhere)
    api = server.api(limits)
    reader = WatchingReader(api, Discovery(api), woken.set)
    await reader.objects("fleet", {}, ())
    return reader, api, woken


@pytest.mark.parametrize("watches_elsewhere", [0, 5000])
@pytest.mark.parametrize("hangs_after", [0.01, 59, 200])
def test_a_hung_server_is_known_within_seven_timeouts_in_any_fleet(loop, watches_elsewhere, hangs_after):
    async def story():
        reader, api, woken = await watching(server := Server(), watches_elsewhere)
        await asyncio.sleep(hangs_after)
        assert reader.is_watching
        server.is_hung = True
        async with asyncio.timeout(7 * TIMEOUT):
            await woken.wait()
            with pytest.raises(NoResponse):
                await api.get("/api/v1/namespaces/actuator-system")
        assert not reader.is_watching

    loop.run_until_complete(story())


def test_a_silent_probe_renews_the_long_watches_too(loop):
    async def story():
        reader, _, woken = await watching(server := Server(), 5000)
        await asyncio.sleep(300)
        assert server.watched.count("horizontalpodautoscalers") == 1 < server.watched.count("namespaces")
        server.is_hung = True
        await asyncio.sleep(5 * TIMEOUT)
        server.is_hung = False
        await asyncio.sleep(5 * TIMEOUT)
        assert (woken.is_set(), reader.is_watching) == (True, True)
        assert server.watched.count("horizontalpodautoscalers") == 2

    loop.run_until_complete(story())


def test_a_proxy_that_refuses_watches_slowly_is_noticed(loop):
    async def story():
        reader, _, woken = await watching(server := Server(), 0)
        server.refusal_seconds = 10
        await asyncio.wait_for(woken.wait(), 7 * TIMEOUT)
        assert "504" in reader.problem

    loop.run_until_complete(story())


@pytest.mark.parametrize("write_seconds", [0.1, 4, 20, 30])
def test_the_lease_lasts_and_is_released_however_slowly_webhooks_let_writes_pass(loop, write_seconds):
    async def story():
        server.write_seconds, api = write_seconds, server.api()
        async with holding_lease(api, 15):
            for _ in range(20):
                await api.request("PATCH", "/api/v1/namespaces/shop", {})

    server = Server()
    loop.run_until_complete(story())
    assert (server.written.count({}), server.written[-1]["spec"]["holderIdentity"]) == (20, "")


@pytest.mark.parametrize(("write_seconds", "tries"), [(0.1, 5), (10, 1)])
def test_a_write_that_fails_slowly_is_left_to_the_next_reconcile(loop, write_seconds, tries):
    server = Server()
    server.write_seconds, server.write_status = write_seconds, 500
    with pytest.raises(ApiError):
        loop.run_until_complete(server.api().request("PATCH", "/api/v1/namespaces/shop", {}))
    assert len(server.written) == tries

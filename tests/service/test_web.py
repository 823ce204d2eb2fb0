"""What strangers can make the web server of `run` hold."""

import asyncio
import hashlib
import hmac
import tracemalloc
from contextlib import suppress

import pytest

from actuator.service import web

MB = 2**20


@pytest.fixture(autouse=True)
def _secret(monkeypatch):
    monkeypatch.setenv("ACTUATOR_WEBHOOK_SECRET", "s")


def served(client):
    """Runs a client, which is given a function that connects and sends, and returns its result and the wakes."""
    wakes, writers = [], []

    async def main():
        app = web.make_app(lambda: "", None, lambda: wakes.append(1))
        async with web.serving(app, [("127.0.0.1", 0)]) as [address], asyncio.timeout(60):

            async def send(*chunks):
                reader, writer = await asyncio.open_connection(*address)
                writers.append(writer)
                with suppress(ConnectionError):
                    for chunk in chunks:
                        writer.write(chunk)
                        await writer.drain()
                return reader

            try:
                return await client(send)
            finally:
                for writer in writers:
                    writer.close()

    return asyncio.run(main()), len(wakes)


def post(size, signature=None):
    header = f"X-Hub-Signature-256: sha256={signature}\r\n" if signature else ""
    return f"POST /webhook HTTP/1.1\r\nHost: h\r\nContent-Length: {size}\r\n{header}\r\n".encode()


async def status(reader):
    return int((await reader.readline()).split()[1])


def test_uploads_that_stall_are_not_kept_in_memory():
    async def client(send):
        chunks = [bytes(MB)] * 8
        await asyncio.gather(*(send(post(25 * MB, "0" * 64), *chunks) for _ in range(20)))
        return tracemalloc.get_traced_memory()[1]

    tracemalloc.start()
    try:
        peak, wakes = served(client)
    finally:
        tracemalloc.stop()
    assert (peak < 60 * MB, wakes) == (True, 0)  # of 160 sent; the figure includes the client's own buffers


@pytest.mark.parametrize(
    ("sent", "declared", "signed", "expected"),
    [(25, 25, True, 202), (26, 26, True, 413), (0, 25, False, 401)],
)
def test_a_large_webhook_is_judged(sent, declared, signed, expected):
    signature = hmac.new(b"s", bytes(sent * MB), hashlib.sha256).hexdigest() if signed else None

    async def client(send):
        return await status(await send(post(declared * MB, signature), *[bytes(MB)] * sent))

    assert served(client) == (expected, int(expected == 202))


def test_idle_connections_half_a_request_and_half_a_body_all_end(monkeypatch):
    async def client(send):
        idle, half, stalled = [await send(sent) for sent in (b"", b"GET / HTTP/1.1\r\n", post(MB, "0") + b"{")]
        return await idle.read(), await half.read(), await status(stalled)

    monkeypatch.setattr(web, "_PATIENCE_SECONDS", 0.5)
    assert served(client) == ((b"", b"", 408), 0)


def test_idle_connections_give_way_to_a_probe(monkeypatch):
    async def client(send):
        idle = [await send() for _ in range(300)]
        probe = await status(await send(b"GET /healthz HTTP/1.1\r\nHost: h\r\n\r\n"))
        return probe, {await reader.read() for reader in idle[:200]}

    monkeypatch.setattr(web, "_PATIENCE_SECONDS", 3600)
    assert served(client) == ((200, {b""}), 0)

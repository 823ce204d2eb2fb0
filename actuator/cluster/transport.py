"""What `Api` needs to reach an API server. `client.py` does it over HTTP, and the simulation in memory."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol

from actuator.cluster.kubeconfig import Context
from actuator.cluster.limits import Limits


class Response(NamedTuple):
    """An answer that has been read to its end."""

    status: int
    headers: Mapping[str, str]
    data: bytes


class Watch(NamedTuple):
    """The answer to a watch, whose body is still arriving."""

    status: int
    chunks: AsyncIterator[bytes]
    connection: AbstractAsyncContextManager[object]  # leaving this context hangs up


class Transport(Protocol):
    """Carries requests to one API server. The caller sets deadlines and retries.

    A connection that fails raises aiohttp.ClientError.
    """

    async def log_in(self, refused: int | None = None) -> int:
        """Renew the login if it has expired or was `refused`, and return its number. Raises Unreachable."""

    async def send(self, method: str, target: str, body: object, headers: dict[str, str]) -> Response:
        """Send a request. `target` is a path with its query, and `body` is bytes or a value to send as JSON."""

    async def open_watch(self, target: str, headers: dict[str, str]) -> Watch:
        """Send a GET, and return as soon as its status is known."""

    async def close(self) -> None:
        """Close its connections. The next request opens new ones."""


NewTransport = Callable[[Context, float, Limits], Transport]  # the number is the timeout of a login

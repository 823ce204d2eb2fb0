"""The connections to one API server, made cheap enough for one process to have a thousand servers."""

import asyncio
import copy
import socket
import ssl
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from kubernetes.aio.client.rest import RESTClientObject

from actuator.cluster.limits import Limits

# Probes start after 30 s, and three that go unanswered end the connection. macOS calls the first option TCP_KEEPALIVE.
_KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 3}
_LOOKUPS = ThreadPoolExecutor(16, "dns")
_SYSTEM_TRUST: dict[object, Any] = {}


class _DnsResolver(AbstractResolver):
    """Looks names up in threads of its own. A slow build can occupy all of the loop's, and a Lease cannot wait."""

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        look_up = partial(socket.getaddrinfo, host, port, family, socket.SOCK_STREAM)
        found = await asyncio.get_running_loop().run_in_executor(_LOOKUPS, look_up)
        numeric = socket.AI_NUMERICHOST | socket.AI_NUMERICSERV
        return [
            ResolveResult(hostname=host, host=str(address[0]), port=port, family=its_family, proto=proto, flags=numeric)
            for its_family, _, proto, _, address in found
        ]

    async def close(self) -> None:
        pass


def _probed_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """Return a socket that the kernel probes while it is idle, so that a long watch on a dead host breaks soon."""
    family, kind, protocol, _, _ = address
    probed = socket.socket(family, kind, protocol)
    probed.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _KEEPALIVE.items():
        if hasattr(socket, name):
            probed.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return probed


class _RestClient(RESTClientObject):  # type: ignore[misc]
    def _create_connector(self) -> aiohttp.TCPConnector:
        # No limit here, where waiting for a connection would count against a request's deadline.
        return aiohttp.TCPConnector(
            limit=0, ssl=self.ssl_context, resolver=_DnsResolver(), socket_factory=_probed_socket
        )


def _unused_client(configuration: Any) -> Any:
    """Return a client whose copies have connections of their own, and share its TLS settings."""
    if configuration.ssl_ca_cert or configuration.ca_cert_data or configuration.cert_file:
        client = _RestClient(configuration)
    else:  # loading the system's CAs is slow, and takes about a megabyte each time
        key = ssl.get_default_verify_paths(), configuration.verify_ssl
        if key not in _SYSTEM_TRUST:
            _SYSTEM_TRUST[key] = _RestClient(configuration)
        client = copy.copy(_SYSTEM_TRUST[key])
        client.configuration, client.proxy = configuration, configuration.proxy
    # Like kubectl, trust the kubeconfig's CA even where it is an intermediate one.
    client.ssl_context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return client


class Pool:
    """The library's clients for one server. Requests and watches have one each, so that idle connections can go."""

    def __init__(self, configuration: Any, limits: Limits) -> None:
        self._unused, self._limits = _unused_client(configuration), limits
        self._for_requests, self.for_watches = copy.copy(self._unused), copy.copy(self._unused)
        self._under_way = self._opened = 0
        self._closing: set[asyncio.Task[None]] = set()

    @contextmanager
    def for_request(self) -> Iterator[Any]:
        """Lend the client for requests, until the answer has been read."""
        self._limits.note_busy(self)
        self._under_way += 1
        self._opened = max(self._opened, self._under_way)
        try:
            yield self._for_requests
        finally:
            self._under_way -= 1
            if not self._under_way:
                self._limits.note_idle(self, self._opened)

    def hang_up(self) -> None:
        """Close the connections for requests. The next request opens a new one."""
        old, self._for_requests, self._opened = self._for_requests, copy.copy(self._unused), 0
        self._closing.add(task := asyncio.create_task(old.close()))
        task.add_done_callback(self._closing.discard)

    async def close(self) -> None:
        """Close all connections."""
        self._limits.note_busy(self)
        await asyncio.gather(self._for_requests.close(), self.for_watches.close(), *self._closing)

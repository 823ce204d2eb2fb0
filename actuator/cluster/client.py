"""The library's client for one context, logged in again whenever its credentials expire or are refused."""

import asyncio
import base64
import os
import ssl
import tempfile
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from kubernetes.aio.client import Configuration
from kubernetes.aio.config import ConfigException
from kubernetes.aio.config.kube_config import KubeConfigLoader

from actuator.cluster.credentials import resolve_user
from actuator.cluster.errors import Unreachable
from actuator.cluster.kubeconfig import Context
from actuator.cluster.limits import Limits
from actuator.cluster.pool import Pool
from actuator.cluster.proxies import proxy_for
from actuator.cluster.transport import Response, Watch
from actuator.model.objects import Body

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_KEY_PAIR = ("client-certificate", "client-key")
_NO_TIMEOUT = aiohttp.ClientTimeout(None)


class Client:
    """A `Transport`: the Kubernetes library's client for one context, with credentials that are kept fresh."""

    def __init__(self, context: Context, timeout: float, limits: Limits) -> None:
        self._context, self._timeout, self._limits = context, timeout, limits
        self._pools: list[Pool] = []  # the last is in use; the one before may still have requests under way
        self._certificate: object = None
        self._token: str | None = None
        self._valid_until = 0.0
        self._logins = 0
        self._logging_in = asyncio.Lock()

    async def close(self) -> None:
        """Close its connections. The next request logs in again."""
        pools, self._pools, self._valid_until = self._pools, [], 0
        for pool in pools:
            await pool.close()

    async def log_in(self, refused: int | None = None) -> int:
        """Renew the login if it has expired or was `refused`, and return its number.

        Many requests may find the same login stale, and it is renewed only once.
        """
        stale = self._logins if time.time() >= self._valid_until else refused
        if stale is not None:
            async with self._logging_in:
                if stale == self._logins:
                    await self._renew()
        return self._logins

    async def send(self, method: str, target: str, body: object, headers: dict[str, str]) -> Response:
        """Send a request, and read its answer. The caller sets the deadline."""
        with self._pools[-1].for_request() as client:
            response = await self._send(client, method, target, body, headers)
            await response.read()
        return Response(response.status, response.headers, response.data)

    async def open_watch(self, target: str, headers: dict[str, str]) -> Watch:
        """Send a GET, and return the response, whose body is not yet read."""
        sent = await self._send(self._pools[-1].for_watches, "GET", target, None, headers)
        stream: aiohttp.ClientResponse = sent.response
        return Watch(stream.status, stream.content.iter_any(), stream)

    async def _send(self, client: Any, method: str, target: str, body: object, headers: dict[str, str]) -> Any:
        headers = {**headers, "User-Agent": "actuator", **({"Authorization": self._token} if self._token else {})}
        return await client.request(method, self._context.server + target, headers, body, _request_timeout=_NO_TIMEOUT)

    async def _renew(self) -> None:
        user, valid_until = await resolve_user(self._context, self._timeout, self._limits.plugins)
        certificate = user.get("client-certificate-data")
        try:
            with tempfile.TemporaryDirectory() as scratch:
                configuration = await _configure(self._context, _with_key_files(user, Path(scratch)))
                if not self._pools or certificate != self._certificate:
                    self._pools.append(Pool(configuration, self._limits))
        except (ConfigException, ssl.SSLError, OSError, ValueError) as error:
            raise Unreachable(f"context {self._context.name} cannot be used: {error}") from error
        if len(self._pools) > 2:
            await self._pools.pop(0).close()
        self._token, self._certificate = configuration.api_key.get("BearerToken"), certificate
        self._valid_until, self._logins = valid_until, self._logins + 1


def _with_key_files(user: Body, folder: Path) -> Body:
    """Return the user with its key pair written to files in a temporary folder.

    Python loads a key only from a file. The library's own would stay on disk until a clean exit.
    """
    user = dict(user)
    for field in _KEY_PAIR:
        if data := user.pop(f"{field}-data", None):
            (folder / field).write_bytes(base64.b64decode(data))
            user[field] = str(folder / field)
    return user


async def _configure(context: Context, user: Body) -> Any:
    """Return the library's configuration. Raises ValueError for what the library would silently get wrong."""
    try:
        server = urlsplit(context.server)
        server.port  # noqa: B018 - its own error would quote a password that has a bare / in it
    except ValueError:
        raise ValueError(f"its server {context.server} is not a valid address; correct it") from None
    if any(key == "as" or key.startswith("as-") for key in user):
        raise ValueError("ignoring its impersonation would act with other rights; give it credentials of its own")
    if user and server.scheme != "https" and server.hostname not in _LOOPBACK:
        raise ValueError("its credentials would travel unencrypted; write its server with https://")
    configuration = Configuration()
    kubeconfig = {
        "clusters": [{"name": "it", "cluster": context.cluster}],
        "users": [{"name": "it", "user": user}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
    }
    await KubeConfigLoader(kubeconfig, "it").load_and_set(configuration)
    configuration.disable_strict_ssl_verification = True  # older clusters' CAs lack extensions that it demands
    # aiohttp would look the proxy up, and read ~/.netrc, in a thread for every request.
    configuration.client_session_kwargs = {"trust_env": False}
    configuration.proxy = context.cluster.get("proxy-url") or proxy_for(context.server, os.environ)
    if configuration.proxy and "://" not in configuration.proxy:  # as kubectl reads it
        configuration.proxy = f"http://{configuration.proxy}"
    if str(configuration.proxy).lower().startswith("socks"):
        raise ValueError("a SOCKS proxy is not supported; use an HTTP proxy, or forward the port")
    return configuration

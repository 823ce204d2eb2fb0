"""Requests to one API server, as plain dicts, with deadlines and retries."""

import asyncio
import json
import random
import ssl
import time
import urllib.request
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlencode, urlsplit

import aiohttp
from kubernetes.aio.client import ApiClient, Configuration
from kubernetes.aio.config import ConfigException
from kubernetes.aio.config.kube_config import KubeConfigLoader

from actuator.cluster.credentials import resolve_user
from actuator.cluster.errors import Refused, Silent, Unreachable
from actuator.cluster.kubeconfig import Context
from actuator.model.objects import Body, dig

CONCURRENCY = 16
JSON = "application/json"
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json"
_PAGE = 500
_ATTEMPTS = 5
_PASSING = (429, 500, 502, 503)
# An unknown or mistyped field answers 500 too, and will do so for ever.
_LASTING = "failed to create typed"

Query = Mapping[str, str | int]


class Api:
    def __init__(self, context: Context, timeout: float = 15) -> None:
        self.context = context
        self._timeout = timeout
        self._clients: list[Any] = []  # the last is in use; the one before may still have requests under way
        self._certificate: object = None
        self._token: str | None = None
        self._valid_until = 0.0
        self._logins = 0
        self._logging_in = asyncio.Lock()
        self._clock_offset = 0.0
        self._date = ""

    @property
    def time(self) -> float:
        """Now, by the server's clock, to the second. Leases use it, so that our own clocks need not agree."""
        return time.time() + self._clock_offset

    async def close(self) -> None:
        """It can be used again afterwards."""
        clients, self._clients, self._valid_until = self._clients, [], 0
        for client in clients:
            await client.close()

    async def get(self, path: str) -> Body | None:
        """None where it does not exist."""
        try:
            return await self.request("GET", path)
        except Refused as error:
            if error.status != 404:
                raise
            return None

    async def list(self, path: str, query: Query | None = None, metadata_only: bool = False) -> list[Body]:
        items: list[Body] = []
        query = {**(query or {}), "limit": _PAGE}
        while True:
            page = await self.request("GET", path, query=query, accept=_METADATA_ONLY if metadata_only else JSON)
            if "items" not in page:
                raise Refused(200, {"message": f"the answer for {path} is not a list"})
            items += page["items"] or ()
            if not (more := dig(page, "metadata", "continue")):
                return items
            query = {**query, "continue": more}

    async def watch(self, path: str, query: Query) -> AsyncIterator[Body]:
        """Yields every object, then each one that changes, until the server ends the watch."""
        await self._log_in(self._logins if time.time() >= self._valid_until else None)
        # From any version: on a quiet kind, the server's cache may never catch up with the very latest.
        query = {**query, "watch": "true", "resourceVersion": "0"}
        try:
            async with (await self._send("GET", path, query, None, {}, aiohttp.ClientTimeout())).response as stream:
                async for line in stream.content:
                    if (event := json.loads(line)).get("type") in ("ADDED", "MODIFIED"):
                        yield event["object"]
        except (aiohttp.ClientError, ValueError) as error:
            raise Unreachable(f"the watch on {self.context.server} broke: {error}") from error

    async def request(
        self,
        method: str,
        path: str,
        body: object = None,
        query: Query | None = None,
        content_type: str = JSON,
        accept: str = JSON,
    ) -> Body:
        """Raises Refused or Unreachable."""
        # The server gives up first, so that a slow webhook costs one object and not the whole cluster.
        query = {**(query or {}), "timeout": f"{self._timeout * 0.8:.1f}s"}
        headers = {"Content-Type": content_type, "Accept": accept}
        refused_login, attempt = None, 0
        while True:
            attempt += 1
            await self._log_in(self._logins if time.time() >= self._valid_until else refused_login)
            login, pause = self._logins, random.uniform(0.05, 0.1) * 2**attempt
            try:
                status, answer, retry_after = await self._exchange(method, path, query, body, headers)
            except aiohttp.ClientError as error:
                if attempt == _ATTEMPTS or isinstance(error, aiohttp.ClientSSLError):
                    failure = Unreachable if isinstance(error, aiohttp.ClientSSLError) else Silent
                    raise failure(f"{self.context.server} cannot be reached: {error}") from error
            else:
                if status < 300:
                    return answer
                if status == 401:
                    if refused_login is not None:
                        raise Unreachable(f"it refuses the credentials of context {self.context.name}; renew them")
                    refused_login, attempt = login, attempt - 1
                    continue
                if status not in _PASSING or attempt == _ATTEMPTS or _LASTING in str(answer.get("message")):
                    raise Refused(status, answer)
                pause += min(retry_after, self._timeout)
            await asyncio.sleep(pause)

    async def _exchange(
        self, method: str, path: str, query: Query, body: object, headers: dict[str, str]
    ) -> tuple[int, Body, int]:
        try:
            response = await self._send(method, path, query, body, headers, aiohttp.ClientTimeout(self._timeout))
            data = await response.read()
        except TimeoutError:
            raise Silent(f"{self.context.server} gave no answer in {self._timeout:g} s") from None
        self._set_clock(response.headers.get("Date", ""))
        status, answer = response.status, None
        with suppress(ValueError):
            answer = json.loads(data)
        if not isinstance(answer, dict):  # a proxy's page, perhaps: never an empty result
            status, answer = 502 if status < 300 else status, {}
        retry_after = response.headers.get("Retry-After", "")
        return status, answer, int(retry_after) if retry_after.isdigit() else 0

    def _set_clock(self, date: str) -> None:
        if date != self._date:
            self._date = date
            with suppress(ValueError):
                self._clock_offset = parsedate_to_datetime(date).timestamp() - time.time()

    async def _send(
        self,
        method: str,
        path: str,
        query: Query,
        body: object,
        headers: dict[str, str],
        timeout: aiohttp.ClientTimeout,
    ) -> Any:
        headers = {**headers, "User-Agent": "actuator", **({"Authorization": self._token} if self._token else {})}
        url = f"{self.context.server}{path}?{urlencode(query)}"
        return await self._clients[-1].call_api(method, url, headers, body, _request_timeout=timeout)

    async def _log_in(self, stale_login: int | None) -> None:
        """Resolves the credentials again, unless another request has done so since `stale_login`."""
        if stale_login is None:
            return
        async with self._logging_in:
            if stale_login != self._logins:
                return
            user, valid_until = await resolve_user(self.context, self._timeout)
            try:
                configuration = await _configure(self.context, user)
                if not self._clients or configuration.cert_file != self._certificate:
                    self._clients.append(ApiClient(configuration))
            except (ConfigException, ssl.SSLError, OSError, ValueError) as error:
                raise Unreachable(f"context {self.context.name} cannot be used: {error}") from error
            if len(self._clients) > 2:
                await self._clients.pop(0).close()
            self._token, self._certificate = configuration.api_key.get("BearerToken"), configuration.cert_file
            self._valid_until, self._logins = valid_until, self._logins + 1


async def _configure(context: Context, user: Body) -> Any:
    if any(key in user for key in ("as", "as-groups")):
        raise ValueError("impersonation is not supported, and ignoring it would act with other rights")
    configuration = Configuration(connection_pool_maxsize=4 * CONCURRENCY)
    kubeconfig = {
        "clusters": [{"name": "it", "cluster": context.cluster}],
        "users": [{"name": "it", "user": user}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
    }
    await KubeConfigLoader(kubeconfig, "it").load_and_set(configuration)
    configuration.disable_strict_ssl_verification = True  # older clusters' CAs lack extensions that it demands
    # aiohttp would look the proxy up, and read ~/.netrc, in a thread for every request.
    configuration.client_session_kwargs = {"trust_env": False}
    server = urlsplit(context.server)
    if server.hostname not in ("localhost", "127.0.0.1", "::1") and not urllib.request.proxy_bypass(server.netloc):
        configuration.proxy = configuration.proxy or urllib.request.getproxies().get(server.scheme)
    return configuration

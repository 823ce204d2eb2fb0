"""JSON requests to a forge, with paging and patience for rate limits."""

import json
import random
import ssl
import time
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlencode, urlsplit

from actuator.model.errors import Failure
from actuator.model.words import one_line

if TYPE_CHECKING:
    from urllib3 import BaseHTTPResponse, PoolManager

_TIMEOUT_SECONDS = 30
_LONGEST_WAIT_SECONDS = 90
_ATTEMPTS = 4
_MOVED = "the repo may have moved, so check its address"
_REMEDIES = {
    401: "check ACTUATOR_TOKEN",
    403: "check the token's rights",
    404: "check the address and the token's rights",
    405: _MOVED,  # GitLab's answer to a write at an old address
    **dict.fromkeys((301, 302, 303, 307, 308), _MOVED),
    **dict.fromkeys((400, 409, 422), "check the repo's rules, and the branch"),
}


class ForgeFailure(Failure):
    """A request to a forge failed. `status` is None where no usable answer came."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Http:
    """A client for one repo's API. Its methods block."""

    def __init__(self, base: str, token: str) -> None:
        self._base = base
        self._token = token

    def send(self, method: str, path: str, body: object = None) -> Any:
        """Return the JSON answer to one request. Raises ForgeFailure."""
        return self._exchange(method, path, body)[0]

    def pages(self, path: str, within: str = "", **query: object) -> Iterator[Any]:
        """Yield the items of every page of a list, which may lie `within` a field. Raises ForgeFailure."""
        # Pages are asked for by number: a Link could lead to another host, which must not get the token.
        for page in range(1, 1000):
            items, headers = self._exchange("GET", f"{path}?{urlencode({**query, 'page': page})}", None)
            if within and isinstance(items, dict):
                items = items.get(within)
            if not isinstance(items, list):
                raise ForgeFailure(f"{self._base}{path} gave no list; check --forge")
            yield from items
            if 'rel="next"' not in headers.get("Link", "") and not headers.get("X-Next-Page"):
                return
        raise ForgeFailure(f"{self._base}{path} has too many pages")

    def _exchange(self, method: str, path: str, body: object) -> tuple[Any, Mapping[str, str]]:
        url = self._base + path
        for attempt in range(1, _ATTEMPTS + 1):
            # A POST that failed may have worked all the same, and a second one would make a duplicate.
            wait = random.uniform(0.1, 0.3) * 2**attempt if method != "POST" else None
            try:
                response = self._request(method, url, body)
                if 200 <= response.status < 300:
                    return json.loads(response.data), response.headers
            except (ConnectionError, ValueError) as error:
                failure = self._failure(method, url, None, str(error))
            else:
                said = response.headers.get("Location") or response.data.decode(errors="replace")
                failure = self._failure(method, url, response.status, said)
                if response.status < 500:
                    wait = _rate_limit_wait(response.status, response.headers, said)
            if wait is None or wait > _LONGEST_WAIT_SECONDS or attempt == _ATTEMPTS:
                break
            time.sleep(wait)
        raise failure

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context()  # which reads SSL_CERT_FILE and SSL_CERT_DIR

    def _request(self, method: str, url: str, body: object) -> "BaseHTTPResponse":
        """Send one request. Raises ConnectionError where no answer comes."""
        from urllib3.exceptions import HTTPError  # slow to import, and offline commands load this module

        headers = {
            "Accept": "application/json",
            "Authorization": f"Bearer {self._token}",
            "Content-Type": "application/json",
            "User-Agent": "actuator",
        }
        data = None if body is None else json.dumps(body).encode()
        try:
            with _connections(url, self._tls) as pool:
                # A redirected POST would become a GET, and what was not done would be taken for done.
                return pool.request(
                    method, url, data, headers=headers, timeout=_TIMEOUT_SECONDS, retries=False, redirect=False
                )
        except ValueError:  # whose text would show the token, or a proxy's URL with its password
            raise ConnectionError("its address, the proxy's, or the token is not valid") from None
        except HTTPError as error:
            raise ConnectionError(str(error)) from None

    def _failure(self, method: str, url: str, status: int | None, said: str) -> ForgeFailure:
        said = one_line(said.replace(self._token, "***"), 300)  # masked first, or the cut could leave its start
        remedy = "try again later"
        if status in _REMEDIES and "rate limit" not in said.lower():
            remedy = _REMEDIES[status]
        return ForgeFailure(f"{method} {url} gave {status or 'no answer'}: {said}; {remedy}", status)


def _connections(url: str, tls: ssl.SSLContext) -> "PoolManager":
    """Return a pool that reaches a URL, through the proxy that the environment names for it."""
    from urllib.request import getproxies, proxy_bypass

    import urllib3

    parts = urlsplit(url)
    proxy = getproxies().get(parts.scheme)
    if not proxy or proxy_bypass(parts.netloc):
        return urllib3.PoolManager(ssl_context=tls)
    address = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    login = urllib3.make_headers(proxy_basic_auth=unquote(address.auth) if address.auth else None)
    return urllib3.ProxyManager(address.url, proxy_headers=login, ssl_context=tls, proxy_ssl_context=tls)


def _rate_limit_wait(status: int, headers: Mapping[str, str], said: str) -> float | None:
    """Return the seconds that a rate limit asks us to wait, or None where the answer is no rate limit."""
    found = {name.lower().removeprefix("x-"): int(value) for name, value in headers.items() if value.isdigit()}
    if status not in (403, 429):
        return None
    if "retry-after" in found:
        return found["retry-after"]
    if found.get("ratelimit-remaining") == 0 and "ratelimit-reset" in found:
        return max(0, found["ratelimit-reset"] - time.time()) + 1
    # GitHub's secondary limit can be a 403 with no header. It then asks for a minute.
    return 60 if status == 429 or "rate limit" in said.lower() else None

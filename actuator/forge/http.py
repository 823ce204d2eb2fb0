"""JSON requests to a forge, with paging and patience for rate limits."""

import json
import random
import time
from collections.abc import Iterator, Mapping
from email.message import Message
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from actuator.model.errors import Failure

_TIMEOUT_SECONDS = 30
_LONGEST_WAIT_SECONDS = 90
_ATTEMPTS = 4
_REMEDIES = {
    401: "check ACTUATOR_TOKEN",
    403: "check the token's rights",
    404: "check the address and the token's rights",
}


class ForgeFailure(Failure):
    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class Http:
    def __init__(self, base: str, token: str) -> None:
        self._base, self._token = base, token

    def send(self, method: str, path: str, body: object = None) -> Any:
        return self._exchange(method, path, body)[0]

    def pages(self, path: str, **query: object) -> Iterator[Any]:
        """Pages are asked for by number: a Link could lead to another host, which must not get the token."""
        for page in range(1, 1000):
            items, headers = self._exchange("GET", f"{path}?{urlencode({**query, 'page': page})}", None)
            if not isinstance(items, list):
                raise ForgeFailure(f"{self._base}{path} gave no list; check --forge")
            yield from items
            if 'rel="next"' not in headers.get("Link", "") and not headers.get("X-Next-Page"):
                return
        raise ForgeFailure(f"{self._base}{path} has too many pages")

    def _exchange(self, method: str, path: str, body: object) -> tuple[Any, Message]:
        headers = {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "actuator"}
        data = None if body is None else json.dumps(body).encode()
        request = Request(self._base + path, data, headers, method=method)
        request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        for attempt in range(1, _ATTEMPTS + 1):
            # A POST that failed may have worked all the same, and a second one would make a twin.
            wait = random.uniform(0.1, 0.3) * 2**attempt if method != "POST" else None
            try:
                with urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
                    return json.load(response), response.headers
            except HTTPError as error:
                with error:
                    failure = self._failure(request, error.code, error.read(300).decode(errors="replace"))
                wait = _rate_limit_wait(error.code, dict(error.headers.items())) if error.code < 500 else wait
            except (OSError, HTTPException, ValueError) as error:
                failure = self._failure(request, 0, str(error))
            if wait is None or wait > _LONGEST_WAIT_SECONDS or attempt == _ATTEMPTS:
                break
            time.sleep(wait)
        raise failure

    def _failure(self, request: Request, status: int, said: str) -> ForgeFailure:
        said = " ".join(said.replace(self._token, "***").split())
        remedy = "try again later" if "rate limit" in said.lower() else _REMEDIES.get(status, "try again later")
        return ForgeFailure(
            f"{request.method} {request.full_url} gave {status or 'no answer'}: {said}; {remedy}", status
        )


def _rate_limit_wait(status: int, headers: Mapping[str, str]) -> float | None:
    found = {name.lower().removeprefix("x-"): int(value) for name, value in headers.items() if value.isdigit()}
    if status not in (403, 429):
        return None
    if "retry-after" in found:
        return found["retry-after"]
    if found.get("ratelimit-remaining") == 0 and "ratelimit-reset" in found:
        return max(0, found["ratelimit-reset"] - time.time()) + 1
    return 60 if status == 429 else None  # GitHub asks for a minute where it names no time

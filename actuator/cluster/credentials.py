"""Credentials that expire: exec plugins and token files.

The client library goes on anonymously when a plugin fails, gives it no deadline, and reads a token file once.
So both are resolved here, and the library gets the result.
"""

import asyncio
import base64
import json
import math
import os
import signal
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from actuator.cluster.errors import Unreachable
from actuator.cluster.kubeconfig import Context
from actuator.model.objects import Body, dig_map, dig_maps

_REREAD_SECONDS = 60  # as in client-go


async def resolve_user(context: Context, timeout: float) -> tuple[Body, float]:
    """The kubeconfig user with fixed credentials, and the time at which they must be resolved again."""
    user = {key: value for key, value in context.user.items() if value and key not in ("exec", "tokenFile")}
    if context.user.get("exec"):
        status = await _run_plugin(context, timeout)
        return user | _from_plugin(status), _expiry(status)
    if file := context.user.get("tokenFile"):
        return user | {"token": _read_token(file)}, time.time() + _REREAD_SECONDS
    return user, math.inf


def _read_token(file: str) -> str:
    try:
        token = Path(file).read_text().strip()
    except OSError as error:
        raise Unreachable(f"the token file {file} cannot be read: {error.strerror}") from error
    if not token:
        raise Unreachable(f"the token file {file} is empty")
    return token


async def _run_plugin(context: Context, timeout: float) -> Body:
    plugin = context.user["exec"]
    name = f"the credential plugin {plugin.get('command')}"
    spec: Body = {"interactive": False}
    if plugin.get("provideClusterInfo"):
        spec["cluster"] = {key: value for key, value in context.cluster.items() if key != "extensions"}
    request = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
    env = {item["name"]: str(item["value"]) for item in dig_maps(plugin, "env")}
    try:
        process = await asyncio.create_subprocess_exec(
            str(plugin.get("command")),
            *map(str, plugin.get("args") or ()),
            env={**os.environ, **env, "KUBERNETES_EXEC_INFO": json.dumps(request)},
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        raise Unreachable(
            f"{name} cannot start: {error.strerror}; {plugin.get('installHint', 'install it')}"
        ) from error
    try:
        output, errors = await asyncio.wait_for(process.communicate(), timeout)
    except TimeoutError:
        raise Unreachable(f"{name} gave no answer in {timeout:g} s; log in by hand first") from None
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
    if process.returncode:
        raise Unreachable(f"{name} failed: {errors.decode(errors='replace').strip()[-300:]}")
    with suppress(ValueError):
        if _from_plugin(status := dig_map(json.loads(output), "status")):
            return status
    raise Unreachable(f"{name} printed no token or client certificate")


def _from_plugin(status: Body) -> Body:
    user = {"token": status["token"]} if status.get("token") else {}
    if status.get("clientCertificateData") and status.get("clientKeyData"):
        for field, name in (("client-certificate-data", "clientCertificateData"), ("client-key-data", "clientKeyData")):
            user[field] = base64.b64encode(status[name].encode()).decode()
    return user


def _expiry(status: Body) -> float:
    try:
        return datetime.fromisoformat(str(status.get("expirationTimestamp"))).timestamp()
    except ValueError:
        return math.inf  # until the server refuses it

"""Credentials that expire: exec plugins, token files and auth-providers.

The client library goes on anonymously when a plugin fails, gives it no deadline, and reads a token file once.
So they are resolved here, and the library gets the result.
"""

import asyncio
import base64
import json
import math
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from actuator.cluster import clock
from actuator.cluster.errors import Unreachable
from actuator.cluster.kubeconfig import Context
from actuator.cluster.limits import PLUGINS_AT_ONCE
from actuator.model.objects import Body, dig, dig_map, dig_maps
from actuator.process import NotStarted, Process, TimedOut

_REREAD_SECONDS = 60  # as in client-go
# A slow build can occupy all of the loop's own threads, and a login cannot wait for that.
_WAITERS = ThreadPoolExecutor(PLUGINS_AT_ONCE, "plugin")


async def resolve_user(context: Context, timeout: float, plugins: asyncio.Semaphore) -> tuple[Body, float]:
    """Return the kubeconfig user with fixed credentials, and the time at which they expire.

    `plugins` bounds how many run at once. A plugin's timeout starts when it does.
    """
    user = {key: value for key, value in context.user.items() if value}
    plugin, file, provider = (user.pop(key, None) for key in ("exec", "tokenFile", "auth-provider"))
    if file:
        return user | {"token": _read(file).decode(errors="replace").strip()}, clock.timestamp() + _REREAD_SECONDS
    if plugin and not _is_complete(user):  # as in client-go, fixed credentials outrank it
        async with plugins:
            status = await _run_plugin(context, timeout)
        return user | _from_plugin(status), _expiry(status)
    if provider and "token" not in user:
        # Refreshing it would spend the refresh token, and we never write to a kubeconfig.
        if not (token := dig(provider, "config", "id-token")):
            raise Unreachable(f"context {context.name} uses an auth-provider; replace that with an exec plugin")
        return user | {"token": token}, math.inf
    return user, math.inf


def _is_complete(user: Body) -> bool:
    fields = {key.removesuffix("-data") for key in user}
    return any(fields >= way for way in ({"token"}, {"username", "password"}, {"client-certificate", "client-key"}))


def _read(file: str) -> bytes:
    try:
        content = Path(file).read_bytes()
    except OSError as error:
        raise Unreachable(f"{file} cannot be read: {error.strerror}; correct the kubeconfig") from error
    if not content.strip():
        raise Unreachable(f"{file} is empty; correct the kubeconfig")
    return content


def _cluster_info(cluster: Body) -> Body:
    """Return the cluster in the form that an exec plugin is given."""
    info = {key: value for key, value in cluster.items() if key not in ("extensions", "certificate-authority")}
    if file := cluster.get("certificate-authority"):
        info.setdefault("certificate-authority-data", base64.b64encode(_read(file)).decode())
    for extension in dig_maps(cluster, "extensions"):
        if extension.get("name") == "client.authentication.k8s.io/exec":
            info["config"] = extension.get("extension")
    return info


async def _run_plugin(context: Context, timeout: float) -> Body:
    plugin = context.user["exec"]
    name = f"the credential plugin {plugin.get('command')}"
    spec: Body = {"interactive": False}
    if plugin.get("provideClusterInfo"):
        spec["cluster"] = _cluster_info(context.cluster)
    request = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
    env = {item["name"]: "" if item.get("value") is None else str(item["value"]) for item in dig_maps(plugin, "env")}
    command = [str(plugin.get("command")), *map(str, plugin.get("args") or ())]
    try:
        process = Process(
            command, env={**os.environ, **env, "KUBERNETES_EXEC_INFO": json.dumps(request)}, detached=True
        )
        done = await asyncio.get_running_loop().run_in_executor(_WAITERS, process.finish, timeout)
    except NotStarted as error:
        raise Unreachable(f"{name} cannot start: {error}; {plugin.get('installHint') or 'install it'}") from error
    except TimedOut:
        raise Unreachable(f"{name} gave no answer in {timeout:g} s; log in by hand first") from None
    except asyncio.CancelledError:
        process.kill()
        raise
    if done.returncode:
        raise Unreachable(f"{name} failed: {done.stderr.decode(errors='replace').strip()[-300:]}")
    with suppress(ValueError):
        if _from_plugin(status := dig_map(json.loads(done.stdout), "status")):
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

"""A key service or a webhook that is silent costs only what depends on it."""

import asyncio
import socket
import threading

import pytest

from actuator.model.sops import CannotDecrypt
from actuator.source.builders import sops as adapter
from tests.source.test_sops import _Vault
from tests.support.clusters import eventually
from tests.support.encrypted import secret
from tests.support.files import deployment, edge, everything, fleet, obj
from tests.support.many_clusters import StandIn
from tests.support.proxy import Server


class _StallingVault(_Vault):
    def do_PUT(self):  # noqa: N802, the name that http.server calls
        self.server.on_request()
        super().do_PUT()


@pytest.fixture
def vault(keys, monkeypatch):
    """A key service that answers while `is_up` is set, with `encrypted` to make a Secret for it."""
    monkeypatch.setenv("VAULT_TOKEN", "for-vault")
    monkeypatch.setattr(adapter, "_DEADLINE_SECONDS", 4)
    with Server(_StallingVault) as server:
        server.requests, server.is_up = 0, threading.Event()
        server.on_request = server.is_up.wait
        server.is_up.set()
        transit = ("--hc-vault-transit", f"{server.url}/v1/transit/keys/a")
        server.encrypted = lambda plain: keys.body(plain, keys=transit)
        yield server
        server.is_up.set()


@pytest.mark.slow
def test_secrets_of_a_silent_key_service_fail_alone(repo, vault, keys, tmp_path):
    secrets, was_there = [vault.encrypted(secret("vaulted", f"login-{number}")) for number in range(24)], []
    others = [deployment("shop"), keys.body(secret("shop"))]
    repo.commit(fleet=fleet(1), place=everything(1), secrets=secrets, others=others)
    with StandIn(tmp_path / "clusters", 1) as many:

        def stall():
            was_there.append(bool(many.request("wlc-1", "GET", "/apis/apps/v1/namespaces/shop/deployments/web")))
            vault.is_up.wait()

        vault.is_up.clear()
        repo.kubeconfig, vault.on_request = many.kubeconfig, stall
        result = repo.sync("--sops-key-service", vault.url, status=1)
        assert many.request("wlc-1", "GET", "/api/v1/namespaces/shop/secrets/login")
    assert "key service answers" in result.out
    assert set(was_there) == {True}
    assert keys.calls <= 6  # the local key's, four side by side, and one that goes on trying


@pytest.mark.slow
def test_a_silent_key_service_holds_up_no_other_key_and_is_used_again_once_it_answers(vault, keys):
    remote, local = [vault.encrypted(secret("shop")) for _ in range(5)], keys.body(secret("shop"))
    decryptor = adapter.Decryptor()

    async def attempt(body):
        try:
            return await decryptor.decrypt(body, [vault.url])
        except CannotDecrypt as error:
            return error

    async def story():
        vault.is_up.clear()
        stalled = [asyncio.create_task(attempt(body)) for body in remote]
        await asyncio.sleep(0.1)
        assert await attempt(local) == secret("shop")
        assert not any(task.done() for task in stalled)
        assert all(error.is_retryable for error in await asyncio.gather(*stalled))
        vault.is_up.set()
        for _ in range(600):
            if (outcome := await attempt(remote[0])) == secret("shop"):
                break
            await asyncio.sleep(0.1)
        assert outcome == secret("shop")

    asyncio.run(story())


def test_two_silent_webhooks_that_may_be_ignored_stop_no_write(live_repo, clusters, ns):
    """Each time is a fifth of its default: 2 s for a webhook, and 3 s for a request and for the Lease."""
    ours = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": [ns, "actuator-system"]}
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"]}
    path = "admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
    clusters[1].create(obj("v1", "Namespace", ns))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hook = {
            "clientConfig": {"url": f"https://127.0.0.1:{silent.getsockname()[1]}/"},
            "namespaceSelector": {"matchExpressions": [ours]},
            "rules": [rule | {"resources": ["deployments", "configmaps", "leases"]}],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Ignore",
            "timeoutSeconds": 2,
        }
        hooks = [hook | {"name": f"{name}.example.test"} for name in ("one", "two")]
        clusters[1].create(obj("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", ns, webhooks=hooks))
        try:
            url, probe = clusters[1].server + clusters[1].path("deployments", ns), {"dryRun": "All"}
            eventually(lambda: clusters[1].session.post(url, json=deployment(ns), params=probe).elapsed.seconds >= 4)
            options = ("--target", "wlc-1", "--request-timeout", "3s", "--lease-duration", "3s", "--no-events")
            live_repo.commit(app=deployment(ns), edge=edge(ns, 1)).sync(*options)
        finally:
            clusters[1].delete(path, None, ns)
    assert clusters[1].get("deployments", ns, "web")

"""Kubeconfigs mean what they mean to kubectl, and a failed login is never an anonymous one."""

import base64
import json
import ssl
import sys
import time
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.files import config_map, edge
from tests.support.proxy import Handler, Server

ONE = ("--target", "wlc-1")


def use(live_repo, proxy, clusters, user, **cluster):
    context = {"cluster": proxy.contexts["wlc-1"]["cluster"] | cluster, "user": user}
    clusters.kubeconfig_with(live_repo.kubeconfig, {**proxy.contexts, "wlc-1": context})


class _Recorder(Handler):
    def serve(self, _):
        self.server.requests.append(self.path)
        self.answer(403, b"{}")


@pytest.fixture
def recorder():
    """A server that only notes what it is asked, for tests in which nothing may be sent."""
    with Server(_Recorder) as server:
        server.requests = []
        yield server


def failed_sync(repo, user, cluster):
    """Syncs wlc-1 with this user and cluster as its context, and returns the output."""
    config = {
        "clusters": [{"name": "wlc-1", "cluster": cluster}],
        "users": [{"name": "wlc-1", "user": user}],
        "contexts": [{"name": "wlc-1", "context": {"cluster": "wlc-1", "user": "wlc-1"}}],
    }
    repo.kubeconfig = repo.folder.with_name("kubeconfig")
    repo.kubeconfig.write_text(json.dumps(config))
    return repo.commit().sync(*ONE, "--request-timeout", "2s", status=1).out


def plugin(program):
    api_version = "client.authentication.k8s.io/v1"
    return {"exec": {"apiVersion": api_version, "command": sys.executable, "args": ["-S", "-c", program]}}


SHORT_LIVED = """
import datetime, json, os, time
assert json.loads(os.environ["KUBERNETES_EXEC_INFO"])["kind"] == "ExecCredential"
end = time.time() + 1
expiry = datetime.datetime.fromtimestamp(end, datetime.UTC).isoformat()
print(json.dumps({"status": {"token": str(end), "expirationTimestamp": expiry}}))
"""


def test_a_plugins_token_is_renewed_as_it_expires(live_repo, proxy, clusters, ns):
    use(live_repo, proxy, clusters, plugin(SHORT_LIVED))
    proxy.rule = lambda request: time.sleep(0.2)
    live_repo.commit(app=config_map(ns), edge=edge(ns, 1)).sync(*ONE)
    assert len({request.authorization for request in proxy.requests}) > 1


def test_a_rotated_token_file_is_read_again(live_repo, proxy, clusters, ns, tmp_path):
    def rotate(request):
        (tmp_path / "token").write_text("new\n")
        return None if request.authorization == "Bearer new" else 401

    (tmp_path / "token").write_text("old\n")
    use(live_repo, proxy, clusters, {"tokenFile": "token"})
    proxy.rule = rotate
    live_repo.commit(app=config_map(ns), edge=edge(ns, 1)).sync(*ONE)
    assert [request.authorization for request in proxy.requests[:2]] == ["Bearer old", "Bearer new"]


@pytest.mark.parametrize(
    ("user", "expected"),
    [
        (plugin("raise SystemExit('please log in')"), "failed: please log in"),
        (plugin("print('{}')"), "printed no token"),
        (plugin("import time; time.sleep(60)"), "gave no answer in 2 s"),
        ({"exec": {"command": "no-such-plugin"}}, "cannot start"),
        ({"tokenFile": "missing"}, "cannot be read"),
        ({"auth-provider": {"name": "azure"}}, "replace that with an exec plugin"),
        ({"token": "t", "as-uid": "7"}, "impersonation"),
    ],
)
def test_failed_credentials_never_mean_an_anonymous_request(repo, recorder, user, expected):
    assert expected in failed_sync(repo, user, {"server": recorder.url})
    assert recorder.requests == []


@pytest.mark.parametrize(
    ("server", "proxy_scheme", "expected"),
    [("http://cluster.test", "http", "would travel unencrypted"), ("https://cluster.test", "socks5", "SOCKS")],
)
def test_a_connection_that_cannot_be_made_as_written_is_refused(repo, recorder, server, proxy_scheme, expected):
    cluster = {"server": server, "proxy-url": recorder.url.replace("http", proxy_scheme)}
    assert expected in failed_sync(repo, {"token": "t"}, cluster)
    assert recorder.requests == []


@pytest.mark.parametrize(
    "user",
    [
        {"token": "mine", **plugin("raise SystemExit(1)")},
        {"username": "no-password", **plugin('print(\'{"status": {"token": "mine"}}\')')},
        {"auth-provider": {"name": "oidc", "config": {"id-token": "mine", "refresh-token": "kept"}}},
    ],
)
def test_of_several_credentials_kubectls_choice_is_used(live_repo, proxy, clusters, user):
    use(live_repo, proxy, clusters, user)
    live_repo.commit().sync(*ONE)
    assert {request.authorization for request in proxy.requests} == {"Bearer mine"}


TOLD = """
import json, os
cluster = json.loads(os.environ["KUBERNETES_EXEC_INFO"])["spec"]["cluster"]
print(json.dumps({"status": {"token": cluster["config"]["audience"] + "." + cluster["certificate-authority-data"]}}))
"""


def test_a_plugin_is_told_of_its_cluster(live_repo, proxy, clusters, tmp_path):
    (tmp_path / "ca").write_text("abc")
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "shop"}}]
    user = {"exec": {**plugin(TOLD)["exec"], "provideClusterInfo": True}}
    use(live_repo, proxy, clusters, user, **{"certificate-authority": "ca", "extensions": extensions})
    live_repo.commit().sync(*ONE)
    assert proxy.requests[0].authorization == "Bearer shop.YWJj"


class Certificate:
    def __init__(self, name, issuer=None, is_ca=False):
        self.key, self.name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={name}")
        issuer, now, day = issuer or self, datetime.now(UTC), timedelta(days=1)
        signed = (
            x509.CertificateBuilder(issuer.name, self.name, self.key.public_key(), 1, now - day, now + day)
            .add_extension(x509.BasicConstraints(is_ca, None), critical=True)
            .add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
            .sign(issuer.key, hashes.SHA256())
        )
        pem = serialization.Encoding.PEM
        self.public = signed.public_bytes(pem)
        self.private = self.key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


def test_client_certificates_and_an_intermediate_ca_work_and_no_key_stays_on_disk(
    live_repo, proxy, clusters, tmp_path, monkeypatch
):
    def encoded(data):
        return base64.b64encode(data).decode()

    root = Certificate("root", is_ca=True)
    middle = Certificate("middle", root, is_ca=True)
    server, client = Certificate("api.test", middle), Certificate("client", root)
    (tmp_path / "server.pem").write_bytes(server.private + server.public)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cadata=root.public.decode())
    tls.load_cert_chain(tmp_path / "server.pem")
    tls.verify_mode = ssl.CERT_REQUIRED
    proxy.tls = tls
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temporary"))
    user = {"client-certificate-data": encoded(client.public), "client-key-data": encoded(client.private)}
    address = {"server": f"https://127.0.0.1:{proxy.server_port}/wlc-1", "tls-server-name": "api.test"}

    use(live_repo, proxy, clusters, user, **address, **{"certificate-authority-data": encoded(middle.public)})
    live_repo.commit().sync(*ONE)
    assert not any(b"PRIVATE KEY" in file.read_bytes() for file in (tmp_path / "temporary").iterdir())

    use(live_repo, proxy, clusters, user, **address, **{"certificate-authority-data": encoded(client.public)})
    assert "check the certificates of context wlc-1" in live_repo.sync(*ONE, status=1).out

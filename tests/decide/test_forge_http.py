"""How requests reach a forge."""

import base64
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from actuator.forge.http import ForgeFailure, Http
from tests.support.proxy import Handler, Server


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f'["{self.path}", "{self.headers["Authorization"]}"]'.encode())


@pytest.mark.parametrize("bypassed", [False, True])
def test_the_environment_chooses_the_proxy_and_netrc_is_ignored(tmp_path, monkeypatch, bypassed):
    with HTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        site = f"http://127.0.0.1:{server.server_port}"
        (tmp_path / "netrc").write_text("default login me password other\n")
        monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
        monkeypatch.setenv("http_proxy", site.removeprefix("http://"))
        monkeypatch.setenv("no_proxy", "127.0.0.1" if bypassed else "")
        target = "/a%2Fb" if bypassed else f"{site}/a%2Fb"  # a proxy is sent the whole URL
        assert Http(site, "token").send("GET", "/a%2Fb") == [target, "Bearer token"]


def test_a_token_that_is_echoed_where_the_answer_is_cut_does_not_show():
    class Refusing(Handler):
        def serve(self, body):
            self.answer(401, b"." * 290 + b"hunter2hunter2")

    with Server(Refusing) as server, pytest.raises(ForgeFailure, match="gave 401") as raised:
        Http(server.url, "hunter2hunter2").send("GET", "/")
    assert "hunter2" not in str(raised.value)


def test_a_proxy_gets_its_login_and_a_refusal_does_not_show_it(monkeypatch):
    logins = []

    class Refusing(Handler):
        def serve(self, body):
            logins.append(self.headers["Proxy-Authorization"])
            self.answer(407, b"who?")

    with Server(Refusing) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.replace("://", "://me:hunter%402@"))
        monkeypatch.setenv("no_proxy", "")
        with pytest.raises(ForgeFailure, match="gave 407") as raised:
            Http(proxy.url, "token").send("POST", "/")
    assert logins == [f"Basic {base64.b64encode(b'me:hunter@2').decode()}"]
    assert "hunter" not in str(raised.value)


@pytest.mark.parametrize(("proxy", "token"), [("http://me:hunter/2@127.0.0.1", "token"), ("", "hunter\n2")])
def test_a_malformed_proxy_or_token_is_not_quoted(monkeypatch, proxy, token):
    monkeypatch.setenv("http_proxy", proxy)
    monkeypatch.setenv("no_proxy", "")
    with Server(Handler) as server, pytest.raises(ForgeFailure, match="is not valid") as raised:
        Http(server.url, token).send("POST", "/")
    assert "hunter" not in str(raised.value)

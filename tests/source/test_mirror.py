"""A mirror heals, and a fetch that fails leaves it as good as it was."""

import os
import shutil
import socket
from datetime import UTC, datetime

import pytest

from actuator.model.report import Report
from actuator.snapshot import Snapshots
from actuator.source.checkout import open_checkout
from actuator.source.git import GitFailure
from actuator.source.git.status_repo import StatusRepo
from tests.support.files import config_map
from tests.support.proxy import Handler, Server
from tests.support.repos import git


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_cache_that_is_removed_is_made_again(repo, cache):
    checkout = open_checkout(f"file://{repo.commit().folder}")
    snapshots = Snapshots(checkout)
    old = snapshots.head().commit
    shutil.rmtree(cache)
    assert snapshots.head().commit == old
    new = repo.commit(app=config_map("a")).head
    shutil.rmtree(cache)
    assert snapshots.contains(new, old)


def test_reports_go_on_after_the_cache_is_removed(tmp_path, cache):
    git(tmp_path, "init", "--bare", "status")
    status = StatusRepo(f"file://{tmp_path}/status")
    for commit in ("a" * 40, "b" * 40):
        status.write("fleet", Report(cluster="wlc-1", commit=commit, time=datetime.now(UTC)))
        shutil.rmtree(cache)
    assert StatusRepo(status.url).read("fleet", "wlc-1").commit == "b" * 40


def test_a_fetch_that_finds_no_room_leaves_the_mirror_as_it_was(repo, cache, tmp_path, monkeypatch):
    older, old = repo.commit().head, repo.commit(app=config_map("a")).head
    checkout = open_checkout(f"file://{repo.folder}")
    assert checkout.head() == old
    files = set(cache.rglob("*"))
    repo.commit({"large.bin": os.urandom(200_000)})
    (tmp_path / "git").write_text(f'#!/bin/sh\ntrap "" XFSZ\nulimit -f 50\nexec {shutil.which("git")} "$@"\n')
    (tmp_path / "git").chmod(0o755)
    with monkeypatch.context() as patch:
        patch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
        with pytest.raises(GitFailure, match="too large"):
            checkout.head()
        snapshots = Snapshots(checkout)
        assert (snapshots.at(old).commit, snapshots.contains(old, older)) == (old, True)
    assert [file for file in set(cache.rglob("*")) - files if file.stat().st_size > 10_000] == []
    assert checkout.head() == repo.head


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["http", "https", "ssh", "git"])
def test_a_git_server_that_goes_silent_is_given_up(scheme, cache, monkeypatch):
    if scheme == "ssh" and not shutil.which("ssh"):
        pytest.skip("ssh is not on PATH")
    monkeypatch.setenv("GIT_SSH_COMMAND", f"ssh -F {os.devnull}")
    monkeypatch.setattr("actuator.source.git.remote._PATIENT_SILENT_SECONDS", 1)
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        pytest.raises(GitFailure, match=r"too slow|timed out|no answer"),
    ):
        open_checkout(f"{scheme}://127.0.0.1:{silent.getsockname()[1]}/fleet").head()


@pytest.mark.slow
def test_a_fetch_that_is_only_slow_goes_on(repo, cache, tmp_path, monkeypatch):
    monkeypatch.setattr("actuator.source.git.remote._PATIENT_SILENT_SECONDS", 2)
    (tmp_path / "git").write_text(
        f'#!/bin/sh\ncase "$*" in *" fetch "*) sleep 5;; esac\nexec {shutil.which("git")} "$@"\n'
    )
    (tmp_path / "git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert open_checkout(f"file://{repo.commit().folder}", "main").head() == repo.head


def test_the_remedy_for_a_refused_login_names_a_password_that_outranks_the_token(cache):
    class Refuser(Handler):
        def serve(self, _):
            self.answer(401, b"no", {"WWW-Authenticate": "Basic"})

    with Server(Refuser) as server:
        for login, names_it in (("", False), ("bot:expired@", True)):
            with pytest.raises(GitFailure, match="set ACTUATOR_TOKEN") as raised:
                open_checkout(server.url.replace("//", f"//{login}")).head()
            assert ("out of the URL" in str(raised.value)) == names_it

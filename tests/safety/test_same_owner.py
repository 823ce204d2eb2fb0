"""Two repos with one owner, and one repo with two addresses or two names."""

import pytest

from actuator.source.address import address_of
from actuator.source.checkout import open_checkout
from tests.support.files import config_map, edge, fleet, job
from tests.support.repos import Repo

ONE = ("--target", "wlc-1")


def fork(repo, folder):
    """A repo with the same history, and a remote of its own."""
    copy = Repo(folder, clone=repo.folder)
    copy.kubeconfig = repo.kubeconfig
    copy.git("remote", "remove", "origin")
    copy.bare_copy(folder.with_suffix(".git"))
    return copy


def pushed(repo, **files):
    repo.commit(**files).git("push", "--force")
    return repo


@pytest.mark.parametrize("is_forked_after_deploying", [False, True])
def test_a_second_repo_with_the_same_owner_deletes_nothing(
    live_repo, clusters, ns, tmp_path, is_forked_after_deploying
):
    first = fork(live_repo.commit(edge=edge(ns, 1)), tmp_path / "first")
    pushed(first, app=config_map(ns, "first")).sync(*ONE)
    second = fork(first if is_forked_after_deploying else live_repo, tmp_path / "second")
    pushed(second, app=config_map(ns, "second"))
    for options in ((), ("--adopt", "--allow-deletes", "--rollback")):
        assert "a name of its own in actuator.yaml" in second.sync(*ONE, *options, status=1).out
    assert clusters[1].names("configmaps", ns) == ["first"]

    pushed(second, actuator={"name": ns}).sync(*ONE, "--adopt")
    assert clusters[1].names("configmaps", ns) == ["first", "second"]
    first.git("reset", "--hard", "HEAD~1")
    pushed(first, app=config_map(ns, "rewritten")).sync(*ONE)
    assert clusters[1].names("configmaps", ns) == ["rewritten", "second"]


def test_two_folders_of_one_repo_cannot_share_a_name(live_repo, clusters, ns):
    for team in ("one", "two"):
        files = {"actuator": {"name": ns}, "all": [*fleet(), edge(ns, 1), config_map(ns, team)]}
        live_repo.commit({f"{team}/{name}.yaml": content for name, content in files.items()})
    live_repo.sync(*ONE, "--path", "one")
    assert "a name of its own" in live_repo.sync(*ONE, "--path", "two", status=1).out
    assert clusters[1].names("configmaps", ns) == ["one"]


def test_a_repo_goes_on_after_its_first_push_and_after_a_move_that_it_lists(live_repo, clusters, ns, tmp_path):
    live_repo.commit(app=config_map(ns, "local"), edge=edge(ns, 1)).sync(*ONE)
    published = fork(live_repo, tmp_path / "published")
    pushed(published, app=config_map(ns, "published")).sync(*ONE)
    moved = fork(published, tmp_path / "moved")
    moved.sync(*ONE)
    moved.sync(*ONE, "--allow-deletes", status=1)
    pushed(moved, app=config_map(ns, "moved")).run("status", *ONE)
    advice = moved.sync(*ONE, status=1).out.partition("write ")[2].partition(" there")[0]
    assert clusters[1].names("configmaps", ns) == ["published"]
    pushed(moved, actuator=advice).sync(*ONE)
    assert clusters[1].names("configmaps", ns) == ["moved"]
    assert "same owner" in pushed(fork(moved, tmp_path / "fork"), app=None).sync(*ONE, status=1).out


def test_a_new_name_deletes_nothing_and_runs_no_job_again(live_repo, clusters, ns):
    cluster, app = clusters[1], [config_map(ns), job(ns, ttlSecondsAfterFinished=3600)]
    live_repo.commit(app=app, edge=edge(ns, 1)).sync(*ONE)
    cluster.delete("jobs", ns, "once")
    before = cluster.uid("configmaps", ns, "settings")
    assert "former name" in live_repo.commit(actuator={"name": ns}).sync(*ONE, status=3).out
    live_repo.sync(*ONE, "--adopt")
    settings = cluster.get("configmaps", ns, "settings")["metadata"]
    assert (settings["uid"], settings["labels"]["actuator.dev/owner"]) == (before, ns)
    assert cluster.names("jobs", ns) == []


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("https://user:token@git.example.com/Acme/fleet.git", "acme/fleet"),
        ("git@work-alias:acme/fleet.git", "acme/fleet"),
        ("ssh://git@git.example.com:2222/acme/fleet/", "acme/fleet"),
        ("https://git.example.com/scm/acme/fleet.git", "acme/fleet"),
        ("https://git.example.com/acme/shop/_git/fleet", "acme/shop/fleet"),
        ("git@git.example.com:v3/acme/shop/fleet", "acme/shop/fleet"),
        ("file:///srv/fleet.git", "srv/fleet"),
        ("/srv/fleet/.git", "srv/fleet"),
    ],
)
def test_every_way_to_write_a_remote_gives_one_address(repo, url, address):
    repo.git("remote", "add", "origin", url)
    assert address_of(open_checkout(str(repo.folder))).text == address

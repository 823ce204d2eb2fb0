"""Pull requests on a real Gitea, and on stand-ins for GitHub and GitLab."""

import re
from types import SimpleNamespace

import pytest

from actuator.forge import open_forge
from tests.support.files import deployment, fleet, policy
from tests.support.forges import TOKEN, StandIn
from tests.support.groups import sized_fleet, with_groups
from tests.support.repos import actuator

BRANCH = "actuator/decide"


class RealGitea:
    def __init__(self, gitea, repo):
        self.project, self.token = gitea.project(repo), gitea.tokens["bot"]
        self.url, self.options = self.project.url, ("--forge", "gitea")

    def states(self):
        return ["merged" if pull["merged"] else pull["state"] for pull in self.project.pulls()]

    def body(self, number):
        return self.project.pulls()[number - 1]["body"]

    def close(self, number):
        self.project.call("PATCH", f"/pulls/{number}", {"state": "closed"})

    def describe(self, number, body):
        self.project.call("PATCH", f"/pulls/{number}", {"body": body})

    def comments(self, number):
        return [comment["body"] for comment in self.project.call("GET", f"/issues/{number}/comments")]

    def chat(self, number):
        self.project.call("POST", f"/issues/{number}/comments", {"body": "looks fine"})


class Faked:
    def __init__(self, server, url):
        self.server, self.url, self.options, self.token = server, url, server.options, TOKEN

    def states(self):
        return [pull["state"] for pull in self.server.pulls]

    def body(self, number):
        return self.server.pulls[number - 1]["body"]

    def close(self, number):
        self.server.pulls[number - 1]["state"] = "closed"

    def describe(self, number, body):
        self.server.pulls[number - 1]["body"] = body

    def comments(self, number):
        return [comment["body"] for comment in self.server.comments if comment["pull"] == number]

    def chat(self, number):
        self.server.comments.append({"id": len(self.server.comments) + 1, "pull": number, "body": "looks fine"})


@pytest.fixture(params=[pytest.param("gitea", marks=pytest.mark.slow), "github", "gitlab"])
def forge(request, repo, tmp_path, monkeypatch):
    with_groups(repo.write(fleet=sized_fleet(2, 4, 1)), g=(3, 1)).commit()
    (tmp_path / "token").touch()
    monkeypatch.setenv("ACTUATOR_TOKEN_FILE", str(tmp_path / "token"))
    with StandIn(request.param, tmp_path / "remote") as server:
        if request.param == "gitea":
            found = RealGitea(request.getfixturevalue("gitea"), repo)
        else:
            found = Faked(server, repo.bare_copy(tmp_path / "remote"))
        (tmp_path / "token").write_text(f"{found.token}\n")
        yield found


def run(forge, status=0):
    result = actuator("decide", "--repo", forge.url, "--offline", "--pr", *forge.options, status=status)
    assert forge.token not in result.text
    return result.text


def tip(repo):
    return repo.git("ls-remote", "origin", BRANCH).split()[0]


def land(repo, *cpus):
    repo.commit(fleet=sized_fleet(*cpus)).git("push")


def test_one_pull_request_follows_the_proposal_and_a_rejection_is_remembered(forge, repo):
    assert "Opened" in run(forge)
    assert "policy/g: wlc-1 -> wlc-2" in forge.body(1)
    first = tip(repo)
    assert "is up to date" in run(forge)
    assert tip(repo) == first

    land(repo, 2, 1, 4)
    assert "Updated" in run(forge)
    assert "wlc-1 -> wlc-3" in forge.body(1)
    repo.git("fetch")
    assert repo.git("rev-parse", f"origin/{BRANCH}^") == repo.head

    land(repo, 9, 1, 4)
    assert "which is moot" in run(forge)
    land(repo, 2, 1, 4)
    assert "Opened" in run(forge)  # our own closing was no rejection

    forge.close(2)
    land(repo, 2, 4, 1)
    assert "Opened" in run(forge)
    forge.close(3)
    land(repo, 2, 1, 5)
    assert "Not raised again" in run(forge)
    assert forge.states() == ["closed"] * 3

    repo.commit(fleet=sized_fleet(2, 1, 5, wlc_1={"evictAfter": "2020-01-01T00:00:00Z"})).git("push")
    assert "Opened" in run(forge)  # the same move, but now a failover


def test_a_branch_that_a_person_pushed_to_is_left_alone(forge, repo):
    run(forge)
    repo.git("fetch")
    repo.git("switch", BRANCH)
    repo.git("commit", "--amend", "--no-edit")
    repo.git("push", "--force")
    theirs = repo.head
    repo.git("switch", "main")
    land(repo, 9, 9, 9)
    assert "a person has pushed to it" in run(forge)
    assert (tip(repo), forge.states()) == (theirs, ["open"])


def test_a_push_after_closing_is_not_overwritten(forge, repo):
    run(forge)
    run(forge)  # a stand-in notes the branch's tip when it is asked
    forge.close(1)
    repo.git("fetch")
    repo.git("switch", BRANCH)
    repo.commit().git("push")
    theirs = repo.head
    repo.git("switch", "main")
    land(repo, 2, 1, 4)
    assert "a person has pushed to it" in run(forge)
    assert tip(repo) == theirs


def test_a_rejection_can_be_undone_as_the_message_says(forge):
    run(forge)
    forge.close(1)
    assert "delete the first line of its description" in run(forge)
    forge.describe(1, forge.body(1).partition("\n")[2])
    assert "Opened" in run(forge)


def test_a_long_name_still_makes_a_title(forge, repo):
    name = "x" * 250
    repo.commit(long=[policy("long", name), deployment("long")], fleet=sized_fleet(9, 9, 9)).git("push")
    assert "Opened" in run(forge)


@pytest.mark.parametrize("forge", [pytest.param("gitea", marks=pytest.mark.slow)], indirect=True)
def test_a_renamed_repo_is_named(forge):
    forge.project.call("PATCH", "", {"name": f"{forge.project.name}-renamed"})
    assert re.search(r"gave 30\d: \S+-renamed/pulls.*the repo may have moved", run(forge, status=1))


@pytest.mark.parametrize("forge", ["github"], indirect=True)
def test_a_secondary_rate_limit_is_waited_out(forge, monkeypatch):
    waits = []
    monkeypatch.setattr("actuator.forge.http.time", SimpleNamespace(sleep=waits.append))
    forge.server.faults = [(403, {"message": "You have exceeded a secondary rate limit."})]
    assert "Opened" in run(forge)
    assert waits == [60]


@pytest.mark.parametrize(
    ("remote", "api"),
    [
        ("git@github.com:acme/fleet.git", "https://api.github.com/repos/acme/fleet"),
        ("ssh://git@ssh.github.com:443/acme/fleet.git", "https://api.github.com/repos/acme/fleet"),
        ("https://acme.ghe.com/acme/fleet", "https://api.acme.ghe.com/repos/acme/fleet"),
        ("https://bot@github.acme.test/acme/fleet.git", "https://github.acme.test/api/v3/repos/acme/fleet"),
        ("git@gitlab.acme.test:acme/edge/fleet.git", "https://gitlab.acme.test/api/v4/projects/acme%2Fedge%2Ffleet"),
        ("https://gitea.acme.test/git/acme/fleet.git", "https://gitea.acme.test/git/api/v1/repos/acme/fleet"),
    ],
)
def test_the_api_is_found_from_the_remote(remote, api):
    assert open_forge(remote, None, TOKEN).address == api


def test_a_pull_request_stays_while_its_cluster_is_unknown(forge, repo):
    run(forge)
    repo.commit(fleet=sized_fleet(2, 4, 1, wlc_2={"allocatable": None})).git("push")
    assert "wlc-2 cannot be observed just now" in run(forge)
    assert forge.states() == ["open"]


def test_diff_keeps_one_comment_up_to_date(forge, repo, monkeypatch):
    run(forge)
    for _ in range(3):
        forge.chat(1)
    monkeypatch.setenv("GITHUB_REF", "refs/pull/1/merge")
    for revision in (BRANCH, BRANCH, "main"):
        actuator("diff", "--repo", forge.url, "--from", "main", "--to", revision, "--comment", *forge.options)
        [ours] = [body for body in forge.comments(1) if body != "looks fine"]
        assert ("1 move on 2 clusters" if revision == BRANCH else "No cluster changes") in ours


@pytest.mark.parametrize("forge", ["github"], indirect=True)
def test_each_fleet_of_a_repo_keeps_its_own_comment(forge, repo):
    forge.server.add_pull(BRANCH)
    repo.commit({"east/fleet.yaml": fleet(), "west/fleet.yaml": fleet()}).git("push")
    for path in ("east", "west", "east"):
        options = ("--path", path, "--from", "main", "--comment", "--pull-request", 1)
        actuator("diff", "--repo", forge.url, *options, *forge.options)
    assert len(forge.comments(1)) == 2


def test_a_missing_or_wrong_token_is_named(forge, tmp_path, monkeypatch):
    (tmp_path / "token").write_text("wr0ng-token")
    text = run(forge, status=1)
    assert "ACTUATOR_TOKEN" in text
    assert "wr0ng-token" not in text
    monkeypatch.delenv("ACTUATOR_TOKEN_FILE")
    assert "ACTUATOR_TOKEN" in run(forge, status=None)


@pytest.mark.parametrize("forge", ["github", "gitlab"], indirect=True)
def test_rate_limits_server_errors_and_forks(forge):
    forge.server.add_pull(BRANCH, fork=True)
    forge.server.faults = ["rate limit", (502, b"<html>")]
    assert "Opened" in run(forge)
    forge.server.faults = [(404, b"<html>")]
    assert "gave 404" in run(forge, status=1)
    assert forge.states() == ["open", "open"]


@pytest.mark.parametrize("forge", ["github", "gitlab"], indirect=True)
def test_history_asks_the_forge_who_merged(forge, repo):
    forge.server.add_pull("feature", state="merged")["merge_commit"] = repo.head
    [event] = repo.run("history", "-o", "json", *forge.options).json["events"]
    assert (event["mergedBy"], event["pullRequest"]) == ("reviewer", 1)

"""A question about a few days costs the same however long the record and the branch are."""

from datetime import UTC, datetime, timedelta

import pytest

from actuator.audit import ran
from actuator.model.events import ClusterEvent, EventType, Involved
from actuator.model.objects import ObjectId
from actuator.model.record import Addition, RecordHead
from actuator.source.git.record import RecordRepo
from tests.support.files import config_map, edge
from tests.support.repos import git

NOW = datetime.now(UTC)
YESTERDAY = f"{NOW - timedelta(1):%Y-%m-%d}"


def with_record(repo, folder, days):
    """Gives each day an event at an old commit, and has the last commit arrive today. Returns the options to ask."""
    old = repo.commit(actuator={"name": "fleet"}, place=edge("shop", 1), app=config_map("shop")).head
    for _ in range(8):
        repo.commit()

    def event(days_ago, kind, commit, name="daily"):
        objects = [Involved(object=ObjectId("", "ConfigMap", "shop", name))] if kind is EventType.APPLIED else []
        return ClusterEvent(time=NOW - timedelta(days_ago), cluster="wlc-1", commit=commit, type=kind, objects=objects)

    events = [event(days, EventType.APPLIED, old, "ancient")]
    events += [
        event(ago, EventType.APPLIED, old if ago > 1 else repo.git("rev-parse", "HEAD~")) for ago in range(days, 0, -1)
    ]
    events += [event(0, EventType.ARRIVED, repo.head), event(0, EventType.HEALTHY, repo.head)]
    git(folder, "init", "--bare", "status")
    RecordRepo(f"file://{folder}/status").append({("fleet", "wlc-1"): Addition(RecordHead(), events)})
    return "--ran", "--status-repo", f"file://{folder}/status", "-o", "json"


@pytest.fixture
def read(monkeypatch):
    """The days of the record, and the commits of the branch, that have been read."""
    found, events_on, main_line = {"days": [], "commits": []}, RecordRepo.events_on, ran.main_line

    def counted_line(*arguments):
        found["commits"] += (commits := main_line(*arguments))
        return commits

    monkeypatch.setattr(RecordRepo, "events_on", lambda *asked: found["days"].append(asked[-1]) or events_on(*asked))
    monkeypatch.setattr(ran, "main_line", counted_line)
    monkeypatch.setattr(ran, "_COMMITS_IN_A_PAGE", 3)
    return found


@pytest.mark.parametrize("days", [36, 365])
def test_only_the_days_and_commits_that_are_asked_about_are_read(repo, tmp_path, read, days):
    options = with_record(repo, tmp_path, days)

    def ask(*question):
        read.update(days=[], commits=[])
        answer = repo.run("history", *options, *question).json
        assert (len(read["days"]), len(read["commits"]) <= 3) == (2, True)
        return answer

    assert [event["type"] for event in ask("--since", YESTERDAY)["ran"]] == ["applied", "arrived", "healthy"]
    assert ask("--since", YESTERDAY, "configmap/settings")["ran"] == []
    assert ask("--commit", "HEAD")["clusters"][0]["healthy"]


def test_a_quiet_subject_is_told_from_a_mistyped_one_and_old_commits_are_found(repo, tmp_path, read):
    options = with_record(repo, tmp_path, 10)
    assert repo.run("history", *options, "--since", YESTERDAY, "configmap/ancient").json["ran"] == []
    assert "nothing on" in repo.run("history", *options, "--since", YESTERDAY, "configmap/anicent", status=2).err
    [arrival] = repo.run("history", *options, "--commit", "HEAD~8").json["clusters"]
    assert arrival["withCommit"] == repo.head

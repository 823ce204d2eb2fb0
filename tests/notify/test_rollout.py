"""What is said of a commit, given the clusters' statuses."""

import re

import pytest

from actuator.model.rollout import RolloutState
from actuator.service.rollout import (
    Member,
    invalid_rollout,
    may_replace,
    overtaken_rollout,
    rollout_of,
    with_frozen_tenants,
)
from actuator.views.rollout import comment, description
from tests.notify.values import LATER, NEW, OLD, condition, member

BEHIND = {"commit": OLD, "is_current": False}


@pytest.mark.parametrize(
    ("other", "stage", "state"),
    [
        (member(), "healthy", "success"),
        (member(commit=OLD), "healthy", "success"),  # the commit asks nothing new of it
        (Member("one", None), "progressing", "pending"),
        (member(desired=OLD), "progressing", "pending"),
        (member(**BEHIND), "progressing", "pending"),
        (member(**BEHIND, blocked="why", wave=2), "blocked", "pending"),
        (member(**BEHIND, blocked="its agent is behind", wave=2, is_pulled=True), "progressing", "pending"),
        (member(**BEHIND, error="no answer"), "unreachable", "pending"),
        (member(**BEHIND, paused=True), "paused", "success"),
        (member(**BEHIND, paused=True, error="no answer"), "paused", "success"),
        (member(condition("rejected")), "failed", "failure"),
        (member(condition("failed")), "failed", "failure"),
        (member(condition("held")), "held", "pending"),
        (member(condition("unknown")), "progressing", "pending"),
        (member(condition("progressing")), "progressing", "pending"),
        (member(condition("waiting")), "progressing", "pending"),
        *[(member(condition(kind, OLD)), "inherited", "success") for kind in ("rejected", "progressing", "held")],
        (member(condition("failed", OLD), commit=OLD), "inherited", "success"),
        (member(condition("waiting", OLD), commit=OLD), "progressing", "pending"),  # not yet reconciled again
        (member(condition("failed", OLD), **BEHIND), "progressing", "pending"),
        (member(condition("failed", OLD), condition("progressing", name="db")), "progressing", "pending"),
        (member(condition("failed", OLD), condition("failed", name="db")), "failed", "failure"),
    ],
)
def test_a_commit_answers_for_what_it_changed(other, stage, state):
    rollout = rollout_of(NEW, [member(name="fine"), other])
    assert ([found for found, names in rollout.clusters if "one" in names], rollout.state) == ([stage], state)
    assert f"{1 + (stage == 'healthy')} of 2" in description(rollout)
    assert stage == "healthy" or re.search(r"\bone\b", comment(rollout, "actuator"))


@pytest.mark.parametrize(
    ("members", "pending", "before", "state"),
    [
        ([member()], ["g"], [], "pending"),
        ([member()], ["g"], ["g"], "success"),
        ([member(condition("failed"))], ["g"], [], "failure"),
        ([member(paused=True)], [], [], "pending"),
        ([], [], [], "success"),  # a shard that has no cluster
    ],
)
def test_what_runs_nowhere_is_not_called_a_success(members, pending, before, state):
    assert rollout_of(NEW, members, pending, before).state == state


@pytest.mark.parametrize(
    ("found", "state"),
    [
        (condition("failed"), "failure"),
        (condition("failed", LATER), "overtaken"),
        (condition("progressing"), "overtaken"),
    ],
)
def test_an_overtaken_commit_ends_and_can_still_fail(found, state):
    assert overtaken_rollout(NEW, LATER, [member(found)]).state == state


@pytest.mark.parametrize(
    ("rollout", "replaces"),
    [
        (rollout_of(NEW, [Member("one", None)]), set()),
        (rollout_of(NEW, [member(error="down")]), {"pending", "overtaken"}),
        (overtaken_rollout(NEW, LATER, [member(condition("failed"))]), {"pending", "overtaken"}),
        (rollout_of(NEW, [member()]), set(RolloutState)),
        (invalid_rollout(NEW, ["why"]), set(RolloutState)),
    ],
)
def test_a_verdict_is_not_taken_back(rollout, replaces):
    assert {said for said in (None, *RolloutState) if may_replace(said, rollout)} == {None, *replaces}


@pytest.mark.parametrize(
    ("before", "state", "replaces_success"),
    [
        ({}, "failure", True),
        ({"shop": ["other"]}, "failure", True),
        ({"shop": ["why"]}, "success", True),
        (None, "failure", False),
    ],
)
def test_only_the_commit_that_freezes_a_tenant_fails_for_it(before, state, replaces_success):
    rollout = with_frozen_tenants(rollout_of(NEW, [member()]), {"shop": ["why"]}, before)
    assert (rollout.state, may_replace(RolloutState.SUCCESS, rollout)) == (state, replaces_success)
    assert "shop" in comment(rollout, "actuator")


def test_one_fault_on_many_clusters_is_one_cause_and_the_comment_stays_short():
    faults = [condition("rejected", message="x" * 5000, name=f"web-{n}") for n in range(30)]
    rollout = rollout_of(NEW, [member(*faults, name=f"c{n}") for n in range(300)])
    assert [len(cause.clusters) for cause in rollout.causes] == [300] * 30
    assert len(comment(rollout, "actuator")) < 10_000


@pytest.mark.parametrize("text", ["@team", "``` <img src=x>", "a\n/close\n# b", "[a](b)", "#12", "<!-- a", "` @team `"])
def test_names_and_messages_stay_text_in_the_comment(text):
    def outside_code(value):
        failed = member(condition("failed", message=value, name=value), name=value)
        rollouts = [rollout_of(NEW, [failed], [value]), invalid_rollout(NEW, [value])]
        return [re.sub(r"(`+) .*? \1(?!`)", "", comment(rollout, value)) for rollout in rollouts]

    assert outside_code(text) == outside_code("*")

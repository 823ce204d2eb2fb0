"""`diff` tells an object that only drops out of the plan from one that is deleted, as `sync` does."""

from actuator.audit.diff import compare
from tests.audit.test_diff import diff, effects
from tests.rules.test_intent import for_team, labelled
from tests.rules.test_intent_in_renders import released
from tests.steps.test_order import layered
from tests.steps.world import World
from tests.support.files import deployment


def test_a_mistyped_label_is_shown_with_its_remedy_and_as_no_deletion(repo):
    repo.commit(ns=labelled("shop"), place=for_team(), shop=deployment("shop")).write(ns=labelled("Shop"))
    found = effects(repo)
    [dropped] = found["dropped"]
    assert (dropped["object"]["name"], dropped["clusters"], "shop.yaml" in dropped["why"]) == ("web", ["wlc-1"], True)
    assert found.keys().isdisjoint(("deletions", "moves", "held"))
    assert diff(repo).out.startswith("1 dropped object on 1 cluster")


def test_what_emptied_values_no_longer_render_is_shown_as_dropped(helm):
    found = compare(*World(*released()).commit(*released({})).plans)
    assert (sorted(key.kind for key, _ in found.dropped), found.deletions) == (["Deployment", "Service"], {})


def test_a_dependency_that_goes_after_its_dependents_is_a_plain_deletion():
    found = compare(*World(*layered()).commit().plans)
    assert (len(found.deletions), found.held) == (3, {})

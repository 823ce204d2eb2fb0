"""A scope leaves out nothing that a whole decision would have done."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from actuator.model.plan_diff import plan_diff
from actuator.model.step import Reason
from actuator.steps import scoped, steps
from actuator.steps.record import next_intent
from actuator.steps.scope import scope_of
from actuator.steps.waves import WaveGate
from tests.steps.test_order import helm, migration, sources, wave
from tests.steps.world import World
from tests.support.files import autoscaler, config_map, config_maps, deployment, divide, edge, in_waves, obj

CHOICES = {
    "image": ["shop:1", "shop:2", "bad"],
    "base": ["base:1", "bad"],
    "key": ["one", "two"],
    "extra": [False, True],
    "added": [False, True],
    "hook": [False, True],
    "wave": [None, 1],
    "places": [(1,), (1, 2), (2,)],
    "share": [50, 100],
    "most": [None, 5, 8],
    "label": ["x", "y"],
}
FIRST = {name: values[0] for name, values in CHOICES.items()}
EDITS = st.lists(st.sampled_from([(name, value) for name, values in CHOICES.items() for value in values]), max_size=5)


def files(image, base, key, extra, hook, most, places, share, label, **more):
    shop = [deployment("a", image=image, annotations=more["wave"] and wave(more["wave"])), config_map("a", key=key)]
    shop += [migration(helm("post-install,post-upgrade"))] * hook + [config_map("a", "extra")] * extra
    plain = [deployment("b", "api", 4), config_map("c", key=key), obj("v1", "Namespace", "c", labels={"team": label})]
    plain += [config_map("c", "added")] * more["added"]
    plain += [autoscaler("b", "api", most=most)] if most else []
    placements = [edge("a", *places), edge("c", 1, name="c"), divide("b", {"wlc-1": share, "wlc-2": 100 - share})]
    return *placements, *sources(("shop", ["base"]), base=[deployment("a", "base", image=base)], shop=shop, plain=plain)


def unsettled(found):
    return {step.id for step in found if step.reason is not Reason.CURRENT or step.awaits}


def scope_after(world, commit):
    before = world.inputs(1)
    touched = unsettled(steps(before)) | {item.object for item in before.reports["wlc-1"].unhealthy}
    return scoped(before.plan, world.commit(*commit).plans[-1], before.inventory, touched)


@settings(max_examples=40)
@given(EDITS)
def test_what_is_outside_a_scope_is_current(edits):
    state = dict(FIRST)
    world = World(*files(**state))
    for name, value in edits:
        world.sync(1, 2, 1, 2)
        state[name] = value
        if found := scope_after(world, files(**state)):
            inputs = world.inputs(1)
            inside = {step.id: step for step in steps(replace(inputs, scope=found[0]))}
            intent = next_intent(replace(inputs, scope=found[0]), list(inside.values()), [])
            assert intent.apps == next_intent(inputs, steps(inputs), []).apps
            for step in steps(inputs):
                if step.id in inside:
                    assert inside[step.id] == step
                elif step.entry and step.entry.obsolete:
                    assert intent.entries[step.id] == inputs.inventory.entries[step.id]
                else:
                    assert (step.reason, step.entry) == (Reason.CURRENT, intent.entries.get(step.id))


@settings(max_examples=30)
@given(EDITS, st.sampled_from([(), (2,)]))
def test_a_scope_changes_no_verdict_of_the_wave_gate(edits, ahead):
    state, waves = dict(FIRST, places=(1, 2)), in_waves(1, 0, 0)
    world = World(*waves, *files(**state)).sync(1, 2, 1, 2)
    for name, value in edits:
        state[name] = value
        before = world.inputs(1)
        touched = unsettled(steps(before)) | {item.object for item in before.reports["wlc-1"].unhealthy}
        plan = world.commit(*waves, *files(**state)).sync(*ahead).plans[-1]
        if scope := scope_of(before.plan, plan, before.inventory, touched):
            gate = WaveGate(plan, world.head, before.inventory, world, scope.origins)
            assert gate.restriction(world.answers()) == world.restriction(1)
        for cluster in plan.clusters:
            old, new = ({(c.origin, c.manifest.hash) for c in each.render(cluster)} for each in (before.plan, plan))
            differing = {key for key, _ in old ^ new if key.kind != "Namespace" or key.name == "c"}
            assert plan_diff(before.plan, plan).changed_on(cluster) == differing
            assert plan_diff(before.plan, plan).concerns(cluster) or not differing
        world.sync(1, 2, 1, 2)


@pytest.mark.parametrize(
    ("edit", "names"),
    [
        ({}, set()),
        ({"image": "shop:2"}, {"web", "settings", "base"}),
        ({"base": "bad"}, {"base"}),
        ({"share": 100}, {"api"}),
        ({"added": True}, {"added"}),
        ({"most": 5}, None),
        ({"label": "y"}, None),
        ({"places": (2,)}, None),
    ],
)
def test_a_scope_is_what_a_commit_touches(edit, names):
    world = World(*files(**FIRST)).sync(1, 2, 1, 2)
    found = scope_after(world, files(**FIRST | edit))
    assert (found and {key.name for key in found[0].origins}) == names


def test_a_removal_is_judged_with_the_other_obsolete_objects_and_no_more():
    kept = config_map("c", "kept", annotations={"actuator.dev/prune": "false"})
    world = World(edge("c", 1), kept, *config_maps("c", 3)).commit(edge("c", 1), *config_maps("c", 3)).sync(1)
    before = world.inputs(1)
    plan = world.commit(edge("c", 1), *config_maps("c", 2)).plans[-1]
    scope, versions = scoped(before.plan, plan, before.inventory, ())
    found = steps(world.inputs(1, scope=scope))
    assert {step.id for step in found} == versions.keys()
    assert sorted(step.reason for step in found if step.id.kind == "ConfigMap") == ["protected", "removed"]

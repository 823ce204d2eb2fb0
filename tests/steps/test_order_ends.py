"""Whatever commits come in mid-flight, every wait for order ends once the hooks succeed."""

import random
from contextlib import suppress

import pytest

from actuator.model.errors import InvalidRepo
from actuator.model.objects import put
from actuator.model.step import Reason
from actuator.steps import Approvals, steps
from tests.steps.test_order import helm, sources, wave
from tests.steps.world import World
from tests.support.files import config_map, deployment, everything, job, obj

EVENTS = ["pre-install,pre-upgrade", "post-install,post-upgrade", "pre-delete", "post-delete", "pre-upgrade,pre-delete"]
ALLOWED = Approvals(all_deletions=True)


def source(name, rng, shape):
    """A source's objects. `shape` decides what mostly stays the same from commit to commit."""
    ns = shape.choice("ab")

    def some_wave():
        return wave(shape.randint(-1, 1))

    objects = [config_map(ns, name, annotations=some_wave())]
    objects.append(obj("v1", "ServiceAccount", name, ns, annotations=helm(shape.choice(EVENTS), "hook-succeeded")))
    for number in range(shape.randint(0, 3)):
        policy = shape.choice([None, "hook-succeeded", "hook-failed"])
        objects.append(job(ns, f"{name}-{number}", helm(shape.choice(EVENTS), policy, str(shape.randint(-1, 1)))))
    if shape.random() < 0.4:
        widget = obj("example.com/v1", "Widget", name, ns, annotations=some_wave())
        objects.append(put(widget, ("metadata", "finalizers"), ["example.com/tidy"]))
    for number in range(rng.choice([0, 1, 2, 2, 2])):
        pod = {"image": rng.choice(["shop:1", "shop:2"])} | shape.choice([{}, {"serviceAccountName": name}])
        objects.append(deployment(ns, f"{name}-{number}", annotations=some_wave(), **pod))
    return objects


def files(seed, rng):
    names = [name for name in "xyz" if rng.random() < 0.75]
    contents = {name: source(name, rng, random.Random(f"{seed} {name} {rng.random() < 0.2}")) for name in names}
    if rng.random() < 0.2:
        rng.shuffle(names)
    needs = [(name, [other for other in names[:n] if rng.random() < 0.5]) for n, name in enumerate(names)]
    return everything(*rng.choice([[1], [1], [2], [1, 2]])), *sources(*needs, **contents)


def sync_and_finish_jobs(world, number, **more):
    _, live = world.sync(number, **more).clusters[f"wlc-{number}"]
    for key, body in live.objects.items():
        if key.kind == "Job" and "status" not in body:
            world.end(key.name, number=number)


def unfinished(world):
    found = [step for number in (1, 2) for step in steps(world.inputs(number, approvals=ALLOWED))]
    done = (Reason.CURRENT, Reason.GONE, Reason.PROTECTED)
    return [f"{step.action} {step.id}: {step.detail}" for step in found if step.reason not in done]


@pytest.mark.parametrize("seed", [*range(20), 60, 62, 85])
def test_every_wait_ends(seed):
    rng, world = random.Random(seed), World()
    for _ in range(4):
        with suppress(InvalidRepo):  # a delete hook that guards nothing is refused
            world.commit(*files(seed, rng))
        for _ in range(rng.randint(0, 10)):
            sync_and_finish_jobs(world, rng.choice([1, 2]))
    for _ in range(60):
        for number in (1, 2):
            sync_and_finish_jobs(world, number, approvals=ALLOWED)
        if not unfinished(world):
            break
    assert unfinished(world) == []

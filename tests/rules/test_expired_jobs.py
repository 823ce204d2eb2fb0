"""Only the inventory knows that a Job has expired."""

from tests.rules.test_intent import lose_inventory
from tests.steps.world import World
from tests.support.files import deployment, everything, job


def files(annotations=None):
    return everything(1), deployment("a"), job("a", annotations=annotations, ttlSecondsAfterFinished=0)


def test_a_job_that_may_have_expired_is_held_after_a_lost_inventory():
    world = World(*files()).end("once").sync(1).remove(1, "Job/once")
    lose_inventory(world)
    assert "apply Job/once" not in world.advance()
    assert world.verdicts(1) == {"Job/once": "hold finished"}
    assert world.commit(*files({"actuator.dev/rerun-on-move": "true"})).advance() == ["apply Job/once"]

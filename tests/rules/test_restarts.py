"""A restart for new values comes after those values, and waits for hooks like any other change."""

from actuator.model.step import Action
from actuator.steps import steps
from tests.plan.test_restarts import FROM_MAP, reader
from tests.steps.world import World
from tests.support.files import config_map, everything, job


def app(value, *more):
    return everything(1), reader(FROM_MAP), config_map("shop", key=value), *more


def test_pods_restart_only_once_the_new_value_is_applied():
    world = World(*app("old"))
    world.advance()
    world.commit(*app("new"))
    # For as long as the ConfigMap's write fails, every reconcile decides this.
    web = next(step for step in steps(world.inputs(1)) if step.id.kind == "Deployment")
    assert (web.action, web.detail.endswith("ConfigMap shop/settings is not applied yet")) == (Action.WAIT, True)
    assert world.advance() == ["apply ConfigMap/settings", "apply Deployment/web"]


def test_a_restart_waits_for_a_pre_sync_hook():
    hook = job("shop", "migrate", {"argocd.argoproj.io/hook": "PreSync"})
    world = World(*app("old", hook))
    world.end("migrate").advance()
    assert "apply Deployment/web" not in world.commit(*app("new", hook)).advance()
    assert "apply Deployment/web" in world.end("migrate").advance()

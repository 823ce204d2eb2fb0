"""Order where a source has rendered releases."""

import pytest

from actuator.model.errors import InvalidRepo
from tests.helm.charts import chart, release
from tests.steps.test_guarded import BACKUP, PRE_SYNC, backup
from tests.steps.test_order import HERE, MIGRATE, installed, wave
from tests.steps.world import World

pytestmark = pytest.mark.usefixtures("helm")

CHART = {"helm": "render"}, *chart().items(), HERE


def test_a_sources_hooks_guard_its_release():
    def files(tag):
        return *CHART, release(namespace="a", values={"tag": tag}), PRE_SYNC, backup()

    world = installed(*files("one"))
    assert world.commit(*files("two")).advance() == [f"delete {MIGRATE}", f"apply {MIGRATE}"]
    assert world.end("migrate").advance() == ["apply Deployment/shop"]
    assert world.commit(*CHART).advance() == [f"apply {BACKUP}"]
    assert "delete Deployment/shop" in world.end("backup").advance()


@pytest.mark.parametrize(
    ("more", "field"),
    [
        ({"annotations": wave(1)}, "metadata.annotations"),
        ({"dependsOn": [{"name": "base", "readyExpr": "dep.metadata.generation > 1"}]}, "spec.dependsOn[0].readyExpr"),
    ],
)
def test_an_order_that_would_not_be_kept_is_refused(more, field):
    with pytest.raises(InvalidRepo) as raised:
        World(*CHART, release("base"), release(**more))
    [error] = raised.value.errors
    assert error.field.startswith(field)

"""A hook's clean-up asks what it would lose, as every other deletion does."""

import pytest

from actuator.model.objects import put
from tests.rules.test_losses import custom, helm_release, name_of, retaining
from tests.steps.world import World
from tests.support.files import deployment, everything

CLEANED_UP = {"helm.sh/hook": "pre-install", "helm.sh/hook-delete-policy": "hook-succeeded"}


@pytest.mark.parametrize(
    ("body", "is_deleted"),
    [
        (retaining(whenDeleted="Retain"), True),
        (custom("example.com", "Token"), True),
        (retaining(whenDeleted="Delete"), False),
        (custom("example.com", "Database", storage={"size": "1Gi"}), False),
        (helm_release(), False),
    ],
)
def test_a_hook_is_cleaned_up_only_if_that_loses_nothing(body, is_deleted):
    world = World().commit(put(body, ("metadata", "annotations"), CLEANED_UP), deployment("a"), everything(1))
    writes = world.advance()
    assert "apply Deployment/web" in writes
    assert (f"delete {name_of(body)}" in writes) is is_deleted

"""`diff` names each hook that a merge will run."""

import pytest

from tests.audit.test_diff import diff
from tests.support.files import config_map, deployment, everything, job

EVENTS = {"migrate": "pre-install,pre-upgrade", "seed": "post-install", "backup": "pre-delete", "check": "test"}
HOOKS = [job("a", name, {"helm.sh/hook": events}) for name, events in EVENTS.items()]


@pytest.fixture
def shop(repo):
    return repo.commit(place=everything(1, 2), shop=[deployment("a"), *HOOKS], other=config_map("b"))


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ({"shop": [deployment("a", image="shop:2"), *HOOKS]}, ["migrate pre-sync wlc-1 wlc-2"]),
        ({"shop": [deployment("a", replicas=3), *HOOKS]}, []),
        ({"other": config_map("b", key="two")}, []),
        ({"shop": None}, ["backup pre-delete wlc-1 wlc-2"]),
        ({"place": everything(2, 3)}, ["migrate pre-sync wlc-3", "seed post-sync wlc-3", "backup pre-delete wlc-1"]),
        ({"place": everything(9)}, []),
    ],
    ids=["upgrade", "scaling", "another namespace", "removal", "move", "pending"],
)
def test_the_hooks_that_will_run_are_listed_with_their_clusters(shop, edit, expected):
    found = diff(shop.write(**edit), "-o", "json").json["hooks"]
    assert [" ".join((item["object"]["name"], item["phase"], *item["clusters"])) for item in found] == expected


@pytest.mark.parametrize("output", ["text", "markdown"])
def test_a_reviewer_is_shown_them(shop, output):
    shown = diff(shop.write(shop=[deployment("a", image="shop:2"), *HOOKS]), "-o", output).out
    assert "1 change, 1 hook on 2 clusters" in shown
    assert "! Job a/migrate (pre-sync) on wlc-1, wlc-2" in shown

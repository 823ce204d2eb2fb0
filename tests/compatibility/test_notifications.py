"""The settings and names of notifications stay."""

from pathlib import Path

import pytest

from actuator.cli.run import reporting_name
from actuator.cluster.inventory.encoding import decode
from actuator.service.chat import read_routes

V1 = Path(__file__).parent / "notifications-v1"


def test_the_list_of_addresses_opens():
    routes = read_routes((V1 / "notify.txt").read_text())
    assert [route.interest.namespaces for route in routes] == [(), ("shop", "shop-*")]


def test_the_commit_of_a_rejection_is_kept():
    [entry] = decode((V1 / "inventory.json").read_bytes()).entries.values()
    assert entry.rejection.commit == "a" * 40


@pytest.mark.parametrize(
    ("path", "targets", "shard", "name"),
    [
        ("", [], (0, 1), "actuator"),
        ("", [], (1, 3), "actuator/shard-1-of-3"),
        ("prod/", ["b", "a"], (0, 1), "actuator/prod/a,b"),
    ],
)
def test_the_name_of_a_commit_status_stays(path, targets, shard, name):
    assert reporting_name("actuator", path, targets, shard) == name

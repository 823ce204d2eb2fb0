"""Readers ignore what a later version adds, and never take newer for damaged."""

import asyncio
import base64
import gzip
import json
from pathlib import Path

import pytest

from actuator.cluster.inventory import read_inventory
from actuator.cluster.inventory.encoding import decode
from actuator.model.errors import Failure
from actuator.model.report import Report
from actuator.model.step import Reason
from actuator.source.checkout import open_checkout
from actuator.source.decisions import RECORDS, latest_record
from actuator.source.git.status_repo import StatusRepo
from tests.support.repos import Repo

V1 = Path(__file__).parent / "v1"
LATER = {"addedLater": {"any": ["thing"]}}


def add_later_field(stored, *path):
    for step in path:
        stored = stored[step]
    stored.update(LATER)


class OneConfigMap:
    """An API whose every answer is the ConfigMap that holds an inventory."""

    def __init__(self, stored):
        self.data = base64.b64encode(gzip.compress(json.dumps(stored).encode())).decode()

    async def get(self, path):
        return {"metadata": {"resourceVersion": "1"}, "binaryData": {"inventory.json.gz": self.data}}


def inventory_from(stored):
    return asyncio.run(read_inventory(OneConfigMap(stored), "compatibility", "wlc-1")).inventory


def report_from(stored, folder):
    status = Repo(folder / "status").commit({"report.json": json.dumps(stored)})
    status.git("update-ref", "refs/actuator/fleet/wlc-1", "HEAD")
    return StatusRepo(f"file://{status.folder}").read("fleet", "wlc-1")


@pytest.mark.parametrize("path", [(), ("entries", 0), ("additions", "0")], ids=str)
def test_an_inventory_may_have_unknown_fields(path):
    text = (V1 / "inventory.json").read_bytes()
    stored = json.loads(text) | {"additions": {"0": {}}}
    add_later_field(stored, *path)
    assert inventory_from(stored) == decode(text)


@pytest.mark.parametrize(
    ("stored", "advises_deleting"),
    [({"version": 4, "entries": "in another shape"}, False), ({"version": 1, "entries": "damaged"}, True)],
)
def test_only_a_damaged_inventory_is_to_be_deleted(stored, advises_deleting):
    with pytest.raises(Failure) as caught:
        inventory_from(stored)
    assert ("delete" in str(caught.value)) == advises_deleting
    assert ("upgrade" in str(caught.value)) != advises_deleting


@pytest.mark.parametrize(
    "path",
    [
        (),
        ("unhealthy", 0),
        ("notices", 0),
        ("capacity",),
        ("capacity", "nodes", 0),
        ("capacity", "running", 1),
        ("capacity", "running", 1, "pods", 0),
    ],
    ids=str,
)
def test_a_report_may_have_unknown_fields(path, tmp_path):
    text = (V1 / "report.json").read_text()
    stored = json.loads(text)
    add_later_field(stored, *path)
    assert report_from(stored, tmp_path) == Report.model_validate_json(text)


def test_a_notice_may_have_an_unknown_reason(tmp_path):
    stored = json.loads((V1 / "report.json").read_text())
    stored["notices"][0]["reason"] = "added later"
    [notice] = report_from(stored, tmp_path).notices
    assert (notice.reason, notice.detail) == (Reason.UNKNOWN, stored["notices"][0]["detail"])


@pytest.mark.parametrize(
    "path",
    [(), ("problem",), ("problem", "groups", 0), ("problem", "clusters", 0), ("problem", "clusters", 0, "nodes", 0)],
    ids=str,
)
def test_a_decision_record_may_have_unknown_fields(path, tmp_path):
    file = f"{RECORDS}/place-failover-rebalance.json"
    stored = json.loads((V1 / "repo" / file).read_text())
    repo = Repo(tmp_path / "repo").commit({file: json.dumps(stored)})
    known = latest_record(open_checkout(str(repo.folder)), repo.head)
    add_later_field(stored, *path)
    repo.commit({file: json.dumps(stored)})
    assert known is not None
    assert latest_record(open_checkout(str(repo.folder)), repo.head) == known

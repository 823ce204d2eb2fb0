"""The record of what ran, and the journal in an inventory, as first stored."""

import json
from pathlib import Path

import pytest
import yaml

from actuator.audit.ran import running_after
from actuator.cluster.inventory.encoding import decode, encode
from actuator.model.errors import Failure
from actuator.model.record import addition
from actuator.source.git.record import RecordRepo
from tests.support.repos import Repo

HERE = Path(__file__).parent
FIXTURE = HERE / "record-v1"
DAY = "events/2026-03/31.yaml"


def record_with(folder, changes=None):
    status = Repo(folder / "status").copy(FIXTURE / "events", FIXTURE / "status.yaml").commit(changes)
    status.git("branch", "ran/fleet/wlc-1")
    return RecordRepo(f"file://{status.folder}")


def test_it_opens_whole_and_grows_from_a_stored_journal(tmp_path):
    record, journal = record_with(tmp_path), json.loads((FIXTURE / "journal.json").read_text())
    inventory = decode(json.dumps(json.loads((HERE / "v1/inventory.json").read_text()) | {"journal": journal}))
    assert json.loads(encode(inventory))["journal"] == journal
    head = record.head("fleet", "wlc-1")
    assert head.model_dump(mode="json", exclude_defaults=True) | {"version": 1} == yaml.safe_load(
        (FIXTURE / "status.yaml").read_text()
    )
    record.append({("fleet", "wlc-1"): addition(head, [inventory.journal], [])})
    events = record.events("fleet", "wlc-1")
    stored = [*yaml.safe_load((FIXTURE / DAY).read_text()), journal["events"][1]]
    assert [event.model_dump(mode="json", exclude_defaults=True) for event in events] == stored
    assert [(item.images, item.last_healthy_images) for item in running_after(events)] == [(("web:2",), ("web:1",))]


def test_later_fields_and_types_are_passed_over_and_a_later_version_is_refused(tmp_path):
    day = (FIXTURE / DAY).read_text().replace("type: healthy", "type: added later, addedLater: 1")
    status = (FIXTURE / "status.yaml").read_text().replace("version: 1", "version: 2")
    record = record_with(tmp_path, {DAY: day, "status.yaml": status})
    assert [event.type for event in record.events("fleet", "wlc-1")][:3] == ["found", "unknown", "arrived"]
    with pytest.raises(Failure, match="upgrade"):
        record.head("fleet", "wlc-1")

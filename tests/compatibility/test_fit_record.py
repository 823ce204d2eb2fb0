"""A record with quotas, classes and constraints among pods opens as it was written."""

import json
from pathlib import Path

from actuator.decide.propose import replay_record
from actuator.source.decisions import DecisionRecord
from tests.compatibility.test_compatibility import contains


def test_it_opens_whole_and_replays():
    text = (Path(__file__).parent / "fit-v1" / "record.json").read_text()
    record = DecisionRecord.model_validate_json(text)
    assert contains(record.dump(), json.loads(text))
    assert replay_record(record) == {"a/web": "z"}

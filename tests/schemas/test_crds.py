"""A CRD is judged as a server-side apply judges it, which does not look into the `items` of its schema."""

import json

import pytest

from tests.schemas.samples import checker_for, gadget_crd

RULE = {"rule": "self != ''"}
REPEATED = {"type": "string", "maxLength": 9, "x-kubernetes-validations": [RULE, RULE]}
UNKNOWN = {"type": "string", "readOnly": True}


def _list_of(item):
    return {"type": "array", "maxItems": 9, "items": item}


def _map_with(field):
    return {"type": "object", "properties": {"name": field}}


CASES = {
    "a repeated rule in items": (_list_of(REPEATED), True),
    "a repeated rule far below items": (_map_with(_list_of(_map_with(REPEATED))), True),
    "a repeated rule in a map's values": (
        {"type": "object", "maxProperties": 9, "additionalProperties": REPEATED},
        True,
    ),
    "a repeated rule elsewhere": (_map_with(REPEATED), False),
    "an unknown keyword below items": (_list_of(_map_with(UNKNOWN)), True),
    "an unknown keyword elsewhere": (_map_with(UNKNOWN), False),
    "a wrong type below items": (_list_of({"type": "string", "required": True}), False),
}


@pytest.mark.parametrize(("spec", "is_valid"), CASES.values(), ids=CASES)
def test_a_crd_is_valid_or_not(spec, is_valid):
    crd = gadget_crd(spec=spec)
    assert (checker_for(crd).faults(crd) == []) == is_valid


def test_a_real_server_gives_the_same_verdicts(clusters, ns):
    def is_taken(crd):
        url = clusters[1].server + clusters[1].path("customresourcedefinitions", None, crd["metadata"]["name"])
        query = {"dryRun": "All", "fieldValidation": "Strict", "fieldManager": "test"}
        headers = {"Content-Type": "application/apply-patch+yaml"}
        return clusters[1].session.patch(url, data=json.dumps(crd), params=query, headers=headers).ok

    verdicts = {name: is_taken(gadget_crd(f"{ns}.test", spec)) for name, (spec, _) in CASES.items()}
    assert verdicts == {name: is_valid for name, (_, is_valid) in CASES.items()}

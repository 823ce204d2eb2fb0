"""A kept render has the only copy of a chart's generated values that drift can be repaired from."""

import asyncio
import base64
import gzip
import json
from dataclasses import replace
from pathlib import Path

import pytest

from actuator.cluster.renders import read_renders, write_render
from actuator.model.at_apply import FilledIn, KeptRender
from actuator.model.errors import Failure
from actuator.model.objects import ObjectId
from tests.support.files import obj

SECRET = json.loads((Path(__file__).parent / "render-v1/secret.json").read_text())
STORED = json.loads(gzip.decompress(base64.b64decode(SECRET["data"]["render.json.gz"])))


def login(password):
    return obj("v1", "Secret", "login", "shop", data={"password": password})


RENDER = KeptRender(
    app="release shop/shop",
    version="5bc43f0863b16d45",
    is_install=False,
    renewals=2,
    secrets_hash="c9b0caa27af71ca0",
    objects={ObjectId("", "Secret", "shop", "login"): FilledIn(login("knownAtApply"), login("bWFkZS11cA=="))},
    absent={ObjectId("batch", "Job", "shop", "seed")},
    resource_version="7",
)


class OneSecret:
    """An API that has one Secret, and gives it only to those who ask by its namespace and label."""

    def __init__(self, secret):
        self.secret = secret

    async def list(self, path, query):
        metadata = self.secret["metadata"]
        is_there = path == f"/api/v1/namespaces/{metadata['namespace']}/secrets"
        is_selected = tuple(query["labelSelector"].split("=")) in metadata["labels"].items()
        return [self.secret] if is_there and is_selected else []

    async def save(self, path, secret):
        self.secret = secret
        return secret


def renders_in(secret):
    return asyncio.run(read_renders(OneSecret(secret), "compatibility"))


def holding(stored):
    return SECRET | {"data": {"render.json.gz": base64.b64encode(gzip.compress(json.dumps(stored).encode())).decode()}}


def test_a_render_opens_whole():
    assert renders_in(SECRET) == {"release shop/shop": RENDER}


def test_the_next_render_goes_into_the_same_secret():
    api = OneSecret(None)
    asyncio.run(write_render(api, "compatibility", replace(RENDER, version="next")))
    assert api.secret["metadata"]["name"] == SECRET["metadata"]["name"]


def test_a_render_may_have_unknown_fields():
    later = {"addedLater": {"any": ["thing"]}}
    stored = STORED | later | {"objects": [item | later for item in STORED["objects"]]}
    assert renders_in(holding(stored)) == {"release shop/shop": RENDER}


@pytest.mark.parametrize(
    ("stored", "advises_deleting"),
    [
        (STORED | {"version": 2}, False),
        ({"version": 2, "all": "in another shape"}, False),
        (STORED | {"objects": "damaged"}, True),
    ],
    ids=["later", "later and reshaped", "damaged"],
)
def test_a_later_version_is_refused_and_only_a_damaged_render_is_to_be_deleted(stored, advises_deleting):
    with pytest.raises(Failure) as caught:
        renders_in(holding(stored))
    assert ("delete" in str(caught.value)) == advises_deleting
    assert ("upgrade" in str(caught.value)) != advises_deleting

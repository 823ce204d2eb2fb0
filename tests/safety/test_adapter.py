"""The parts of the cluster adapter that can be tried without an API server."""

import asyncio
import sys

import pytest

from actuator.cluster.credentials import resolve_user
from actuator.cluster.discovery import Discovery
from actuator.cluster.errors import ApiError
from actuator.cluster.kubeconfig import Context
from actuator.cluster.write import Writer
from actuator.model.objects import ObjectId, put
from actuator.model.step import Action, Reason, Step

BODY = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings", "namespace": "shop"}}


class EditedMeanwhile:
    """An API server whose one ConfigMap has got a pause annotation since it was read at version 1."""

    def __init__(self, pause):
        self.live = put(BODY, ("metadata", "annotations"), {"actuator.dev/paused": pause})
        self.live = put(self.live, ("metadata", "resourceVersion"), "2")
        self.is_applied = False

    async def get(self, path):
        resources = [{"name": "configmaps", "kind": "ConfigMap", "namespaced": True}]
        return {"resources": resources} if path == "/api/v1" else self.live

    async def request(self, method, path, body, query, content_type):
        if "apply-patch" in content_type:
            self.is_applied = True
        elif body["metadata"]["resourceVersion"] != "2":
            raise ApiError(409, {})
        return self.live


@pytest.mark.parametrize(("pause", "is_applied"), [("true", False), ("", False), ("false", True)])
def test_a_takeover_is_tried_again_after_a_conflict_unless_the_object_is_now_paused(pause, is_applied):
    api = EditedMeanwhile(pause)
    read = {"metadata": {"resourceVersion": "1", "annotations": {"meta.helm.sh/release-name": "shop"}}}
    step = Step(Action.APPLY, ObjectId("", "ConfigMap", "shop", "settings"), Reason.ADOPTED, None, body=BODY)
    apply = Writer(api, Discovery(api), "owner").apply(step, read)
    if is_applied:
        asyncio.run(apply)
    else:
        with pytest.raises(ApiError, match="409"):
            asyncio.run(apply)
    assert api.is_applied == is_applied


@pytest.mark.parametrize(("fields", "expected"), [({}, "[]"), ({"value": None}, "[]"), ({"value": "a"}, "[a]")])
def test_a_plugins_variable_without_a_value_is_empty(fields, expected):
    program = "import json, os; print(json.dumps({'status': {'token': '[%s]' % os.environ['PROFILE']}}))"
    plugin = {"command": sys.executable, "args": ["-S", "-c", program], "env": [{"name": "PROFILE", **fields}]}
    user, _ = asyncio.run(resolve_user(Context("c", {}, {"exec": plugin}), 30, asyncio.Semaphore()))
    assert user == {"token": expected}


def test_an_update_with_a_bad_ignore_path_is_refused():
    api, body = EditedMeanwhile("false"), put(BODY, ("metadata", "annotations"), {"actuator.dev/ignore": "data["})
    step = Step(Action.APPLY, ObjectId("", "ConfigMap", "shop", "settings"), Reason.HOOK, None, body=body)
    with pytest.raises(ApiError, match=r"actuator\.dev/ignore"):
        asyncio.run(Writer(api, Discovery(api), "owner").apply(step, api.live))
    assert not api.is_applied

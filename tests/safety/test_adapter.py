"""The parts of the cluster adapter that can be tried without an API server."""

import asyncio
import sys

import pytest

from actuator.cluster.credentials import resolve_user
from actuator.cluster.kubeconfig import Context


@pytest.mark.parametrize(("fields", "expected"), [({}, "[]"), ({"value": None}, "[]"), ({"value": "a"}, "[a]")])
def test_a_plugins_variable_without_a_value_is_empty(fields, expected):
    program = "import json, os; print(json.dumps({'status': {'token': '[%s]' % os.environ['PROFILE']}}))"
    plugin = {"command": sys.executable, "args": ["-S", "-c", program], "env": [{"name": "PROFILE", **fields}]}
    user, _ = asyncio.run(resolve_user(Context("c", {}, {"exec": plugin}), 30, asyncio.Semaphore()))
    assert user == {"token": expected}

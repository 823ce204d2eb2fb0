"""A workload that asks for it is restarted when a value that it reads changes, and at no other time."""

import base64
import json

import pytest

from actuator.model.errors import InvalidRepo
from actuator.model.objects import dig, put
from actuator.model.restarts import CHECKSUM
from tests.support.encrypted import PASSWORD, secret
from tests.support.files import (
    among,
    config_map,
    deployment,
    divide,
    everything,
    fleet,
    job,
    obj,
    override,
    policy,
    pools,
    template,
)
from tests.support.memory import plan_of_files

RESTART = {"actuator.dev/restart-on-change": "true"}
SALT = {"restartSalt": "0123456789abcdef"}
POD = ("spec", "template", "spec")
FROM_MAP = {"envFrom": [{"configMapRef": {"name": "settings"}}]}
FROM_SECRET = {"envFrom": [{"secretRef": {"name": "login"}}]}
ONE_KEY = {"env": [{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "a"}}}]}
VOLUME = {"name": "config", "configMap": {"name": "settings"}}
PROJECTED = {"name": "config", "projected": {"sources": [{"configMap": {"name": "settings"}}]}}
ITEMS = put(VOLUME, ("configMap", "items"), [{"key": "a", "path": "conf/a.ini"}])


def mount(**more):
    return {"volumeMounts": [{"name": "config", "mountPath": "/etc/app", **more}]}


def reader(container, volume=None, annotations=RESTART, namespace="shop", **more):
    body = deployment(namespace, annotations=annotations, **({"volumes": [volume]} if volume else {}), **more)
    body["spec"]["template"]["spec"]["containers"][0] |= container
    return body


def planned(*objects, placement=None, settings=None):
    files = {"all.yaml": [*fleet(), placement or everything(1, 2), *objects]}
    return plan_of_files(files | ({"actuator.yaml": [settings]} if settings else {}))


def checksums(plan, cluster="wlc-1"):
    return [found for copy in plan.render(cluster) if (found := dig(copy.manifest.body, *CHECKSUM))]


@pytest.mark.parametrize(
    ("container", "volume", "followed"),
    [
        (FROM_MAP, None, "ab"),
        (ONE_KEY, None, "a"),
        (mount(), VOLUME, "ab"),
        (mount(), PROJECTED, "ab"),
        (mount(), ITEMS, "a"),
        (mount(subPath="b"), VOLUME, "b"),
        (mount(subPath="conf"), ITEMS, "a"),
        ({}, VOLUME, ""),
    ],
)
def test_the_checksum_follows_just_the_keys_that_a_container_reads(container, volume, followed):
    def checksum(**changes):
        return checksums(planned(reader(container, volume), config_map("shop", **{"a": "1", "b": "1", **changes})))

    assert "".join(key for key in "ab" if checksum(**{key: "2"}) != checksum()) == followed


def test_a_workload_that_does_not_ask_is_sent_as_it_is_written():
    for annotations in (None, {"actuator.dev/restart-on-change": "false"}):
        (group,) = planned(reader(FROM_MAP, annotations=annotations), config_map("shop")).groups
        assert not group.variants


def test_what_changes_no_value_restarts_nothing():
    web, login = reader(FROM_SECRET), secret("shop")
    in_base64 = obj("v1", "Secret", "login", "shop", data={"password": base64.b64encode(PASSWORD.encode()).decode()})
    found = checksums(planned(web, login, settings=SALT))
    for same in (in_base64, put(login, ("metadata", "labels"), {"team": "a"})):
        assert checksums(planned(web, same, config_map("shop"), settings=SALT)) == found
    assert checksums(planned(web, secret("shop", password="new"), settings=SALT)) != found

    ignoring = {"ignore": [{"kind": "ConfigMap", "paths": ["data.b"]}]}
    one, two = (planned(reader(FROM_MAP), config_map("shop", a="1", b=b), settings=ignoring) for b in "12")
    assert checksums(one) == checksums(two) != []


def test_a_plain_secret_is_hashed_only_with_a_salt_that_no_cluster_gets():
    objects = reader(FROM_SECRET), secret("shop")
    with pytest.raises(InvalidRepo, match=r"Secret shop/login is not encrypted.*restartSalt"):
        planned(*objects)
    plan = planned(*objects, settings=SALT)
    assert checksums(plan) != checksums(planned(*objects, settings={"restartSalt": "another salt, as long"}))
    assert SALT["restartSalt"] not in json.dumps([copy.manifest.body for copy in plan.render("wlc-1")])
    # So setting the salt restarts nothing that ran without it.
    objects = reader(FROM_MAP), config_map("shop")
    assert checksums(planned(*objects)) == checksums(planned(*objects, settings=SALT))


def test_an_encrypted_value_restarts_pods_and_a_new_recipient_does_not(repo, keys):
    def checksum():
        return dig(repo.rendered("wlc-1")["Deployment/web"], *CHECKSUM)

    repo.write({"login.yaml": keys.encrypt(secret("shop"))}, web=reader(FROM_SECRET), edge=everything(1))
    first = checksum()
    keys.add_recipient(repo.folder / "login.yaml")
    assert checksum() == first
    keys.run("set", repo.folder / "login.yaml", '["stringData"]["password"]', '"new"')
    assert checksum() != first
    assert keys.calls == 0


def test_each_cluster_goes_by_the_values_that_it_gets():
    def plan(value):
        overrides = [override("wlc-2", "ConfigMap", "settings", "data.key", value)]
        spread = {"spreadMode": "Duplicate", "overrides": overrides}
        placement = policy("shop", clusterSelector=among("wlc-1", "wlc-2"), spreadConstraints=spread)
        return planned(reader(FROM_MAP), config_map("shop"), placement=placement)

    assert [checksums(plan("a"), name) == checksums(plan("b"), name) for name in ("wlc-1", "wlc-2")] == [True, False]


def test_dividing_splitting_or_turning_pending_keeps_the_checksum():
    objects = reader(FROM_MAP, replicas=10), config_map("shop")
    (checksum,) = checksums(planned(*objects))
    assert checksums(planned(*objects, placement=divide("shop", {"wlc-1": 50, "wlc-2": 50}))) == [checksum]
    assert checksums(planned(*objects, pools("shop"))) == [checksum] * 2
    (pending,) = planned(*objects, placement=policy("shop")).pending
    (variant,) = pending.render(pending.main_members[0], "wlc-3")
    assert dig(variant.manifest.body, *CHECKSUM) == checksum


def test_only_a_template_that_replaces_pods_gets_a_checksum():
    pod = put(template("a"), ("spec", "containers", 0, "envFrom"), FROM_MAP["envFrom"])
    rollout = obj("argoproj.io/v1alpha1", "Rollout", "a", "shop", None, RESTART, spec={"template": pod})
    once = put(job("shop", annotations=RESTART), (*POD, "containers"), pod["spec"]["containers"])
    bare = obj("v1", "Pod", "a", "shop", None, RESTART, spec=pod["spec"])
    plan = planned(rollout, once, bare, config_map("shop", annotations=RESTART))
    assert [copy.id.kind for copy in plan.render("wlc-1") if dig(copy.manifest.body, *CHECKSUM)] == ["Rollout"]
    assert [warning.problem.partition(",")[0] for warning in plan.warnings] == ["it has no effect on Pod shop/a"]

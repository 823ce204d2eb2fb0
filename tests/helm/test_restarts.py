"""Restarts of a release's workloads, also where only a cluster knows the values."""

import json

import pytest

from actuator.model.objects import dig
from actuator.model.restarts import CHECKSUM
from tests.helm.charts import WEB, chart, release, start
from tests.plan.test_restarts import RESTART, SALT
from tests.support.encrypted import secret
from tests.support.files import edge, everything, obj

READER = WEB.replace("{name: main,", "{name: main, envFrom: [{secretRef: {name: own}}],")
OWN = "apiVersion: v1\nkind: Secret\nmetadata: {name: own}\nstringData: {password: {{ quote .Values.password }}}\n"
VALUES_FROM = [{"kind": "Secret", "name": "login", "valuesKey": "password", "targetPath": "password"}]


@pytest.mark.parametrize(("annotations", "listed"), [(RESTART, "restarts"), (None, "outdated")])
def test_rotating_encrypted_values_restarts_pods_or_leaves_them_outdated(repo, keys, annotations, listed):
    def pods():
        found = repo.run("diff", "--from", "HEAD", "-o", "json").json
        return [name for name in ("restarts", "outdated") if found[name]]

    files = chart(web=READER, own=OWN) | {"login.yaml": keys.encrypt(secret("shop"))}
    shop = release(annotations=annotations, valuesFrom=VALUES_FROM)
    start(repo, files, SALT, placement=everything(1), release=shop).commit()
    keys.add_recipient(repo.folder / "login.yaml")
    assert pods() == []
    keys.run("set", repo.folder / "login.yaml", '["stringData"]["password"]', json.dumps("new"))
    assert pods() == [listed]


def test_a_config_map_with_a_value_from_a_secret_needs_the_salt(repo):
    files = chart(
        web=READER.replace("secretRef", "configMapRef"), own=OWN.replace("Secret", "ConfigMap").replace("stringD", "d")
    )
    start(repo, files, release=release(annotations=RESTART, valuesFrom=VALUES_FROM), login=secret("shop"))
    assert "restartSalt" in repo.errors()


def test_pods_restart_when_a_secret_in_the_cluster_changes(live_repo, clusters, ns):
    def checksum_with(password):
        clusters[1].create(obj("v1", "Namespace", ns), secret(ns, password=password))
        live_repo.sync()
        return dig(clusters[1].get("deployments", ns, "shop"), *CHECKSUM)

    shop = release(namespace=ns, annotations=RESTART, valuesFrom=VALUES_FROM)
    start(live_repo, chart(web=READER, own=OWN), SALT, placement=edge(ns, 1), release=shop).commit()
    first, again, rotated = map(checksum_with, ("old", "old", "new"))
    assert first == again != rotated

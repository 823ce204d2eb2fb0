"""Encrypted Secrets on real clusters."""

import base64
import json
import os
import tempfile
from pathlib import Path

from tests.plan.test_restarts import FROM_SECRET, reader
from tests.source.test_sops_generators import encrypted
from tests.support.encrypted import PASSWORD, secret
from tests.support.files import among, config_map, edge, override, policy


def values(cluster, ns, name="login"):
    return {key: base64.b64decode(value).decode() for key, value in cluster.get("secrets", ns, name)["data"].items()}


def test_a_secret_is_decrypted_only_to_be_applied_and_shows_nowhere(
    live_repo, clusters, ns, keys, monkeypatch, tmp_path
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    first = keys.encrypt(secret(ns, password=PASSWORD, dropped="x"))
    live_repo.commit(actuator={"name": ns}, edge=edge(ns, 1, 2, 3), app=first)
    shown = live_repo.sync("--dry-run").text + live_repo.sync("--server-dry-run").text + live_repo.run("status").text
    tried = live_repo.sync("--server-dry-run", "--target", "wlc-1", "-o", "json").json["clusters"][0]
    assert [item["object"]["name"] for item in tried["unchecked"]] == ["login"]
    assert keys.calls == 0
    shown += live_repo.sync("-o", "json").text
    assert [values(cluster, ns) for cluster in clusters.all] == [{"password": PASSWORD, "dropped": "x"}] * 3
    clusters[1].patch("secrets", ns, "login", {"metadata": {"annotations": {"seen": "yes"}}}, "a-controller")
    shown += live_repo.commit(other=config_map(ns)).sync().text
    assert keys.calls == 1

    clusters[1].patch("secrets", ns, "login", {"stringData": {"password": "edited"}}, "kubectl-edit")
    assert live_repo.steps("sync") == {(1, "Secret/login"): "apply drifted"}
    assert values(clusters[1], ns)["password"] == PASSWORD
    shown += live_repo.commit(app=keys.encrypt(secret(ns))).sync().text
    assert values(clusters[2], ns) == {"password": PASSWORD}

    no_base64 = secret(ns) | {"data": {"token": PASSWORD}}
    shown += live_repo.commit(app=keys.encrypt(no_base64)).sync(status=1).text
    shown += json.dumps(clusters[1].inventory(ns)) + live_repo.run("render", "--target", "wlc-1").text
    files = [Path(folder, name) for folder, _, names in os.walk(tmp_path) for name in names]
    everything = shown.encode() + b"".join(file.read_bytes() for file in files)
    assert PASSWORD.encode() not in everything
    assert base64.b64encode(PASSWORD.encode()) not in everything


def test_a_secret_with_no_key_fails_alone_and_nothing_is_pruned_for_it(live_repo, clusters, ns, keys):
    live_repo.commit(edge=edge(ns, 1), app=keys.encrypt(secret(ns))).sync()
    live_repo.commit(app=keys.encrypt(secret(ns, "renamed")), other=config_map(ns))
    away = keys.file.rename(keys.file.with_name("away"))
    assert "SOPS_AGE_KEY_FILE" in live_repo.sync(status=1).text
    assert (clusters[1].names("secrets", ns), clusters[1].names("configmaps", ns)) == (["login"], ["settings"])
    away.rename(keys.file)
    live_repo.sync()
    assert clusters[1].names("secrets", ns) == ["renamed"]


def test_an_encrypted_secret_is_adopted_and_leaves_ignored_keys(live_repo, clusters, ns, keys):
    clusters[1].kubectl("create", "namespace", ns)
    clusters[1].create(secret(ns, annotations={"meta.helm.sh/release-name": "a"}, password="old", token="theirs"))
    uid = clusters[1].uid("secrets", ns, "login")
    ours = secret(ns, annotations={"actuator.dev/ignore": "stringData.token"}, password=PASSWORD, token="ours")
    live_repo.commit(edge=edge(ns, 1), app=keys.encrypt(ours)).sync("--adopt")
    assert values(clusters[1], ns) == {"password": PASSWORD, "token": "theirs"}
    clusters[1].patch("secrets", ns, "login", {"stringData": {"token": "rotated"}}, "kubectl-edit")
    live_repo.sync()
    assert (values(clusters[1], ns)["token"], clusters[1].uid("secrets", ns, "login"), keys.calls) == (
        "rotated",
        uid,
        1,
    )


def test_an_override_adds_a_plain_value_but_cannot_make_ciphertext_pass_for_one(live_repo, clusters, ns, keys):
    overrides = [
        override("wlc-1", "Secret", "login", "stringData.region", "eu"),
        override("wlc-2", "Secret", "login", "sops", "gone"),
    ]
    spread = {"spreadMode": "Duplicate", "overrides": overrides}
    placement = policy(ns, clusterSelector=among("wlc-1", "wlc-2"), spreadConstraints=spread)
    result = live_repo.commit(policy=placement, app=keys.encrypt(secret(ns))).sync(status=1)
    assert "ciphertext" in result.text
    assert values(clusters[1], ns) == {"password": PASSWORD, "region": "eu"}
    assert clusters.having("secrets", ns, "login") == [1]


def test_pods_restart_for_a_generated_secret_only_once_it_is_decrypted(live_repo, clusters, ns, keys, kubectl):
    generator = {"name": "login", "envs": ["login.env"], "options": {"disableNameSuffixHash": True}}
    files = {
        "app/kustomization.yaml": {"namespace": ns, "resources": ["web.yaml"], "secretGenerator": [generator]},
        "app/web.yaml": reader(FROM_SECRET, namespace=None),
        "app/login.env": encrypted(keys, "login.env", "password=old\n"),
    }

    def generation():
        return clusters[1].get("deployments", ns, "web")["metadata"]["generation"]

    live_repo.commit(files, edge=edge(ns, 1)).settle()
    keys.add_recipient(live_repo.folder / "app/login.env")
    live_repo.commit().settle()
    assert (values(clusters[1], ns), generation()) == ({"password": "old"}, 1)

    keys.run("set", live_repo.folder / "app/login.env", '["password"]', json.dumps(PASSWORD))
    away = keys.file.rename(keys.file.with_name("away"))
    shown = live_repo.commit().sync(status=1).text
    assert (values(clusters[1], ns), generation()) == ({"password": "old"}, 1)
    away.rename(keys.file)
    shown += live_repo.settle().text
    assert (values(clusters[1], ns), generation()) == ({"password": PASSWORD}, 2)
    assert PASSWORD not in shown

"""A release that is rendered at apply, on a real API server and with the real helm."""

import base64

from tests.helm.charts import WEB, chart, release, showing
from tests.helm.test_preview import login
from tests.support.files import config_map, edge, obj


def start(repo, ns, spec=None, settings=None, **templates):
    objects = {"release": release(namespace=ns, **spec or {}), "edge": edge(ns, 1)}
    return repo.commit(chart(**templates), actuator={"helm": "render", **(settings or {})}, **objects)


def data(clusters, ns, plural, name):
    found = clusters[1].get(plural, ns, name)["data"]
    return {key: base64.b64decode(text).decode() for key, text in found.items()} if plural == "secrets" else found


def test_generated_values_last_until_the_next_change_and_kept_ones_beyond(live_repo, clusters, ns, runs):
    shown = showing(it="randAlpha 12", kind='ternary "install" "upgrade" .Release.IsInstall')
    start(live_repo, ns, web=WEB, shown=shown, login=login("randAlpha 12")).settle()

    def values():
        return data(clusters, ns, "configmaps", "shown"), data(clusters, ns, "secrets", "login")

    installed = values()
    assert (installed[0]["kind"], len(installed[0]["it"]), len(installed[1]["password"])) == ("install", 12, 12)

    runs.clear()
    clusters[1].delete("secrets", ns, "login")
    clusters[1].delete("configmaps", ns, "shown")
    live_repo.commit(other=config_map(ns, "other")).settle()
    assert (values(), runs) == (installed, [])

    live_repo.commit(release=release(namespace=ns, values={"tag": "two"})).settle()
    upgraded = values()
    assert (upgraded[0]["kind"], upgraded[1]) == ("upgrade", installed[1])
    assert upgraded[0]["it"] != installed[0]["it"]

    def kept_renders():
        return [item for item in clusters[1].list("secrets", "actuator-system") if ns in str(item["metadata"])]

    assert len(kept_renders()) == 1
    live_repo.commit(release=None).settle()
    assert kept_renders() == []


def test_a_release_waits_for_a_secret_in_the_cluster_and_follows_it(live_repo, clusters, ns):
    spec = {"valuesFrom": [{"kind": "Secret", "name": "values"}]}
    out = start(live_repo, ns, spec, shown=showing(it='required "no!" .Values.password')).sync().out
    assert f"Secret {ns}/values, which gives it values, is not there yet" in out
    assert clusters[1].names("configmaps", ns) == []
    clusters[1].create(obj("v1", "Secret", "values", ns))
    for password in ("hunter2", "swordfish"):
        clusters[1].patch("secrets", ns, "values", {"stringData": {"values.yaml": f"password: {password}"}})
        assert password not in live_repo.settle().text
        assert data(clusters, ns, "configmaps", "shown") == {"it": password}
    assert live_repo.steps("sync") == {}

"""A release that is rendered at apply, on a real API server and with the real helm."""

import base64

import pytest

from tests.helm.charts import WEB, chart, release, showing
from tests.helm.test_preview import login
from tests.support.clusters import eventually
from tests.support.encrypted import PASSWORD, secret
from tests.support.files import config_map, edge, obj
from tests.support.service import Running
from tests.tenants.teams import RBAC, binding, files, write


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
    out = start(live_repo, ns, spec, shown=showing(it='required "no!" .Values.password')).sync(status=3).out
    assert f"Secret {ns}/values, which gives it values, is not there yet" in out
    assert clusters[1].names("configmaps", ns) == []
    clusters[1].create(obj("v1", "Secret", "values", ns))
    for password in ("hunter2", "swordfish"):
        clusters[1].patch("secrets", ns, "values", {"stringData": {"values.yaml": f"password: {password}"}})
        assert password not in live_repo.settle().text
        assert data(clusters, ns, "configmaps", "shown") == {"it": password}
    assert live_repo.steps("sync") == {}


def test_run_follows_a_secret_in_the_cluster_without_a_commit(live_repo, clusters, ns):
    def gives(password):
        clusters[1].patch("secrets", ns, "values", {"stringData": {"password": password}})
        eventually(lambda: (clusters[1].get("configmaps", ns, "shown") or {}).get("data") == {"it": password})

    spec = {"valuesFrom": [{"kind": "Secret", "name": "values", "valuesKey": "password", "targetPath": "password"}]}
    start(live_repo, ns, spec, shown=showing(it=".Values.password"))
    with Running(live_repo.arguments("run", "--interval", "1s", "--target", "wlc-1")):
        eventually(lambda: clusters[1].get("namespaces", None, ns))
        clusters[1].create(secret(ns, "values", password="hunter2"))
        gives("hunter2")
        gives("swordfish")


def test_values_come_from_an_encrypted_secret_that_only_the_reconciler_opens(live_repo, clusters, ns, keys):
    def values(password):
        return keys.encrypt(secret(ns, "values", **{"values.yaml": f"password: {password}"}))

    start(live_repo, ns, {"valuesFrom": [{"kind": "Secret", "name": "values"}]}, shown=showing(it=".Values.password"))
    shown = live_repo.commit(values=values(PASSWORD)).run("plan").text + live_repo.sync("--dry-run").text
    assert keys.calls == 0
    shown += live_repo.settle().text
    assert data(clusters, ns, "configmaps", "shown") == {"it": PASSWORD}
    shown += live_repo.commit(values=values("swordfish")).run("diff", "--from", "HEAD~").text + live_repo.settle().text
    assert data(clusters, ns, "configmaps", "shown") == {"it": "swordfish"}
    hint = f"it also has values from Secret {ns}/values"
    assert (PASSWORD in shown, "swordfish" in shown, hint in shown) == (False, False, True)


def looking_up(namespace):
    return showing(it=f'lookup "v1" "ConfigMap" "{namespace}" "settings" | dig "data" "key" "none"')


@pytest.mark.parametrize(
    ("namespace", "verbs", "expected"),
    [
        ("{}", ["get"], None),
        ("{}", [], "forbidden"),
        ("pay-{}", ["get"], "outside the tenant's namespaces"),
        ("", ["get", "list"], "outside the tenant's namespaces"),
    ],
)
def test_a_tenants_chart_looks_up_only_what_the_tenant_may_read(live_repo, clusters, ns, namespace, verbs, expected):
    rules = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["create", "patch", *verbs]}]
    rights = [obj(f"{RBAC}/v1", "Role", "deploy", ns, rules=rules), binding(ns, "deploy", f"{ns}/deployer")]
    before = {
        "platform/rights.yaml": [*rights, edge(ns, 1, name="rights")],
        "shop/web.yaml": config_map(ns),
        "pay/ledger.yaml": config_map(f"pay-{ns}"),
    }
    write(live_repo, files(ns, f"pay-{ns}", serviceAccount=f"{ns}/deployer") | before).commit().settle()
    looking = chart(folder="shop/chart", shown=looking_up(namespace.format(ns)))
    write(live_repo, looking | {"shop/release.yaml": release(namespace=ns, chart_spec={"chart": "./shop/chart"})})
    said = live_repo.commit().sync(status=None).text
    if expected:
        assert (expected in said, clusters[1].get("configmaps", ns, "shown")) == (True, None)
    else:
        assert data(clusters, ns, "configmaps", "shown") == {"it": "value"}


def test_no_chart_looks_into_actuators_own_namespace(live_repo, clusters, ns):
    said = start(live_repo, ns, shown=looking_up("actuator-system")).sync(status=None).text
    assert ("that namespace is actuator's own" in said, clusters[1].get("configmaps", ns, "shown")) == (True, None)
    assert "or the right" not in said


def test_a_render_that_is_too_large_to_keep_is_held_until_the_release_is_smaller(live_repo, clusters, ns):
    said = start(live_repo, ns, shown=showing(it="randBytes 1200000")).sync(status=3).out
    assert "move large data out of the release" in said
    start(live_repo, ns, shown=showing(it="randAlpha 12")).settle()
    assert len(data(clusters, ns, "configmaps", "shown")["it"]) == 12


def test_a_generated_password_stays_with_the_claim_that_a_removal_keeps(live_repo, clusters, ns):
    spec = "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}"
    claim = f"apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {{name: data}}\nspec: {spec}\n"
    shown = showing(kind='ternary "install" "upgrade" .Release.IsInstall')
    start(live_repo, ns, claim=claim, shown=shown, login=login("randAlpha 12")).sync(status=None)
    password = data(clusters, ns, "secrets", "login")

    assert "may need its generated values" in live_repo.commit(release=None).sync(status=None).text
    assert (clusters[1].names("configmaps", ns), data(clusters, ns, "secrets", "login")) == ([], password)

    live_repo.commit(release=release(namespace=ns, values={"tag": "two"})).sync(status=None)
    assert data(clusters, ns, "configmaps", "shown") == {"kind": "install"}
    assert data(clusters, ns, "secrets", "login") == password

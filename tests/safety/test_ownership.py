"""Git decides its own fields, and leaves others theirs. Other tools are imitated by writing under their names."""

import base64
import subprocess

import pytest

from tests.support.clusters import eventually, is_available
from tests.support.files import claim, config_map, crd, deployment, edge, everything, obj
from tests.support.release import RELEASES, released_source
from tests.support.repos import COMMAND

HELM = {
    "labels": {"app.kubernetes.io/managed-by": "Helm"},
    "annotations": {"meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": "shop"},
}
RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
WEBHOOKS = "admissionregistration.k8s.io/v1/validatingwebhookconfigurations"


@pytest.fixture
def cluster(clusters, ns):
    clusters[1].create(obj("v1", "Namespace", ns))
    return clusters[1]


@pytest.fixture
def sync(live_repo, proxy):
    """Commits the files, syncs one cluster, and returns the output."""

    def run(*options, status=0, **files):
        if files:
            live_repo.commit(**files)
        proxy.requests.clear()
        return live_repo.sync("--target", "wlc-1", *options, status=status).out

    return run


def create(cluster, plural, body, manager):
    path = cluster.path(plural, body["metadata"].get("namespace"))
    return cluster.request("POST", path, json=body, params={"fieldManager": manager})


def service(ns, port=80, selector=None, **metadata):
    spec = {"ports": [{"name": "http", "port": port}], "selector": selector or {"app": "web"}}
    return obj("v1", "Service", "web", ns, spec=spec, **metadata)


def with_env(body, **env):
    body["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": k, "value": v} for k, v in env.items()]
    return body


def pod_template(cluster, ns):
    return cluster.get("deployments", ns, "web")["spec"]["template"]


def add_env(cluster, ns, manager):
    patch = '{"spec":{"template":{"spec":{"containers":[{"name":"main","env":[{"name":"DEBUG","value":"1"}]}]}}}}'
    cluster.kubectl("-n", ns, "patch", "deployment/web", f"--field-manager={manager}", "-p", patch)


def restart(cluster, ns, manager, time="2027-01-01T00:00:00Z"):
    patch = {"spec": {"template": {"metadata": {"annotations": {RESTARTED_AT: time}}}}}
    cluster.patch("deployments", ns, "web", patch, manager)


@pytest.mark.parametrize(("manager", "marks", "held"), [("helm", HELM, True), ("home-made", {}, False)])
def test_after_adoption_git_decides(sync, proxy, cluster, ns, manager, marks, held):
    create(cluster, "deployments", with_env(deployment(ns, **marks), A="1", B="2"), manager)
    create(cluster, "services", service(ns, **marks), manager)
    eventually(lambda: is_available(cluster.get("deployments", ns, "web")))
    before = pod_template(cluster, ns)
    sync(app=[with_env(deployment(ns), A="1", B="2"), service(ns)], edge=edge(ns, 1), status=3 if held else 0)
    assert ("actuator.dev/owner" in str(cluster.get("services", ns, "web"))) != held
    sync("--adopt")
    assert pod_template(cluster, ns) == before
    sync(app=[with_env(deployment(ns), A="1"), service(ns, 81)])
    assert pod_template(cluster, ns)["spec"]["containers"][0]["env"] == [{"name": "A", "value": "1"}]
    live = cluster.get("services", ns, "web")
    assert [port["port"] for port in live["spec"]["ports"]] == [81]
    assert manager not in str(live).lower()
    sync()
    assert proxy.writes == []


def test_upgrading_holds_and_rewrites_nothing(sync, live_repo, proxy, cluster, ns, tmp_path):
    create(cluster, "deployments", with_env(deployment(ns, **HELM), LEFT="by helm"), "helm")
    create(cluster, "configmaps", config_map(ns, **HELM), "helm")
    live_repo.commit(actuator={"name": ns}, app=[deployment(ns), config_map(ns)], edge=edge(ns, 1))
    release = released_source(tmp_path / "release", RELEASES["0.1"])
    subprocess.run([*COMMAND, *live_repo.arguments("sync", "--target", "wlc-1")], cwd=release, check=True)
    assert "." not in cluster.inventory(ns)["entries"][0]["fields"]
    sync()
    assert [request for request in proxy.writes if f"/namespaces/{ns}" in request.path] == []
    add_env(cluster, ns, "node-fetch")
    sync(app=deployment(ns))
    assert "env" not in pod_template(cluster, ns)["spec"]["containers"][0]
    assert cluster.names("configmaps", ns) == []


def test_an_injected_ca_bundle_stays(sync, proxy, cluster, ns):
    def configuration(*names):
        common = {
            "clientConfig": {"service": {"namespace": ns, "name": "hook"}, "caBundle": "Cg=="},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }
        webhooks = [{"name": f"{name}.example.test", **common} for name in names]
        annotations = {"cert-manager.io/inject-ca-from": f"{ns}/hook"}
        kind = "ValidatingWebhookConfiguration"
        return obj("admissionregistration.k8s.io/v1", kind, ns, annotations=annotations, webhooks=webhooks)

    real = base64.b64encode(b"a certificate").decode()
    try:
        sync(app=configuration("one"), edge=everything(1))
        webhooks = cluster.get(WEBHOOKS, None, ns)["webhooks"]
        webhooks[0]["clientConfig"]["caBundle"] = real
        cluster.patch(WEBHOOKS, None, ns, {"webhooks": webhooks}, "cert-manager-cainjector")
        sync()
        assert proxy.writes == []
        sync(app=configuration("new", "one"))
        assert [hook["clientConfig"]["caBundle"] for hook in cluster.get(WEBHOOKS, None, ns)["webhooks"]] == [
            "Cg==",
            real,
        ]
    finally:
        cluster.delete(WEBHOOKS, None, ns)


def test_a_fight_names_its_remedy_and_ignore_ends_it(sync, proxy, cluster, ns):
    def switch(revision):
        cluster.patch("services", ns, "web", {"spec": {"selector": {"hash": revision}}}, "rollouts-controller")

    def selector():
        return cluster.get("services", ns, "web")["spec"]["selector"]

    sync(app=service(ns), edge=edge(ns, 1))
    for is_fight in (False, False, True):
        switch("a")
        out = sync()
        assert "rollouts-controller changed spec.selector" in out
        assert ("ignore" in out) == is_fight
    sync(actuator={"ignore": [{"kind": "Service", "name": "web", "paths": ["spec.selector['hash']"]}]})
    switch("b")
    sync()
    assert proxy.writes == []
    sync(app=service(ns, 81, {"app": "shop"}))
    assert selector() == {"app": "shop", "hash": "b"}
    sync(actuator=None)
    assert selector() == {"app": "shop"}


def test_an_ignored_field_is_set_once_and_survives_a_race(sync, proxy, cluster, ns):
    def web(**pod):
        paths = "spec.replicas, spec.template.spec.containers[*].image"
        return deployment(ns, replicas=2, annotations={"actuator.dev/ignore": paths}, **pod)

    def scale_during_the_write(request):
        if request.method == "PATCH" and request.path.endswith("/deployments/web"):
            cluster.patch("deployments", ns, "web/scale", {"spec": {"replicas": 4}}, "scheduler")

    sync(app=web(), edge=edge(ns, 1))
    assert cluster.get("deployments", ns, "web")["spec"]["replicas"] == 2
    cluster.kubectl("-n", ns, "set", "image", "deployment/web", "main=other")
    cluster.kubectl("-n", ns, "scale", "deployment/web", "--replicas=3")
    sync()
    assert proxy.writes == []
    proxy.rule = scale_during_the_write
    sync(app=web(hostname="changed"))
    spec = cluster.get("deployments", ns, "web")["spec"]
    pod = spec["template"]["spec"]
    assert (spec["replicas"], pod["containers"][0]["image"], pod["hostname"]) == (4, "other", "changed")


def test_finalizers_and_status_are_no_claim(sync, proxy, cluster, ns):
    widgets, kind = f"{ns}.test/v1/widgets", crd(f"{ns}.test")
    sync(crd=kind, app=obj(f"{ns}.test/v1", "Widget", "w", ns, spec={"size": 1}), edge=everything(1))
    cluster.patch(widgets, ns, "w", {"metadata": {"finalizers": ["example.test/clean"]}}, "helm-controller")
    written = {"status": {"phase": "Ready"}, "spec": {"defaulted": True}}
    cluster.patch(widgets, ns, "w", written, "argocd-application-controller")
    sync()
    assert proxy.writes == []
    sync("--adopt", app=obj(f"{ns}.test/v1", "Widget", "w", ns, spec={"size": 2}))
    live = cluster.get(widgets, ns, "w")
    assert (live["metadata"]["finalizers"], live["status"]) == (["example.test/clean"], {"phase": "Ready"})
    sync(app=None, status=None)
    assert cluster.names(widgets, ns) == []


def test_a_create_only_object_that_exists_is_left_as_it_is(sync, cluster, ns):
    before = create(cluster, "configmaps", config_map(ns, key="theirs"), "kubectl-create")
    sync(app=config_map(ns, annotations={"edge.kubestellar.io/downsync-overwrite": "false"}), edge=edge(ns, 1))
    sync(app=None)
    assert cluster.get("configmaps", ns, "settings") == before


def test_any_tools_edit_is_put_right_and_its_restart_is_not(sync, proxy, cluster, ns):
    sync(app=deployment(ns), edge=edge(ns, 1))
    for day, manager in enumerate(("node-fetch", "k9s", "never-heard-of"), 1):
        restart(cluster, ns, manager, f"2027-01-0{day}T00:00:00Z")
        restarted = pod_template(cluster, ns)
        sync()
        assert proxy.writes == []
        add_env(cluster, ns, manager)
        assert f"{manager} changed spec.template.spec.containers[name=main].env[name=DEBUG])" in sync()
        assert pod_template(cluster, ns) == restarted


def test_drift_in_a_secret_names_the_key_and_no_value(sync, cluster, ns):
    sync(app=obj("v1", "Secret", "login", ns, stringData={"password": "hunter2"}), edge=edge(ns, 1))
    cluster.patch("secrets", ns, "login", {"data": {"password": "c2Vjb25k"}}, "dashboard")
    out = sync()
    assert "dashboard changed data.password" in out
    assert not any(value in out for value in ("hunter2", "aHVudGVy", "second", "c2Vjb25k"))
    assert cluster.get("secrets", ns, "login")["data"] == {"password": "aHVudGVyMg=="}


def test_a_saved_claim_is_adopted_with_its_volume(sync, proxy, cluster, ns):
    written = claim(ns)
    written["spec"]["volumeName"] = "by-hand"
    uid = create(cluster, "persistentvolumeclaims", written, "kubectl-client-side-apply")["metadata"]["uid"]
    sync(app=cluster.kubectl("-n", ns, "get", "pvc/data", "-o", "yaml"), edge=edge(ns, 1))
    live = cluster.get("persistentvolumeclaims", ns, "data")
    assert (live["metadata"]["uid"], live["spec"]["volumeName"]) == (uid, "by-hand")
    sync()
    assert proxy.writes == []


@pytest.mark.parametrize("scope", ["Cluster", "Namespaced"])
def test_the_servers_scope_wins(sync, proxy, cluster, ns, scope):
    group, kind = f"{ns}.test", crd(f"{ns}.test", scope=scope)
    in_git, on_server = (ns, None) if scope == "Cluster" else (None, "default")
    cluster.create(kind)
    cluster.kubectl("wait", "--for=condition=Established", f"crd/widgets.{group}")
    sync(app=obj(f"{group}/v1", "Widget", "w", in_git), edge=everything(1))
    uid = cluster.uid(f"{group}/v1/widgets", on_server, "w")
    sync()
    assert proxy.writes == []
    sync(app=obj(f"{group}/v1", "Widget", "w", "default"))  # another id for the same object
    assert cluster.uid(f"{group}/v1/widgets", on_server, "w") == uid
    sync(app=None)
    assert cluster.names(f"{group}/v1/widgets", on_server) == []


def test_an_immutable_field_is_known_whatever_the_wording(sync, cluster, ns):
    def widget(size, **annotations):
        return obj(f"{ns}.test/v1", "Widget", "w", ns, annotations=annotations, spec={"size": size})

    kind, key = crd(f"{ns}.test"), (f"{ns}.test/v1/widgets", ns, "w")
    rule = {"rule": "self == oldSelf", "message": "fixed for good"}
    size = {"type": "integer", "maximum": 9, "x-kubernetes-validations": [rule]}
    properties = {"spec": {"type": "object", "properties": {"size": size}}}
    kind["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] = properties
    sync(crd=kind, app=widget(1), edge=everything(1))
    uid = cluster.uid(*key)
    assert "actuator.dev/recreate" in sync(app=widget(2), status=1)
    sync(app=widget(10, **{"actuator.dev/recreate": "true"}), status=1)
    assert cluster.uid(*key) == uid
    sync(app=widget(2, **{"actuator.dev/recreate": "true"}))
    assert cluster.get(*key)["spec"] == {"size": 2}


def test_a_rule_for_a_part_of_a_list_hides_no_change_to_the_rest(live_repo, clusters, ns):
    def ingress(port, block):
        return {"ingress": [{"ports": [{"port": port}], "from": [{"ipBlock": {"cidr": block}}]}]}

    def write(spec, manager):
        clusters[1].patch("networking.k8s.io/v1/networkpolicies", ns, "web", {"spec": spec}, manager)

    ignored = {"actuator.dev/ignore": "spec.ingress[0].ports"}
    app = obj("networking.k8s.io/v1", "NetworkPolicy", "web", ns, None, ignored, spec=ingress(80, "10.0.0.0/8"))
    live_repo.commit(app=app, edge=edge(ns, 1)).sync()
    write(ingress(81, "10.0.0.0/8"), "kubectl-edit")
    assert live_repo.steps("sync") == {}
    write(ingress(81, "0.0.0.0/0"), "some-controller")
    assert live_repo.steps("sync") == {(1, "NetworkPolicy/web"): "apply drifted"}
    (rule,) = clusters[1].get("networking.k8s.io/v1/networkpolicies", ns, "web")["spec"]["ingress"]
    assert (rule["ports"][0]["port"], rule["from"][0]["ipBlock"]["cidr"]) == (81, "10.0.0.0/8")

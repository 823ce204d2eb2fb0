"""A tenant's Namespace that no file declares does not let its pods take over a node."""

from tests.support.files import config_map, everything, obj

LABEL = "pod-security.kubernetes.io/enforce"


def files(ns):
    sources = ["fleet.yaml", "platform.yaml", {"path": "shop.yaml", "tenant": "shop"}]
    return {"actuator": {"sources": sources, "tenants": {"shop": {"namespaces": [f"{ns}*"]}}}, "shop": config_map(ns)}


def test_only_a_tenants_undeclared_namespace_gets_pod_security(repo):
    platform = [everything(1), config_map("own"), obj("v1", "Namespace", "shop-declared")]
    rendered = repo.write(**files("shop"), platform=platform).rendered("wlc-1")
    labelled = [name for name, body in rendered.items() if LABEL in body["metadata"].get("labels", {})]
    assert labelled == ["Namespace/shop"]


def test_a_tenants_pod_that_mounts_the_node_is_rejected_in_a_new_namespace(live_repo, ns):
    container = {"name": "main", "image": "busybox:1.37"}
    pod = obj(
        "v1",
        "Pod",
        "root",
        ns,
        spec={"containers": [container], "volumes": [{"name": "node", "hostPath": {"path": "/"}}]},
    )
    live_repo.commit(**files(ns) | {"shop": pod}, platform=everything(1))
    assert 'violates PodSecurity "baseline' in live_repo.sync("--target", "wlc-1", status=1).text

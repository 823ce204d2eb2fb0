"""Applying is well-mannered."""

import asyncio
import base64
import json
import uuid

import pytest

from actuator.cluster.api import Api
from actuator.cluster.inventory import read_inventory, write_inventory
from actuator.cluster.kubeconfig import Kubeconfig
from actuator.model.catalog import IS_NAMESPACED
from actuator.model.entry import Applied, Entry
from actuator.model.errors import Failure
from actuator.model.inventory import Inventory
from actuator.model.objects import ObjectId, digest
from tests.support.clusters import eventually
from tests.support.files import autoscaler, claim, config_map, crd, deployment, edge, everything, fleet, job, obj

RECREATE = {"actuator.dev/recreate": "true"}


def spec(clusters, ns):
    return clusters[1].get("deployments", ns, "web")["spec"]


def scale_as_an_autoscaler(clusters, ns, replicas, manager="kube-controller-manager"):
    clusters[1].patch("deployments", ns, "web/scale", {"spec": {"replicas": replicas}}, manager)


@pytest.mark.parametrize("in_git", [True, False])
def test_an_autoscalers_count_is_left_alone(live_repo, proxy, clusters, ns, in_git):
    live_repo.commit(app=deployment(ns, replicas=2), hpa=[autoscaler(ns)] if in_git else [], edge=edge(ns, 1)).sync()
    if not in_git:
        clusters[1].create(autoscaler(ns))
    scale_as_an_autoscaler(clusters, ns, 7)
    proxy.requests.clear()
    live_repo.sync()
    assert proxy.writes == []
    live_repo.commit(app=deployment(ns, replicas=2, image="nginx:1.28-alpine")).sync()
    assert spec(clusters, ns)["replicas"] == 7
    clusters[1].delete("horizontalpodautoscalers", ns, "web")
    live_repo.commit(hpa=[]).sync()
    assert spec(clusters, ns)["replicas"] == 2


@pytest.mark.parametrize("is_its_first", [False, True])
def test_a_scale_up_during_a_sync_is_not_undone(live_repo, proxy, clusters, ns, is_its_first):
    def scale_up(request):
        if request.method == "PATCH" and request.path.endswith("/deployments/web"):
            proxy.heal()
            scale_as_an_autoscaler(clusters, ns, 9, "vpa-recommender")  # its name on GKE

    live_repo.commit(app=[deployment(ns), autoscaler(ns)], edge=edge(ns, 1)).sync()
    if not is_its_first:
        scale_as_an_autoscaler(clusters, ns, 7, "vpa-recommender")
    proxy.rule = scale_up
    live_repo.commit(app=[deployment(ns, image="nginx:1.28-alpine"), autoscaler(ns)]).sync()
    assert spec(clusters, ns)["replicas"] == 9


def test_handing_over_to_an_autoscaler_does_not_scale_to_one(live_repo, clusters, ns):
    live_repo.commit(app=deployment(ns, replicas=5), edge=edge(ns, 1)).sync()
    live_repo.commit(app=[deployment(ns, replicas=None), autoscaler(ns)]).sync()
    assert spec(clusters, ns)["replicas"] == 5


@pytest.mark.parametrize(
    "command",
    [
        "set image deployment/web main=other",
        "set env deployment/web DEBUG=1",
        "scale deployment/web --replicas=3",
        "label deployment/web tier-",
        "annotate deployment/web note=x",
        'patch deployment/web --field-manager=kubectl-edit -p {"spec":{"minReadySeconds":3}}',
        "delete deployment/web",
    ],
)
def test_a_change_by_hand_is_put_right(live_repo, proxy, clusters, ns, command):
    def state():
        live = clusters[1].get("deployments", ns, "web")
        return live["spec"], live["metadata"]["labels"], "note" in live["metadata"].get("annotations", {})

    live_repo.commit(app=deployment(ns, labels={"tier": "web"}), edge=edge(ns, 1)).sync("--target", "wlc-1")
    before = state()
    clusters[1].kubectl("-n", ns, *command.split())
    assert "(drifted" in live_repo.sync("--target", "wlc-1").out
    assert state() == before
    proxy.requests.clear()
    live_repo.sync("--target", "wlc-1")
    assert proxy.writes == []


def test_a_restart_and_a_controllers_field_are_not_drift(live_repo, proxy, clusters, ns):
    live_repo.commit(app=deployment(ns), edge=edge(ns, 1)).sync()
    clusters[1].kubectl("-n", ns, "rollout", "restart", "deployment/web")
    clusters[1].patch("deployments", ns, "web", {"metadata": {"labels": {"mesh": "on"}}}, "injector")
    proxy.requests.clear()
    live_repo.sync()
    assert proxy.writes == []


@pytest.mark.parametrize("holder", ["configmap/settings", "namespace/{ns}", "SyncTarget"])
def test_a_pause_stops_writes(live_repo, clusters, ns, holder):
    def pause(on):
        if holder == "SyncTarget":
            live_repo.commit(fleet=fleet(3, {1: {"annotations": {"actuator.dev/paused": str(on)}}}))
        else:
            clusters[1].kubectl(
                "-n", ns, "annotate", holder.format(ns=ns), f"actuator.dev/paused{'=true' if on else '-'}"
            )

    live_repo.commit(app=config_map(ns), edge=edge(ns, 1)).sync()
    pause(True)
    clusters[1].patch("configmaps", ns, "settings", {"data": {"key": "by hand"}}, "kubectl-edit")
    assert "is paused" in live_repo.sync().out
    live_repo.commit(app=None).sync(status=3)
    live_repo.commit(app=config_map(ns, key="new")).settle(status=3)
    assert clusters[1].get("configmaps", ns, "settings")["data"] == {"key": "by hand"}
    pause(False)
    live_repo.sync()
    assert clusters[1].get("configmaps", ns, "settings")["data"] == {"key": "new"}


def test_a_dropped_secret_key_goes_and_no_value_shows(live_repo, clusters, ns):
    def secret(**fields):
        return obj("v1", "Secret", "login", ns, **fields)

    live_repo.write(actuator={"name": ns}, edge=edge(ns, 1))
    shown = live_repo.commit(app=secret(stringData={"a": "hunter2", "b": "x"})).sync("-o", "json").text
    shown += live_repo.commit(app=secret(stringData={"a": "hunter2"})).sync().text
    encoded = base64.b64encode(b"hunter2").decode()
    assert clusters[1].get("secrets", ns, "login")["data"] == {"a": encoded}
    shown += live_repo.commit(app=secret(stringData={"a": "hunter2"}, immutable="hunter2")).sync(status=1).text
    shown += live_repo.commit(app=secret(data={"a": ["hunter2"]})).sync(status=2).text
    shown += json.dumps(clusters[1].inventory(ns))
    assert "hunter2" not in shown
    assert encoded not in shown


@pytest.mark.parametrize(
    ("kind", "field", "strategy"),
    [("Deployment", "strategy", "Recreate"), ("StatefulSet", "updateStrategy", "OnDelete")],
)
def test_a_server_default_blocks_no_valid_change(live_repo, clusters, ns, kind, field, strategy):
    web, key = deployment(ns, kind=kind), (f"{kind.lower()}s", ns, "web")
    live_repo.commit(app=web, edge=edge(ns, 1)).sync()
    uid = clusters[1].uid(*key)
    web["spec"][field] = {"type": strategy}
    live_repo.commit(app=web).sync()
    assert (clusters[1].get(*key)["spec"][field], clusters[1].uid(*key)) == ({"type": strategy}, uid)


def test_recreation_needs_opt_in_and_a_valid_replacement(live_repo, clusters, ns):
    service = obj("v1", "Service", "web", ns, annotations=RECREATE, spec={"ports": [{"port": 80}]})
    data = claim(ns, annotations=RECREATE)

    def uids():
        return [
            clusters[1].uid(*key)
            for key in (("jobs", ns, "once"), ("services", ns, "web"), ("persistentvolumeclaims", ns, "data"))
        ]

    live_repo.commit(job=job(ns), others=[service, data], edge=edge(ns, 1)).sync()
    before = uids()
    out = live_repo.commit(job=job(ns, image="busybox:1.36")).sync(status=1).out
    assert 'spec.template cannot be changed; rename the object, or annotate it actuator.dev/recreate: "true"' in out
    service["spec"]["ports"], data["spec"]["accessModes"] = [], ["ReadWriteMany"]
    out = live_repo.commit(job=job(ns, annotations=RECREATE, image=""), others=[service, data]).sync(status=1).out
    assert out.count(": failed ") == 3
    assert uids() == before
    live_repo.commit(job=job(ns, annotations=RECREATE, image="busybox:1.36")).sync(status=1)
    assert [new == old for new, old in zip(uids(), before, strict=True)] == [False, True, True]


def test_a_storage_class_can_be_recreated(live_repo, clusters, ns):
    for disk in ("hdd", "ssd"):
        fields = {"provisioner": "example.test/disks", "parameters": {"disk": disk}}
        app = obj("storage.k8s.io/v1", "StorageClass", ns, annotations=RECREATE, **fields)
        live_repo.commit(app=app, edge=everything(1)).sync()
        assert clusters[1].get("storage.k8s.io/v1/storageclasses", None, ns)["parameters"] == {"disk": disk}


def test_every_built_in_kind_has_the_scope_that_the_server_gives_it(clusters):
    groups = [group["preferredVersion"]["groupVersion"] for group in clusters[1].request("GET", "/apis")["groups"]]
    added = {item["spec"]["group"] for item in clusters[1].list("customresourcedefinitions")}
    served = {
        (version.rpartition("/")[0], item["kind"]): item["namespaced"]
        for version in ("v1", *(version for version in groups if version.partition("/")[0] not in added))
        for item in clusters[1].request("GET", f"/apis/{version}" if "/" in version else "/api/v1")["resources"]
        if "list" in item["verbs"] and "/" not in item["name"]
    }
    assert len(served) > 40
    assert served.items() <= IS_NAMESPACED.items()


def test_a_job_that_finished_and_expired_is_not_run_again(live_repo, proxy, clusters, ns):
    live_repo.commit(app=job(ns, ttlSecondsAfterFinished=0), edge=edge(ns, 1)).sync()
    eventually(lambda: clusters[1].list("jobs", ns) == [])
    proxy.requests.clear()
    live_repo.commit(more=config_map(ns)).settle()
    assert [request for request in proxy.writes if "jobs" in request.path] == []


def test_a_rejected_object_stops_nothing_else(live_repo, proxy, clusters, ns):
    unknown_field = {**config_map(ns, "typo"), "dta": {}}
    app = [unknown_field, obj("nowhere.test/v1", "Thing", "t", ns), config_map(ns), deployment(ns)]
    out = live_repo.commit(app=app, edge=edge(ns, 1)).sync(status=1).out
    assert ".dta: field not declared" in out
    assert "the cluster has no kind Thing" in out
    assert sum(request.path.endswith("/typo") for request in proxy.writes) == 1  # this 500 is not retried
    assert (clusters[1].names("configmaps", ns), clusters[1].names("deployments", ns)) == (["settings"], ["web"])


def test_a_broken_api_group_keeps_its_entries_and_stops_nothing_else(live_repo, proxy, clusters, ns):
    group = f"{ns}.test"
    live_repo.commit(crd=crd(group), app=obj(f"{group}/v1", "Widget", "w", ns), edge=everything(1)).sync()
    proxy.spoil(503, path=f"/apis/{group}")
    assert "Widget objects cannot be read" in live_repo.commit(app=config_map(ns)).sync(status=1).out
    assert (clusters[1].names("configmaps", ns), clusters[1].names(f"{group}/v1/widgets", ns)) == (["settings"], ["w"])
    proxy.heal()
    live_repo.sync()
    assert clusters[1].names(f"{group}/v1/widgets", ns) == []


def test_an_inventory_holds_50000_objects_and_admits_no_stale_write(live_repo, clusters, ns):
    def entry(number):
        key = ObjectId("apps", "Deployment", f"team-{number // 50}", f"service-{digest(number)}")
        applied = Applied(str(uuid.uuid4()), digest([number]), digest([[number]]))
        return key, Entry(key, "apps/v1", key, (f"group-{number // 50}",), applied=applied)

    async def store():
        api = Api(Kubeconfig(str(clusters.kubeconfig)).context(["wlc-1"]), timeout=60)
        try:
            first = await read_inventory(api, ns, "wlc-1")
            large = Inventory(ns, "wlc-1", "c" * 40, dict(map(entry, range(50_000))))
            stored = await write_inventory(api, first, large)
            with pytest.raises(Failure, match="another writer"):
                await write_inventory(api, first, Inventory(ns, "wlc-1", "d" * 40))
            assert (await read_inventory(api, ns, "wlc-1")).inventory == large
            await write_inventory(api, stored, first.inventory)
        finally:
            await api.close()

    live_repo.commit(actuator={"name": ns}).sync("--target", "wlc-1")
    asyncio.run(store())
    assert [name for name in clusters[1].names("configmaps", "actuator-system") if ns in name] == [f"inventory-{ns}"]


def test_a_damaged_inventory_is_an_error_and_not_an_empty_one(live_repo, clusters, ns):
    live_repo.commit(actuator={"name": ns}, app=config_map(ns), edge=edge(ns, 1)).sync()
    clusters[1].patch("configmaps", "actuator-system", f"inventory-{ns}", {"binaryData": {"inventory.json.gz": "AAAA"}})
    assert "its inventory is damaged; delete ConfigMap" in live_repo.sync(status=1).out
    clusters[1].delete("configmaps", "actuator-system", f"inventory-{ns}")
    live_repo.sync()
    assert len(clusters[1].inventory(ns)["entries"]) == 1


def test_an_aggregated_role_is_not_emptied(live_repo, proxy, clusters, ns):
    rule = {"clusterRoleSelectors": [{"matchLabels": {"rbac.authorization.k8s.io/aggregate-to-view": "true"}}]}
    role = obj("rbac.authorization.k8s.io/v1", "ClusterRole", ns, aggregationRule=rule, rules=[])
    live_repo.commit(app=role, edge=everything(1)).sync()
    eventually(lambda: clusters[1].get("rbac.authorization.k8s.io/v1/clusterroles", None, ns)["rules"])
    proxy.requests.clear()
    live_repo.sync()
    assert proxy.writes == []

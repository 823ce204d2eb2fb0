"""No way of destroying an object loses data unasked, with the real garbage collector and StatefulSet controller."""

from actuator.model.objects import put
from tests.support.clusters import eventually
from tests.support.files import claim, config_map, crd, database, edge, everything, obj

CLAIMS = "persistentvolumeclaims"
RECREATE, PRUNE = {"actuator.dev/recreate": "true"}, {"actuator.dev/prune": "true"}
RETENTION = ("spec", "persistentVolumeClaimRetentionPolicy")


def owners(cluster, ns, name):
    found = cluster.get(CLAIMS, ns, name)
    return found and [owner["uid"] for owner in found["metadata"].get("ownerReferences", ())]


def owned_by(body, owner):
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"]}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    return put(body, ("metadata", "ownerReferences"), [reference])


def test_a_recreated_stateful_set_keeps_its_claims_whatever_its_policy(live_repo, clusters, ns):
    def db(size, annotations=None):
        body = put(database(ns, annotations=annotations), RETENTION, {"whenDeleted": "Delete"})
        return put(body, ("spec", "volumeClaimTemplates", 0, "spec", "resources", "requests", "storage"), size)

    cluster = clusters[1]
    live_repo.commit(app=db("1Mi"), edge=edge(ns, 1)).sync()
    old = cluster.uid("statefulsets", ns, "db")
    eventually(lambda: owners(cluster, ns, "data-db-0") == [old])
    data = cluster.uid(CLAIMS, ns, "data-db-0")

    advice = live_repo.commit(app=db("2Mi")).sync(status=1).out
    assert 'annotate it actuator.dev/recreate: "true"' in advice
    assert "rename" not in advice
    live_repo.commit(app=db("2Mi", RECREATE)).sync()
    new = cluster.uid("statefulsets", ns, "db")
    assert new != old
    eventually(lambda: owners(cluster, ns, "data-db-0") == [new])
    assert cluster.uid(CLAIMS, ns, "data-db-0") == data
    assert cluster.names(CLAIMS, ns) == ["data-db-0"]


def test_a_resource_that_owns_a_claim_through_another_object_is_neither_recreated_nor_pruned(live_repo, clusters, ns):
    cluster, plural = clusters[1], f"{ns}.test/v1/widgets"
    fixed = {"type": "string", "x-kubernetes-validations": [{"rule": "self == oldSelf"}]}
    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": {"engine": fixed}}}}
    definition = crd(f"{ns}.test", schema={"openAPIV3Schema": schema})

    def widget(engine):
        return obj(f"{ns}.test/v1", "Widget", "db", ns, annotations=RECREATE, spec={"engine": engine})

    live_repo.commit(crd=definition, app=widget("one"), edge=everything(1)).sync()
    first = cluster.uid(plural, ns, "db")
    live_repo.commit(app=widget("two")).sync()
    owner = cluster.get(plural, ns, "db")
    assert owner["metadata"]["uid"] != first
    cluster.create(owned_by(config_map(ns, "middle"), owner))
    cluster.create(owned_by(claim(ns), cluster.get("configmaps", ns, "middle")))

    taking = f"deleting it deletes PersistentVolumeClaim {ns}/data"
    live_repo.commit(app=widget("three"))
    assert taking in live_repo.sync("--server-dry-run", status=1).out
    assert taking in live_repo.sync(status=1).out
    assert taking in live_repo.commit(app=None).sync(status=3).out
    assert cluster.uid(plural, ns, "db") == owner["metadata"]["uid"]
    live_repo.run("approve")
    live_repo.commit().sync()
    assert cluster.get(plural, ns, "db") is None


def test_a_namespace_or_crd_that_opts_in_is_held_for_what_others_have_put_in_it(live_repo, clusters, ns):
    cluster, group = clusters[1], f"{ns}.test"
    definition = put(crd(group), ("metadata", "annotations"), PRUNE)
    namespaces = [obj("v1", "Namespace", name, annotations=PRUNE) for name in (ns, f"{ns}-empty")]
    kept = config_map(f"{ns}-kept")
    live_repo.commit(app=[*namespaces, definition, config_map(f"{ns}-empty")], kept=kept, edge=everything(1)).sync()
    cluster.create(claim(ns), obj(f"{group}/v1", "Widget", "theirs", f"{ns}-kept"))

    out = live_repo.commit(app=None).sync(status=3).out
    assert f"deletes PersistentVolumeClaim {ns}/data;" in out
    assert f"deletes Widget {ns}-kept/theirs;" in out
    assert {ns, f"{ns}-empty"} & set(cluster.names("namespaces", None)) == {ns}
    assert cluster.names(f"{group}/v1/widgets", f"{ns}-kept") == ["theirs"]
    live_repo.run("approve")
    live_repo.commit().settle()
    assert ns not in cluster.names("namespaces", None)
    assert f"widgets.{group}" not in cluster.names("customresourcedefinitions", None)

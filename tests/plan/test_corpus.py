"""Other people's files, unchanged, plan to what they describe."""

import pytest

from tests.support.corpus import kubestellar_sites, nova
from tests.support.files import config_map, decision, everything, obj, target

ONE, TWO, BOTH = ["wlc-1"], ["wlc-2"], ["wlc-1", "wlc-2"]


@pytest.mark.parametrize("version", ["v0.2.2", "v0.5.0", "v0.7.0", "v0.15.0"])
def test_kubestellar_samples(repo, corpus, version):
    workloads = [obj("v1", "Namespace", "dev-namespace", labels={"env": "dev"}), config_map("dev-namespace", "dev")]
    repo.copy(corpus / f"kubestellar-{version}/config/samples")
    placed = repo.write(fleet=None, workloads=[*workloads, config_map("common-namespace", "common")]).placed()
    assert placed["ConfigMap/common"] == ["dev", "prod"]
    # Before v0.15 the sample "all2all" selects every namespace.
    assert placed["ConfigMap/dev"] == (["dev"] if version == "v0.15.0" else ["dev", "prod"])


def test_kubestellar_blog_example(repo, corpus):
    sites = kubestellar_sites()
    sites[3]["metadata"]["labels"]["extended"] = "si"
    plan = repo.copy(corpus / "kubestellar-v0.2.2/examples").write(fleet=sites).plan()
    assert plan["namespaces"] == {"commonstuff": {"wlc-1": 3, "wlc-2": 3}, "specialstuff": {"wlc-2": 3}}


def test_kubestellar_docs_example(repo, corpus):
    repo.copy(corpus / "kubestellar-v0.15.0-docs-example1").write(fleet=kubestellar_sites())
    common = {"commonstuff": {"wlc-1": 2, "wlc-2": 2}}
    assert repo.plan()["namespaces"] == {**common, "specialstuff": {"wlc-2": 4}, "(cluster-scoped)": {"wlc-2": 1}}
    container = repo.rendered("wlc-2")["Deployment/speciald"]["spec"]["template"]["spec"]["containers"][0]
    assert container["env"][0]["value"] == "in prod env"


def _postgres(folder, namespace):
    files = {f"{folder}/cluster_*": namespace, f"{folder}/[!c]*": None}
    return files, {"PerconaPGCluster/cluster1": ONE, "PerconaPGCluster/cluster2": TWO, "Deployment/haproxy": TWO}


NOVA = [
    _postgres("percona-disaster-recovery", "psql-operator"),
    _postgres("pgvector-disaster-recovery", "pgvector-operator"),
    _postgres("ferretdb-percona-disaster-recovery", "psql-operator"),
    ({"kyverno-setup/*": None}, {"ClusterPolicy/require-labels": BOTH, "Deployment/badpod-deployment": BOTH}),
    ({"sample-policy/guestbook*": "guestbook", "sample-policy/policy.yaml": None}, {"Service/redis-leader": ONE}),
    ({"sample-policy/guestbook*": "guestbook", "sample-policy/policy_updated*": None}, {"Deployment/frontend": TWO}),
    (
        {"sample-workloads/[np]*": None, "sample-policy/schedule_policy_namespace.yaml": None},
        {"Deployment/nginx": ONE, "Pod/pod-customer3": ["wlc-3"], "Namespace/namespace-customer3": ["wlc-3"]},
    ),
    (
        {"sample-group-scheduling/*": "nginx-group-demo"},
        {"Pod/hog-pod": TWO, "Namespace/nginx-group-demo": BOTH, "Service/blue-nginx-service": []},
    ),
]


@pytest.mark.parametrize(("files", "expected"), NOVA, ids=[next(iter(files)) for files, _ in NOVA])
def test_nova_examples(repo, corpus, files, expected):
    assert expected.items() <= nova(repo, corpus, files).placed().items()
    assert repo.plan()["unplaced"] == []


def test_nova_overrides(repo, corpus):
    nova(repo, corpus, {"kyverno-setup/*": None, "ferretdb*/*ferretdb.yaml": None})
    one, two = (repo.rendered(name) for name in BOTH)
    actions = [rendered["ClusterPolicy/require-labels"]["spec"]["validationFailureAction"] for rendered in (one, two)]
    assert actions[0] == "enforce" != actions[1]
    assert "postgres://cluster1-ha" in str(one["Deployment/ferretdb"])
    assert "postgres://cluster2-ha" in str(two["Deployment/ferretdb"])


def test_nova_even_spread_and_annotations(repo, corpus):
    folder = "sample-spread-scheduling"
    nova(repo, corpus, {f"{folder}/{name}.yaml": None for name in ("policy", "nginx-app", "busybox")})
    for rendered in map(repo.rendered, BOTH):
        assert [rendered[f"Deployment/{name}"]["spec"]["replicas"] for name in ("nginx2", "busybox")] == [5, 2]
    nova(repo, corpus, {"sample-workloads/crontab*": "default"}).write(fleet=target("kind-workload-1"))
    assert repo.placed() == {"CronTab/my-new-cron-object": ["kind-workload-1"]}


def test_nova_argo_rollouts_loads(repo, corpus):
    assert nova(repo, corpus, {"argo-rollouts/*": None}).run("validate").out.startswith("valid")


def test_the_blue_and_green_boutiques_are_two_groups(repo, corpus):
    nova(repo, corpus, {"*/*": "microsvc-demo"}, "try-nova-2023-boutique")
    groups = repo.write({"decisions/blue.yaml": decision("blue", "wlc-2", "demo-policy")}).plan()["groups"]
    found = {g["group"]: (len(g["objects"]), g["clusters"]) for g in groups if g["policy"]["name"] == "demo-policy"}
    assert found == {"blue": (24, TWO), "green": (24, [])}
    assert "${FRONTEND_ADDR}" in repo.run("render", "--target", "wlc-2").out


@pytest.mark.parametrize(
    ("files", "name", "on"),
    [
        (["demo_replicaset.yml", "v1alpha1_placementpolicy_must_besteffort.yml"], "ReplicaSet/nginx", 4),
        (["demo_replicaset.yml", "v1alpha1_placementpolicy_strict_mustnot.yml"], "ReplicaSet/nginx", 6),
        (["demo_replicaset.yml", "harvest-vm"], "ReplicaSet/nginx", 4),
        (["basic-mixed-node-pools"], "Deployment/nginx-deployment", 4),
    ],
)
def test_azure_examples(repo, corpus, files, name, on):
    repo.copy(*(corpus / "azure-placement-policy/examples" / file for file in files)).write(edge=everything(1))
    rendered = repo.rendered("wlc-1")
    assert [rendered[f"{name}-{pool}"]["spec"]["replicas"] for pool in ("matching", "other")] == [on, 10 - on]

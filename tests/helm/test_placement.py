"""A release is placed like any object, and its objects take its place."""

import json

from actuator.audit.demand import requested
from actuator.snapshot import Snapshots
from actuator.source.checkout import open_checkout
from tests.helm.charts import VALUES, WEB, chart, release, setting, spread, start
from tests.support.files import autoscaler, config_map, crd, decision, job, obj, policy, pools

HOOK = json.dumps(job(None, "migrate", {"helm.sh/hook": "pre-install,pre-upgrade"}, parallelism=2))


def snapshots(repo):
    return Snapshots(open_checkout(str(repo.folder)))


def image(objects):
    return objects["Deployment/shop"]["spec"]["template"]["spec"]["containers"][0]["image"]


def test_each_cluster_gets_the_chart_with_its_own_values_and_equal_values_cost_one_render(repo, runs):
    overrides = setting(2, "spec.values.tag", "two"), setting(2, "spec.values.extra", True)
    start(repo, placement=spread(*overrides), release=release(values={"tag": "one", "extra": False}))
    first, second, third = (repo.rendered(f"wlc-{number}") for number in (1, 2, 3))
    assert list(first) == ["Namespace/shop", "Deployment/shop"]
    assert first == third
    assert (image(first), image(second)) == ("nginx:one", "nginx:two")
    assert second["ConfigMap/extra"] == obj("v1", "ConfigMap", "extra", "shop")
    assert len(runs) == 4  # two sets of values, each checked by a second render
    repo.run("validate", "--strict")


def test_a_release_moves_whole_with_its_secrets_and_can_be_sized_while_pending(repo):
    files = chart({"crds/widget.yaml": json.dumps(crd("example.com"))})
    start(repo, files, placement=policy("shop"), secret=obj("v1", "Secret", "login", "shop"))
    [group] = snapshots(repo).plan(None).pending
    assert [member.id.kind for member in group.members] == ["Secret", "CustomResourceDefinition", "Deployment"]
    assert all(group.render(group.members[-1], name) for name in group.all_candidates)
    repo.write(decision=decision("shop/helmrelease/shop", "wlc-2"))
    assert set(map(tuple, repo.placed().values())) == {("wlc-2",)}
    assert requested(snapshots(repo).plan(None))["wlc-2"]["cpu"] > 0


def test_workloads_and_autoscalers_are_divided_and_split_but_hooks_are_not(repo):
    files = chart(web=WEB, hook=HOOK, scaler=json.dumps(autoscaler(None, "shop", 6, 12)))
    start(repo, files, placement=[spread(mode="Divide"), pools("shop", "50%")], release=release(values={"replicas": 6}))
    objects = repo.rendered("wlc-1")
    assert [objects[f"Deployment/shop-{pool}"]["spec"]["replicas"] for pool in ("matching", "other")] == [1, 1]
    assert objects["HorizontalPodAutoscaler/shop-other"]["spec"]["maxReplicas"] == 2
    assert objects["Job/migrate"]["spec"]["parallelism"] == 2


def test_replicas_are_divided_among_the_clusters_that_get_the_workload_and_need_one_total(repo):
    files = chart(web="{{ if .Values.enabled }}\n" + WEB + "{{ end }}", other=json.dumps(config_map(None)))
    values = {"enabled": True, "replicas": 6}
    start(
        repo,
        files,
        placement=spread(setting(3, "spec.values.enabled", False), mode="Divide"),
        release=release(values=values),
    )
    assert [repo.rendered(name)["Deployment/shop"]["spec"]["replicas"] for name in ("wlc-1", "wlc-2")] == [3, 3]
    repo.write(placement=spread(setting(3, "spec.values.replicas", 9), mode="Divide"))
    assert "release.yaml:2: Deployment shop/shop is divided" in repo.errors()


def test_a_pending_release_that_renders_nowhere_is_an_error_and_not_an_empty_group(repo):
    nowhere = policy("shop", clusterSelector={"matchLabels": {"no": "such"}})
    start(repo, chart(web='{{ fail "broken" }}'), placement=nowhere)
    assert "broken" in repo.errors()


def test_a_charts_crds_scope_the_repos_objects_and_two_releases_can_share_one(repo):
    files = chart({"crds/widget.yaml": json.dumps(crd("example.com", scope="Cluster"))})
    start(repo, files, second=release("second"), widget=obj("example.com/v1", "Widget", "one", "shop"))
    assert "namespace" not in repo.rendered("wlc-1")["Widget/one"]["metadata"]


def test_explain_history_and_diff_see_what_a_chart_renders(repo):
    start(repo, placement=spread(setting(2, "spec.values.tag", "two")), release=release(values={"tag": "one"})).commit()
    first = repo.head
    assert "spec.values.tag" in repo.run("explain", "helmrelease/shop").out
    assert "release.yaml:2" in repo.run("explain", "deployment/shop").out
    repo.commit({"charts/shop/values.yaml": VALUES.replace("false", "true").replace("100m", "250m")})
    events = repo.run("history", "helmrelease/shop", "-o", "json").json["events"]
    assert {item["name"]: event["commit"] for event in events for item in event["objects"]} == {
        "shop": first,
        "extra": repo.head,
    }
    assert "250m" in repo.run("diff", "--from", first).out
    old, new = (snapshots(repo).at(commit) for commit in (first, repo.head))
    assert new.concerns("wlc-1", since=old)


def test_an_object_that_a_chart_leaves_out_on_one_cluster_is_not_planned_there(repo):
    start(repo, placement=spread(setting(2, "spec.values.extra", True)), release=release(values={"extra": False}))
    [group] = snapshots(repo).plan(None).groups
    assert {member.id.name: group.clusters_of(member.id) for member in group.members} == {
        "extra": ("wlc-2",),
        "shop": ("wlc-1", "wlc-2", "wlc-3"),
    }
    repo.run("report", "--out", repo.folder / "report.html")

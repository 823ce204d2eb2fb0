import json
import os
import subprocess

import pytest

from actuator.audit.history import HistoryWalk
from actuator.snapshot import Snapshots
from actuator.source.checkout import open_checkout
from tests.support.files import NEVER_READY, config_map, config_maps, decision, deployment, divide, edge, fleet
from tests.support.groups import with_groups
from tests.support.repos import CHECKOUT, actuator


def explain(*arguments, status=0):
    return actuator("explain", "--repo", CHECKOUT, *arguments, status=status)


@pytest.mark.parametrize(
    "subject",
    [
        "deploy/till",
        "deployments.apps/till -n checkout",
        "Deployment till",
        "ns/checkout",
        "checkout",
        "group/checkout/checkout",
    ],
)
def test_subjects_are_typed_as_for_kubectl(subject):
    out = explain(*subject.split()).out
    assert "is on wlc-1" in out.splitlines()[0]
    assert "placements/checkout.yaml:8: site=harbour matches Location harbour" in out
    assert "locations/harbour.yaml:9: Location harbour holds wlc-1, by site=harbour" in out


def test_why_not_overrides_clusters_and_typos():
    assert (
        "site=harbour does not match Location uptown, which has site=uptown"
        in explain("checkout", "--target", "wlc-2").out
    )
    out = explain("storefront", "--target", "wlc-1").out
    assert "an override sets data.CACHE_SECONDS" in out
    assert "its share is 1 of 5" in out
    assert len(explain("cluster/wlc-3", "-o", "json").json["explanations"]) == 2
    assert "did you mean deployment/till?" in explain("deployment/til", status=2).err


def test_history_follows_shares_pending_and_draining(repo):
    repo.commit(a=deployment("a", replicas=4), p=divide("a", {"wlc-1": 50, "wlc-2": 50}))
    repo.commit(a=deployment("a", replicas=8)).commit(
        fleet=fleet(3, {1: {"annotations": {"actuator.dev/draining": "y"}}})
    )
    events = repo.commit(p=divide("a", {"typo": 100})).run("history", "-o", "json").json["events"]
    assert [(event["shares"], event["pending"]) for event in events] == [
        ({"wlc-1": 2, "wlc-2": 2}, False),
        ({"wlc-1": 4, "wlc-2": 4}, False),
        ({"wlc-2": 8}, False),
        ({"wlc-2": 8}, True),
    ]
    assert events[2]["why"] == "wlc-1 is draining"


def test_history_over_1000_commits_costs_what_changed(repo):
    repo.commit({f"apps/{n}.yaml": deployment("a", f"app-{n}") for n in range(50)}, edge=edge("a", 1))
    stream = ""
    for number in range(1000):
        moved = ("edge.yaml", edge("a", number // 100 % 2 + 2))
        edited = (f"apps/{number % 50}.yaml", deployment("a", f"app-{number % 50}", image=f"app:{number}"))
        path, body = moved if number % 100 == 0 else edited
        parent = "" if number else f"from {repo.head}\n"
        stream += f"commit refs/heads/main\ncommitter t <t@localhost> {2 * 10**9 + number} +0000\ndata 1\nx\n{parent}"
        stream += f"M 100644 inline {path}\ndata <<END\n{json.dumps(body)}\nEND\n"
    subprocess.run(["git", "fast-import", "--quiet"], cwd=repo.folder, input=stream.encode(), check=True)
    checkout = open_checkout(str(repo.folder))
    snapshots = Snapshots(checkout)
    history = HistoryWalk(snapshots)
    assert len(history.events(checkout.head())) == 11
    assert history.plans_made == 12
    assert snapshots.loader.files_parsed <= 52 + 1000


DRAINING = fleet(3, {1: {"annotations": {"actuator.dev/draining": "y"}}})


def test_a_period_knows_where_a_pending_group_had_stayed(repo):
    with_groups(repo, g=(1, 1)).commit().commit(fleet=DRAINING)
    for _ in range(6):
        repo.commit()
    with_groups(repo, g=(1, 2)).git(
        "commit", "-am", "Move", env=os.environ | {"GIT_COMMITTER_DATE": "2099-01-02T00:00Z"}
    )
    [event] = repo.run("history", "--target", "wlc-1", "--since", "2099-01-01", "-o", "json").json["events"]
    assert (event["from"], event["to"]) == (["wlc-1"], ["wlc-2"])
    assert "wlc-1 -> pending on wlc-1" in repo.run("history").out


def test_a_shared_objects_move_is_put_down_to_the_group_that_moved(repo):
    by_brain = {"brain": "resource-fit", "reason": "it fits"}
    with_groups(repo, one=1, two=(1, 2)).commit(
        common=config_map("a", "common"), one=decision("one", "wlc-1", **by_brain)
    )
    repo.commit(one=decision("one", "wlc-3", **by_brain))
    with_groups(repo, two=(1, 2)).commit(one=None)
    events = repo.run("history", "cm/common", "-o", "json").json["events"]
    assert [(event["to"], event["why"]) for event in events[1:]] == [
        (["wlc-2", "wlc-3"], "the target of its Decision was edited (one.yaml)"),
        (["wlc-2"], "group policy/one, which it serves, went"),
    ]


def test_a_cluster_is_drained_only_once_its_pending_groups_have_left(live_repo, clusters, ns):
    def state():
        return live_repo.run("status", "--target", "wlc-1", "-o", "json").json["clusters"][0]["state"]

    with_groups(live_repo, ns, g=("1m", 1)).commit().sync()
    assert "from branch main" in live_repo.commit(fleet=DRAINING).sync(status=3).err
    assert state() == "draining"
    assert "is pending, so it stays" in live_repo.run("explain", "cluster/wlc-1").out
    with_groups(live_repo, ns, g=("1m", 2)).commit().settle()
    assert (state(), clusters.having("deployments", ns, "g")) == ("drained", [2])
    live_repo.git("reset", "--hard", "HEAD~1")
    assert state() == "ahead"


def test_status_shows_drift_health_waits_holds_and_pauses(live_repo, clusters, ns):
    moving, held = f"{ns}-moving", f"{ns}-held"
    placements = {"edge": edge(ns, 1), "moving": edge(moving, 1, name="moving"), "held": edge(held, 3, name="held")}
    live_repo.commit(
        a=config_maps(ns, 2), b=deployment(moving, **NEVER_READY), c=config_maps(held, 12), **placements
    ).sync()
    live_repo.commit(moving=edge(moving, 2, name="moving"), c=config_map(held)).sync(status=3)
    clusters[1].delete("configmaps", ns, "map-0")
    clusters[1].kubectl("-n", ns, "annotate", "configmap/map-1", "actuator.dev/paused=true")
    found = live_repo.run("status", "-o", "json").json["clusters"]
    assert [{name: n for name, n in cluster["counts"].items() if n} for cluster in found] == [
        {"drifted": 1, "unhealthy": 1, "waiting": 1, "paused": 1},
        {"unhealthy": 1},
        {"held": 12},
    ]
    assert {cluster["commit"] for cluster in found} == {live_repo.head}
    assert f"ConfigMap {ns}/map-1 is paused" in live_repo.run("status").out
    assert clusters[1].names("configmaps", ns) == ["map-1"]


def test_a_long_run_of_invalid_commits_is_one_row_of_the_table_and_whole_elsewhere(repo):
    broken = [repo.commit(edge=f"{number}: [").head for number in range(4)]
    repo.commit(app=config_map("a"), edge=edge("a", 1))
    table = repo.run("history").out
    assert [commit[:8] in table for commit in (*broken, repo.head)] == [False, False, False, True, True]
    assert "4 invalid commits" in table
    assert [event["invalid"] for event in repo.run("history", "-o", "json").json["events"]] == [True] * 4 + [False]

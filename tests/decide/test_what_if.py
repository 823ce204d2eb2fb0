"""decide --without and --survive: whether the fleet can lose clusters."""

from datetime import UTC, datetime, timedelta

import pytest

from actuator.model.capacity import Node
from actuator.model.errors import InvalidValue
from actuator.model.pods import PodSet
from actuator.model.problem import Problem, ProblemCluster, ProblemGroup
from actuator.model.selectors import parse_selector
from actuator.source.decisions import DecisionRecord
from tests.support.files import autoscaler, claim, decision, deployment, edge, fleet, obj, policy
from tests.support.groups import changes, sized_fleet, with_groups
from tests.support.repos import actuator


def ask(repo, *options, status=0):
    return repo.run("decide", "--offline", "-o", "json", *options, status=status)


def unplaced(result):
    return {(item["loss"], item["group"]): item["reason"] for item in result.json["unplaced"]}


def in_regions(*regions):
    return {f"wlc_{n}": {"labels": {"id": str(n), "region": region}} for n, region in enumerate(regions, 1)}


def test_it_says_what_would_move_and_how_much_room_is_short_and_writes_nothing(repo):
    head = with_groups(repo.write(fleet=sized_fleet(9, 4, 2)), fits=(3, 1), large=(5, 1), stays=(1, 3)).commit().head
    result = ask(repo, "--without", "wlc-1")
    assert changes(result) == {"fits": "wlc-2"}
    assert unplaced(result) == {("wlc-1", "policy/large"): "no room"}
    assert result.json["losses"][0]["short"]["cpu"] == 5000
    text = repo.run("decide", "--offline", "--without", "wlc-1", "--strict", status=2).out
    assert all(word in text for word in ("policy/fits", "policy/large", "5000m cpu", "75% cpu"))
    assert ask(repo, "--without", "wlc-3", "--strict").json["survives"]
    assert (repo.head, repo.git("status", "--porcelain")) == (head, "")


def test_a_fleet_may_survive_any_cluster_but_not_a_region(repo):
    repo.write(fleet=sized_fleet(6, 6, 4, **in_regions("eu", "eu", "us")))
    with_groups(repo, a=(3, 1), b=(3, 2))
    assert [loss["name"] for loss in ask(repo, "--survive", "cluster", "--strict").json["losses"]] == [
        f"wlc-{n}" for n in (1, 2, 3)
    ]
    by_region = ask(repo, "--survive", "region", "--strict", status=2).json["losses"]
    assert {loss["name"]: loss["survives"] for loss in by_region} == {"region=eu": False, "region=us": True}
    for options in (["region=eu"], ["region!=us"], ["id in (1, 2)"], ["wlc-1", "--without", "wlc-2"]):
        assert ask(repo, "--without", *options).json["losses"][0]["clusters"] == ["wlc-1", "wlc-2"]
    assert "region=eu" in repo.run("decide", "--offline", "--survive", "region").out


def test_the_loss_of_every_cluster_is_an_answer(repo):
    with_groups(repo.write(fleet=sized_fleet(4, 4, **in_regions("eu", "eu"))), g=(1, 1))
    assert unplaced(ask(repo, "--survive", "region")) == {("region=eu", "policy/g"): "no room"}


def test_it_lists_what_no_brain_can_move(repo):
    with_groups(repo.write(fleet=sized_fleet(9, 9, 9)), pinned=(1, 1), data=(1, 1))
    data = claim("a") | {"metadata": {"name": "data", "namespace": "a", "labels": {"group": "data"}}}
    repo.write({"decisions/policy-pinned.yaml": decision("pinned", "wlc-1", pinned=True)}, data=data)
    repo.write(one=[deployment("one"), edge("one", 1, name="one")], two=[deployment("two"), edge("two", 1, 2)])
    alone = {"policy/pinned": "locked", "policy/data": "locked", "one/one": "no choice"}
    assert {group: why for (_, group), why in unplaced(ask(repo, "--without", "wlc-1")).items()} == alone
    both = ask(repo, "--without", "wlc-1", "--without", "wlc-2")
    assert {group: why for (_, group), why in unplaced(both).items()} == alone | {"edge/two": "no choice"}
    assert both.json["losses"][0]["short"] == {}


def test_no_default_limit_and_no_balancing_bends_the_answer(repo):
    many = {f"g{n}": ("100m", 1) for n in range(30)}
    with_groups(repo.write(fleet=sized_fleet(9, 4, 99)), **many, hot=(2, 2), hotter=(2, 2))
    assert changes(ask(repo, "--without", "wlc-1", "--strict")).keys() == many.keys()


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        (("--without", "wlc1"), "did you mean wlc-1?"),
        (("--without", "id=7"), "selects no cluster"),
        (("--without", "id in 1,2"), "write it like"),
        (("--survive", "aisles"), "did you mean aisle?"),
        (("--survive", "cluster", "--commit"), "choose one"),
        (("--survive", "cluster", "--without", "wlc-1"), "choose one"),
    ],
)
def test_a_question_that_makes_no_sense_is_an_error(repo, options, remedy):
    with_groups(repo.write(fleet=sized_fleet(4, 4)), g=(1, 1))
    assert remedy in ask(repo, *options, status=2).err


def test_unknown_capacity_is_never_a_pass(repo):
    with_groups(repo.write(fleet=fleet(2)), g=(1, 1))
    ask(repo, "--survive", "cluster", status=1)
    ask(repo.write(fleet=sized_fleet(4, 4, wlc_2={"allocatable": None})), "--without", "wlc-1", "--strict", status=2)


@pytest.mark.parametrize(
    ("text", "matches"),
    [("a=1", True), ("a==1, b", True), ("a!=1", False), ("!c,a in (1,2)", True), ("b notin (2)", False), ("c=", False)],
)
def test_selectors_are_read_as_by_kubectl(text, matches):
    assert parse_selector(text).matches({"a": "1", "b": "2"}) == matches


@pytest.mark.parametrize("text", ["", "=1", "a=1,", "!a=1", "a in ()", "a=1=2"])
def test_a_malformed_selector_is_refused(text):
    with pytest.raises(InvalidValue):
        parse_selector(text)


def cpus(number):
    return {"cpu": number * 1000, "pods": 100}


def record(free, running_on=("node",), age=timedelta(days=3)):
    """Two clusters of one 10-CPU node. The group g runs on wlc-1, with pods of 2 CPUs."""
    clusters = [
        ProblemCluster(name=name, nodes=[Node(name="node", allocatable=cpus(10), free=room, labels={})])
        for name, room in (("wlc-1", cpus(10)), ("wlc-2", cpus(free) | {"pods": 90}))
    ]
    pods = PodSet(count=len(running_on), requests={"cpu": 2000, "pods": 1}, running_on=running_on)
    group = ProblemGroup(name="policy/g", candidates=[["wlc-1", "wlc-2"]], current="wlc-1", pods=[pods])
    problem = Problem(clusters=clusters, groups=[group])
    made = DecisionRecord(time=datetime.now(UTC) - age, brain="resource-fit", problem=problem, assigned={})
    return {made.path: made.encode()}


def fixed(cpu):
    return [deployment("fixed", cpu=str(cpu)), edge("fixed", 2)]


def test_the_record_gives_the_room_and_the_working_tree_the_load(repo, tmp_path):
    # Of wlc-2's 10 CPUs, other people took 4 and this repo's immovable workload 3.
    with_groups(repo.write(fleet=sized_fleet(99, 99), fixed=fixed(3)), g=(2, 1)).commit(record(free=3))
    check = ("--without", "wlc-1", "--strict")
    assert "3 days ago" in ask(repo, *check).err
    ask(repo.write(fixed=fixed(4)), *check)
    ask(repo.write(fixed=fixed(5)), *check, status=2)
    ask(repo.commit(), *check, status=2)
    ask(with_groups(repo.write(fixed=None), g=(6, 1)), *check)
    ask(with_groups(repo, g=(6, 1), new=1), *check, status=2)

    repo.git("clone", "--depth=1", f"file://{repo.folder}", tmp_path / "shallow")
    assert "policy/g" in actuator("decide", "--repo", tmp_path / "shallow", "--offline", *check, status=2).out


@pytest.mark.parametrize("kind", ["HorizontalPodAutoscaler", "ScaledObject"])
def test_an_autoscaled_workload_needs_its_recorded_size(repo, kind):
    scaler = autoscaler("a", "g")
    if kind == "ScaledObject":
        scaler = obj("keda.sh/v1alpha1", kind, "g", "a", spec={"scaleTargetRef": {"name": "g"}})
    scaler["metadata"]["labels"] = {"group": "g"}
    with_groups(repo.write(fleet=fleet(2), scaler=scaler), g=(2, 1)).commit(record(free=7, running_on=["node"] * 4))
    assert ask(repo, "--without", "wlc-1").json["losses"][0]["short"]["cpu"] == 8000


def test_a_record_that_was_made_offline_yields_to_the_sync_targets(repo):
    with_groups(repo.write(fleet=sized_fleet(9, 4)), g=3).commit().run("decide", "--offline", "--commit")
    assert ask(repo, "--survive", "cluster", "--strict").json["recordedAt"] is None
    ask(repo.write(fleet=sized_fleet(9, 2)), "--survive", "cluster", "--strict", status=2)


@pytest.mark.usefixtures("simulated")
def test_a_record_of_real_clusters_answers_as_they_do(live_repo, ns):
    repo = with_groups(live_repo.write(fleet=fleet(2)), ns, g=("100m", 1)).commit()
    repo.settle()
    with_groups(repo, ns, g=("100m", 1), new="100m").commit().run("decide", "--commit")
    with_groups(repo, ns, g=("100m", 1), new="100m", huge=9999)
    live, recorded = repo.run("decide", "--survive", "cluster", "-o", "json"), ask(repo, "--survive", "cluster")
    assert recorded.json["recordedAt"]
    assert changes(live) == changes(recorded) != {}
    assert unplaced(live) == unplaced(recorded) == {(f"wlc-{n}", "policy/huge"): "no room" for n in (1, 2)}


def with_targets(repo, annotations, replicas, *targets):
    spec = {"policy": {"kind": "SchedulePolicy", "name": "policy"}, "targets": list(targets)}
    repo.write({"decisions/web.yaml": obj("actuator.dev/v1alpha1", "Decision", "web", spec=spec)})
    return repo.write(app=deployment("a", replicas=replicas, cpu="1"), policy=policy("a", annotations=annotations))


def test_replicas_are_divided_again_and_only_those_without_room_are_short(repo):
    shares = ({"name": "wlc-1", "weight": 8}, {"name": "wlc-2", "weight": 4})
    with_targets(repo.write(fleet=sized_fleet(8, 6, 3)), {"actuator.dev/divide": "capacity"}, 12, *shares)
    losses = ask(repo, "--survive", "cluster").json["losses"]
    assert [loss["short"].get("cpu") for loss in losses] == [3000, 1000, None]
    assert ask(repo.write(fleet=sized_fleet(8, 6, 6)), "--survive", "cluster", "--strict").json["changes"]


def test_a_lost_copy_is_made_elsewhere(repo):
    with_targets(
        repo.write(fleet=sized_fleet(4, 4, 4)), {"actuator.dev/pick": "2"}, 3, {"name": "wlc-1"}, {"name": "wlc-2"}
    )
    assert list(changes(ask(repo, "--without", "wlc-1", "--strict")).values()) == ["wlc-2, wlc-3"]
    [loss] = ask(repo.write(fleet=sized_fleet(4, 4, 2)), "--without", "wlc-1").json["losses"]
    assert (loss["survives"], loss["short"]["cpu"]) == (False, 3000)


def test_shares_that_a_person_chose_are_lost_with_their_cluster(repo):
    with_targets(repo.write(fleet=sized_fleet(9, 9, 9)), None, 4, *({"name": f"wlc-{n}", "weight": 1} for n in (1, 2)))
    assert list(unplaced(ask(repo, "--without", "wlc-1")).values()) == ["no choice"]


def test_room_that_takes_a_merge_to_make_counts(repo):
    with_groups(repo.write(fleet=sized_fleet(10, 10, 10)), large=(9, 1), a=(2, 2), b=(2, 3))
    result = ask(repo, "--without", "wlc-1", "--strict")
    assert [change["group"] for change in result.json["changes"]][1:] == ["policy/large"]
    assert sorted(each["after"]["share"] for each in result.json["losses"][0]["load"]) == [0, 0.4, 0.9]
    ask(repo, "--without", "wlc-1", "--strict", "--only", "place,failover", status=2)

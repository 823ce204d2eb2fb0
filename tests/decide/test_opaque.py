"""A brain knows neither the size nor the data of what another tool installs."""

import sys

import pytest

from tests.support.files import fleet, obj, policy

ROOM = {number: {"allocatable": {"cpu": "4", "memory": "8Gi"}} for number in (1, 2, 3)}
DRAINING = ROOM | {1: ROOM[1] | {"annotations": {"actuator.dev/draining": "true"}}}


def release(annotations=None):
    spec = {"chart": {"spec": {"chart": "postgresql", "sourceRef": {"kind": "HelmRepository", "name": "charts"}}}}
    return obj("helm.toolkit.fluxcd.io/v2", "HelmRelease", "db", "a", None, annotations, spec=spec)


def decided(repo):
    return repo.commit().run("decide", "--offline", "-o", "json", status=None).json


def test_a_sent_release_is_not_said_to_need_nothing(repo):
    repo.write(fleet=fleet(3, ROOM), app=release(), policy=policy("a"))
    (change,) = decided(repo)["changes"]
    assert "needs room for what HelmRelease a/db will run, which is not known" in change["reason"]


@pytest.mark.parametrize(("annotations", "moves"), [(None, 0), ({"actuator.dev/stateful": "false"}, 1)])
def test_a_sent_release_leaves_a_cluster_only_if_it_is_said_to_have_no_data(repo, annotations, moves):
    repo.write(fleet=fleet(3, ROOM), app=release(annotations), policy=policy("a")).commit()
    repo.run("decide", "--offline", "--commit")
    assert repo.placed() == {"HelmRelease/db": ["wlc-1"]}
    assert len(decided(repo.write(fleet=fleet(3, DRAINING)))["changes"]) == moves


def test_a_release_with_no_data_is_not_rebalanced_since_its_size_is_not_known(repo):
    repo.write(fleet=fleet(3, ROOM), app=release({"actuator.dev/stateful": "false"}), policy=policy("a")).commit()
    repo.run("decide", "--offline", "--commit")
    brain = repo.folder.parent / "brain.py"
    brain.write_text(
        "import json, sys\n"
        "name = json.load(sys.stdin)['groups'][0]['name']\n"
        "print(json.dumps({'version': 1, 'assignments': [{'group': name, 'cluster': 'wlc-2'}]}))\n"
    )
    refused = repo.run("decide", "--offline", "--brain", f"exec:{sys.executable} {brain}", status=1)
    assert "the room that HelmRelease a/db needs is not known" in refused.text

"""The comparison can fail, in each of its aspects."""

import base64

import pytest

from tests.helm.charts import chart
from tests.parity.allowed import allowance_for
from tests.parity.compare import EQUAL, FIELD, KEPT, OBJECT, ORDER, Comparison
from tests.parity.observe import Scene
from tests.support.files import claim, obj
from tests.support.repos import Repo

MIGRATE = [("Job/migrate", "starts"), ("Job/migrate", "succeeds")]
RESTART = [("Deployment/web", "restarts")]


def secret(first, second=None, user="shop"):
    data = {"first": first * 12, "second": (second or first) * 12, "user": user}
    encoded = {key: base64.b64encode(value.encode()).decode() for key, value in data.items()}
    return {"Secret/keys": obj("v1", "Secret", "keys", data=encoded)}


def aspects(comparison, by_helm, by_actuator, stage="upgrade"):
    found = comparison.differences(stage, by_helm, by_actuator)
    return {difference.aspect for difference in found if not allowance_for(difference)}


@pytest.mark.parametrize(
    ("objects", "events", "expected"),
    [
        pytest.param(secret("c"), MIGRATE + RESTART, set(), id="the same, with its own password"),
        pytest.param({}, MIGRATE + RESTART, {OBJECT}, id="an object is missing"),
        pytest.param(secret("c", user="root"), MIGRATE + RESTART, {FIELD}, id="a fixed value differs"),
        pytest.param(secret(""), MIGRATE + RESTART, {FIELD}, id="a generated value is empty"),
        pytest.param(secret("d"), MIGRATE + RESTART, {KEPT}, id="a password is replaced"),
        pytest.param(secret("c", "d"), MIGRATE + RESTART, {EQUAL, KEPT}, id="two copies have come apart"),
        pytest.param(secret("c"), RESTART, {ORDER}, id="a hook does not run"),
        pytest.param(secret("c"), RESTART + MIGRATE, {ORDER}, id="a hook runs late"),
        pytest.param(secret("c"), [MIGRATE[0], *RESTART, MIGRATE[1]], {ORDER}, id="a hook is not awaited"),
    ],
)
def test_each_kind_of_difference_is_found(objects, events, expected):
    comparison = Comparison()
    comparison.learn(secret("a"), secret("b"))
    assert not aspects(comparison, Scene(secret("a"), []), Scene(secret("c"), []))
    assert aspects(comparison, Scene(secret("a"), MIGRATE + RESTART), Scene(objects, events)) == expected


def test_a_secret_may_outlast_a_removal_only_beside_a_claim():
    nothing, data = Scene({}, []), {"PersistentVolumeClaim/data": claim("shop")}
    assert aspects(Comparison(), nothing, Scene(secret("a"), []), "removal") == {OBJECT}
    assert not aspects(Comparison(), nothing, Scene(secret("a") | data, []), "removal")


def test_a_trial_fails_when_the_clusters_differ(trial_of, clusters, ns, tmp_path):
    trial = trial_of(Repo(tmp_path / "plain").write(chart()).folder / "charts/shop")
    trial.install()
    container = {"name": "main", "image": "nginx:other"}
    clusters[1].patch("deployments", ns, "shop", {"spec": {"template": {"spec": {"containers": [container]}}}})
    with pytest.raises(AssertionError, match="image: helm 'nginx:other', actuator 'nginx:one'") as failure:
        trial.commit_something_else()
    failure.match(r"order: .*helm \['Deployment/shop restarts'\], actuator \[\]")

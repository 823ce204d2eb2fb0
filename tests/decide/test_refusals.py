"""What a real cluster refuses is observed, with its reason and its time."""

import asyncio
import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from actuator.brains import BUILT_IN
from actuator.brains.observation import declared_observation
from actuator.cluster.api import Api
from actuator.cluster.capacity import read_capacity
from actuator.cluster.inventory.encoding import decode
from actuator.cluster.kubeconfig import Kubeconfig
from actuator.decide.propose import BrainRequest, propose
from actuator.model import well_known
from actuator.model.capacity import PodRefusal, Running
from actuator.model.problem import Tuning
from actuator.snapshot import Snapshots
from actuator.source.checkout import LocalCheckout
from tests.support.clusters import eventually
from tests.support.files import NEVER_READY, deployment, edge, job, obj
from tests.support.groups import sized_fleet, with_groups


def refusals(clusters, owner):
    async def read():
        api = Api(Kubeconfig(str(clusters.kubeconfig)).context(["wlc-1"]))
        try:
            return await read_capacity(api, decode(json.dumps(clusters[1].inventory(owner)).encode()))
        finally:
            await api.close()

    return {item.object.name: item.refusal for item in asyncio.run(read()).running if item.refusal}


def test_every_way_of_refusing_is_observed_until_it_ends(live_repo, clusters, simulated, ns):
    start = datetime.now(UTC) - timedelta(seconds=2)
    hard = {"count/daemonsets.apps": "0"}
    counts = obj("v1", "ResourceQuota", "counts", ns, spec={"hard": hard})
    lazy = obj("v1", "ResourceQuota", "lazy", ns, spec={"hard": {"pods": "0"}, "scopes": ["BestEffort"]})
    clusters[1].create(obj("v1", "Namespace", ns), counts, lazy)
    eventually(lambda: all(quota["status"].get("used") for quota in clusters[1].list("resourcequotas", ns)))
    app = [
        deployment(ns, "fine", cpu="1m"),
        deployment(ns, "nowhere", cpu="1m", **NEVER_READY),
        deployment(ns, "web"),
        deployment(ns, "set", kind="StatefulSet"),
        deployment(ns, "agent", None, kind="DaemonSet"),
        job(ns),
    ]
    live_repo.commit(app=app, edge=edge(ns, 1)).sync(status=1)
    owner = clusters[1].get("deployments", ns, "fine")["metadata"]["labels"][well_known.OWNER]

    eventually(lambda: refusals(clusters, owner).keys() == {"nowhere", "web", "set", "agent", "once"})
    found = refusals(clusters, owner)
    assert "node affinity" in found["nowhere"].reason
    assert all("exceeded quota" in found[name].reason for name in ("web", "set", "agent", "once"))
    assert all(start <= refusal.since <= datetime.now(UTC) for refusal in found.values())
    live_repo.sync(status=1)
    assert refusals(clusters, owner)["agent"] == found["agent"]

    clusters[1].patch("statefulsets", ns, "set", {"spec": {"replicas": 0}})  # its events stay
    assert "set" not in refusals(clusters, owner)
    clusters[1].delete("namespaces", None, ns)


@pytest.mark.parametrize("brain", BUILT_IN)
@pytest.mark.parametrize(("cpus", "purpose"), [(2, "rebalance"), (8, "failover")])
def test_the_reason_has_the_clusters_words_whether_or_not_a_brain_sees_the_cause(repo, brain, cpus, purpose):
    with_groups(repo, web=(3, 1)).write(fleet=sized_fleet(cpus, 8))
    plan, now = Snapshots(LocalCheckout(repo.folder)).plan(None), datetime.now(UTC)
    [web] = [manifest.id for manifest in plan.manifests if manifest.id.kind == "Deployment"]
    refusal = PodRefusal(reason="exceeded quota: compute", since=now - timedelta(hours=1))
    seen = declared_observation(plan, now)
    refusing = seen.capacities["wlc-1"].model_copy(
        update={"running": (Running(object=web, origin=web, refusal=refusal),)}
    )
    seen = replace(seen, capacities={**seen.capacities, "wlc-1": refusing})

    [change] = propose(plan, seen, BrainRequest(brain, BUILT_IN[brain], Tuning(), timedelta())).changes
    assert (change.destination, change.purpose) == ("wlc-2", purpose)
    assert [item.reason for item in change.avoid] == [refusal.reason]
    assert change.reason.count(refusal.reason) == 1

"""A StatefulSet whose claims go with its replicas is scaled down only by a commit."""

from actuator.model.objects import put
from tests.support.files import database, edge


def test_a_repair_scales_away_no_claims_and_a_commit_does(live_repo, clusters, ns):
    def db(count):
        policy = {"whenScaled": "Delete"}
        return put(database(ns, replicas=count), ("spec", "persistentVolumeClaimRetentionPolicy"), policy)

    def count():
        return clusters[1].get("statefulsets", ns, "db")["spec"]["replicas"]

    live_repo.commit(app=db(1), edge=edge(ns, 1)).sync()
    clusters[1].kubectl("scale", "-n", ns, "statefulset/db", "--replicas=3")
    assert "give it 3 replicas in git" in live_repo.sync(status=3).out
    assert count() == 3
    live_repo.commit(app=db(3)).sync()
    live_repo.commit(app=db(2)).sync()
    assert count() == 2

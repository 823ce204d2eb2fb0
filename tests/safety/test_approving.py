"""An approval that one app's wait asks for gives up no other namespace's data."""

from tests.support.files import config_maps, database, edge


def test_data_in_one_of_several_namespaces_is_released_only_by_name(live_repo, clusters, ns):
    data, one = f"{ns}-data", ("--target", "wlc-1")
    live_repo.commit(maps=config_maps(ns, 12), db=database(data), edge=[edge(ns, 1), edge(data, 1, name="data")])
    live_repo.sync(*one)
    live_repo.commit(maps=None, db=None).sync(*one, status=3)
    assert "name each namespace to release with --namespace" in live_repo.run("approve", *one, status=2).err
    live_repo.run("approve", *one, "--namespace", ns)
    live_repo.commit().sync(*one, status=3)
    assert (clusters[1].names("configmaps", ns), clusters[1].names("statefulsets", data)) == ([], ["db"])
    live_repo.run("approve", *one)
    live_repo.commit().sync(*one)
    assert clusters[1].names("statefulsets", data) == []

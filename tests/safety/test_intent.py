"""A slip deletes nothing on a real cluster, and the commands say what to do about it."""

from tests.support.files import config_maps, deployment, edge, obj


def test_a_mistyped_label_is_told_of_and_one_approval_removes_what_it_dropped(live_repo, clusters, ns):
    placement = edge(None, 1, downsync=[{"namespaceSelectors": [{"matchLabels": {"team": ns}}]}])
    space = obj("v1", "Namespace", ns, labels={"team": ns})
    live_repo.commit(space=space, app=[deployment(ns), *config_maps(ns, 11)], edge=placement).sync()
    live_repo.write(space=obj("v1", "Namespace", ns, labels={"team": ns.upper()}))
    why = "nothing places it (app.yaml:2); place it, or to delete it, remove that manifest or run actuator approve"

    preview = live_repo.run("diff", "--from", "main").out
    assert "nothing places it (app.yaml:2)" in preview
    assert "Deletions" not in preview
    assert why in live_repo.commit().sync(status=3).out
    assert why in live_repo.run("status", status=None).out
    assert clusters[1].names("deployments", ns) == ["web"]

    assert "release 12 deletions" in live_repo.run("approve").out
    live_repo.commit().settle()
    assert clusters[1].names("deployments", ns) == clusters[1].names("configmaps", ns) == []


def test_a_file_that_is_moved_out_of_the_sources_stays_until_it_is_deleted(live_repo, clusters, ns):
    settings = {"sources": ["fleet.yaml", "apps"]}
    live_repo.commit({"apps/web.yaml": deployment(ns), "apps/edge.yaml": edge(ns, 1)}, actuator=settings).sync()
    live_repo.commit({"apps/web.yaml": None, "aps/web.yaml": deployment(ns)})
    assert "its manifest is in git (aps/web.yaml:2)" in live_repo.sync(status=3).out
    live_repo.commit({"aps/web.yaml": None}).settle()
    assert clusters[1].names("deployments", ns) == []

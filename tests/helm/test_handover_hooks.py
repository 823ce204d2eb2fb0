"""A release that is handed to Flux is not uninstalled, so its delete hooks do not run."""

from tests.helm.charts import chart, start
from tests.helm.test_handover import READY, commit_folder
from tests.steps.world import World
from tests.support.files import config_map, everything, job
from tests.support.repos import as_yaml


def test_no_delete_hook_runs_when_a_release_is_sent(repo):
    hooks = [job("shop", event, {"helm.sh/hook": event}) for event in ("pre-delete", "post-delete")]
    files = chart(all=as_yaml([config_map("shop"), *hooks]))
    world = commit_folder(World(), start(repo, files, placement=everything(1))).sync(1)
    commit_folder(world, repo.write(actuator={"helm": "send"}))
    assert world.advance() == ["apply HelmRelease/shop"]
    world.edit(1, "HelmRelease/shop", ("status",), READY)
    world.edit(1, "ConfigMap/settings", ("metadata", "labels", "helm.toolkit.fluxcd.io/name"), "shop")
    assert world.advance() == []

"""What an import advises must not put a Secret's values in git."""

import pytest

from tests.support.files import config_map
from tests.support.repos import Repo
from tests.translate.test_flux import flux

pytestmark = pytest.mark.usefixtures("kubectl")


@pytest.mark.parametrize("optional", [False, True])
def test_values_that_only_a_cluster_has_are_not_all_to_be_written_out(tmp_path, optional):
    post_build = {"substituteFrom": [{"kind": "Secret", "name": "logins", "optional": optional}]}
    files = {
        "clusters/one/app.yaml": flux("app", "app", postBuild=post_build),
        "app/settings.yaml": config_map("shop", login="admin:${PASSWORD}"),
    }
    result = Repo(tmp_path / "repo").write(files).run("import", "flux", "--dry-run", "-o", "json", status=None)
    [note] = [note for note in result.json["notCarriedOver"] if "substituteFrom" in note["field"]]
    assert "have the pods read secret values from a Secret" in note["remedy"]

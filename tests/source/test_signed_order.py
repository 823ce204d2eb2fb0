"""An old signature does not let whoever can push take a cluster back."""

from tests.source.test_signatures import sign, ssh  # noqa: F401, a fixture
from tests.support.files import config_map, edge, fleet
from tests.support.many_clusters import StandIn


def test_a_force_push_back_to_a_signed_commit_deploys_nothing(repo, ssh, tmp_path):  # noqa: F811
    def deployed(*options, status=0):
        repo.sync("--allowed-signers", ssh / "allowed", *options, status=status)
        return many.request("wlc-1", "GET", "/api/v1/namespaces/shop/configmaps/settings")["data"]["key"]

    with StandIn(tmp_path / "clusters", 1) as many:
        repo.kubeconfig = many.kubeconfig
        sign(repo.commit(fleet=fleet(1), place=edge("shop", 1), app=config_map("shop", key="old")), ssh / "release")
        sign(repo.commit(app=config_map("shop", key="new")), ssh / "release")
        assert deployed() == "new"
        repo.git("reset", "--hard", "HEAD~")
        assert (deployed(status=1), deployed("--rollback")) == ("new", "old")

"""The settings of tenants, and an inventory that records them, keep their meaning."""

from pathlib import Path

from actuator.cluster.inventory.encoding import decode
from actuator.source.load.inputs import read_settings
from actuator.source.tree import WorkingTree
from tests.support.repos import actuator

FOLDER = Path(__file__).parent / "tenants-v1"


def test_the_settings_open_and_are_in_the_schema():
    settings = read_settings(WorkingTree(FOLDER, ""))
    shop, tenancy = settings.tenants["shop"], settings.tenancy
    assert [tenancy.of_namespace(name) for name in ("shop", "shop-eu", "shopping")] == ["shop", "shop", ""]
    assert [tenancy.of_file(path) for path in ("teams/shop/web.yaml", "teams/shops/web.yaml")] == ["shop", ""]
    assert (shop.user, shop.reads) == ("system:serviceaccount:shop:deployer", ("bases/web",))
    assert str(shop.cluster_selector) == "region=eu"
    definitions = actuator("schema", "actuator.yaml").json["$defs"]
    assert definitions["Tenant"]["properties"].keys() >= {"namespaces", "clusterSelector", "serviceAccount", "reads"}
    assert "tenant" in definitions["Source"]["properties"]


def test_the_inventory_tells_a_tenant_from_the_platform_and_from_not_knowing():
    stored = (FOLDER / "inventory.json").read_bytes()
    inventory = decode(stored)
    entries = {key.name: entry for key, entry in inventory.entries.items()}
    assert {name: entry.planned.tenant for name, entry in entries.items()} == {
        "frozen": "shop",
        "limits": "",
        "unknown": None,
    }
    assert (entries["frozen"].obsolete, inventory.last_desired(entries["frozen"])) == (False, "a" * 40)

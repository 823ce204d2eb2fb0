"""One tenant's fault costs the others little."""

from actuator import snapshot
from tests.support.files import config_map, edge, fleet
from tests.tenants.teams import files, write
from tests.tenants.test_isolation import frozen, install  # noqa: F401, a fixture


def test_a_tenant_that_clashes_with_the_platform_is_found_among_200_in_a_few_plans(repo, monkeypatch):
    names, plans, make_plan = [f"team-{number}" for number in range(200)], [], snapshot.make_plan
    sources = ["platform", *({"path": name, "tenant": name} for name in names)]
    settings = {"sources": sources, "tenants": {name: {"namespaces": [name]} for name in names}}
    repo.write({f"{name}/app.yaml": [edge(name, 1, name=name), config_map(name)] for name in names})
    repo.write({"platform/fleet.yaml": fleet(), "actuator.yaml": settings})

    def clashing(part, renderer):
        plans.append(part)
        if any(manifest.tenant == "team-77" for manifest in part.manifests):
            raise KeyError  # its error names no tenant's file
        return make_plan(part, renderer)

    monkeypatch.setattr(snapshot, "make_plan", clashing)
    assert list(frozen(repo)) == ["team-77"]
    assert len(plans) < 20


def test_a_kustomization_that_brings_kustomize_down_freezes_only_its_tenant(repo, install):  # noqa: F811
    install("kustomize", "kill -9 $$")
    assert "signal 9" in frozen(write(repo, {**files(), "shop/extra/kustomization.yaml": {"resources": []}}))["shop"]

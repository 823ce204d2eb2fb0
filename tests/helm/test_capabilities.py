"""The APIs that a chart is told of."""

import subprocess

import pytest
import yaml

from actuator.plan.helm.capabilities import NEWEST_MINOR, OLDEST_MINOR, served_by_kubernetes
from actuator.source.kubernetes_schemas import nearest_kubernetes
from tests.helm.charts import chart, showing, start

# The schemas have these under other API versions than discovery does, or not at all.
SUBRESOURCES = ("Eviction", "Scale", "TokenRequest", "Options", "Status")


def _kinds(names):
    return {name for name in names if name.rpartition("/")[2][0].isupper() and not name.endswith(SUBRESOURCES)}


def test_the_list_is_what_helm_finds_on_a_real_server(clusters, repo):
    repo.write(chart(shown=showing(versions='.Capabilities.APIVersions | join " "')))
    target = [f"--kubeconfig={clusters.kubeconfig}", "--kube-context=wlc-1", "--dry-run=server"]
    output = subprocess.check_output(["helm", "template", "shop", repo.folder / "charts/shop", *target], text=True)
    found = yaml.safe_load(output)["data"]["versions"].split()
    services = clusters[1].list("apiregistration.k8s.io/v1/apiservices")
    left_by_other_tests = {crd["spec"]["group"] for crd in clusters[1].list("customresourcedefinitions")}
    left_by_other_tests |= {item["spec"]["group"] for item in services if item["spec"].get("service")}
    built_in = [name for name in found if name.partition("/")[0] not in left_by_other_tests]
    version = clusters[1].request("GET", "/version")
    assert list(served_by_kubernetes(f"1.{version['minor']}")) == sorted(built_in)


@pytest.mark.parametrize("version", ["1.25", "1.34"])
def test_a_chart_is_told_just_what_its_version_serves(repo, version):
    asked = {"budget": "policy/v1beta1", "cron": "batch/v1beta1", "job": "batch/v1/Job", "hpa": "autoscaling/v2beta2"}
    questions = {key: f'.Capabilities.APIVersions.Has "{name}"' for key, name in asked.items()}
    files = chart(shown=showing(**questions, all='.Capabilities.APIVersions | join " "'))
    told = start(repo, files, {"kubeVersion": version}).rendered("wlc-1")["ConfigMap/shown"]["data"]
    assert told.pop("all").split() == list(served_by_kubernetes(version))
    assert told == {"budget": "false", "cron": "false", "job": "true", "hpa": str(version == "1.25").lower()}


@pytest.mark.parametrize("minor", range(OLDEST_MINOR, NEWEST_MINOR + 1))
def test_the_list_has_every_stable_kind_of_the_schemas_and_no_kind_that_they_lack(minor):
    schemas = nearest_kubernetes(minor)
    if schemas.minor != minor:
        pytest.skip(f"kubernetes-validate has no schemas of 1.{minor}")
    known = _kinds(f"{version}/{kind}" for (_, kind), versions in schemas.api_versions.items() for version in versions)
    stable = {name for name in known if not name.endswith("List") and "alpha" not in name and "beta" not in name}
    assert stable <= _kinds(served_by_kubernetes(f"1.{minor}")) <= known


@pytest.mark.parametrize(
    ("version", "name", "is_served"),
    [
        ("1.34", "policy/v1beta1", False),
        ("1.34", "batch/v1beta1", False),
        ("1.34", "batch/v1/Job", True),
        ("1.34", "resource.k8s.io/v1beta1", False),  # it is in the schemas, and off by default
        ("1.25.3", "autoscaling/v2beta2", True),
        ("1.26", "autoscaling/v2beta2", False),
        ("1.31", "flowcontrol.apiserver.k8s.io/v1beta3/FlowSchema", True),
        ("1.9", "autoscaling/v2beta2", True),
        ("1.99", "resource.k8s.io/v1/DeviceClass", True),
    ],
)
def test_a_version_serves_its_own_apis_or_those_of_the_nearest_known(version, name, is_served):
    assert (name in served_by_kubernetes(version)) == is_served

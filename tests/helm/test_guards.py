"""A release's guard that has no effect here is refused, and the remedy that the error names ends that."""

import pytest

from tests.helm.charts import EXTRA, chart, release, showing, source, start
from tests.plan.diagnostics import errors

VERIFY = {"provider": "cosign"}
ORPHAN = {"deletionPropagation": "orphan"}


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"serviceAccountName": "no-rights"}, "spec.serviceAccountName"),
        ({"chart_spec": {"verify": VERIFY}}, "spec.chart.spec.verify"),
        ({"healthCheckExprs": [{"kind": "Queue", "current": "true"}]}, "spec.healthCheckExprs"),
        ({"driftDetection": {"ignore": [{"paths": ["/spec/replicas"]}]}}, "spec.driftDetection.ignore"),
        ({"test": {"enable": True}}, "spec.test.enable"),
        ({"upgrade": {"preserveValues": True}}, "spec.upgrade.preserveValues"),
        ({"uninstall": ORPHAN}, "spec.uninstall.deletionPropagation"),
    ],
)
def test_a_guard_that_would_be_passed_over_is_refused(repo, spec, field):
    assert list(errors(start(repo, release=release(**spec)))) == [("release.yaml", 2, field)]
    start(repo, settings={"helm": "send"}, release=release(**spec)).run("validate")


def test_a_source_that_asks_for_signatures_is_refused(repo):
    code = source("GitRepository", "flux-system", url="https://git.invalid", verify={"mode": "HEAD"})
    named = release(chart_spec={"sourceRef": {"kind": "GitRepository", "name": "flux-system"}})
    assert list(errors(start(repo, release=named, code=code))) == [("code.yaml", 2, "spec.verify")]


def test_a_guard_that_asks_for_nothing_more_is_accepted(repo):
    spec = {"uninstall": ORPHAN, "test": {"enable": True, "ignoreFailures": True}}
    start(repo, release=release(annotations={"actuator.dev/prune": "false"}, **spec)).run("validate", "--strict")


@pytest.mark.parametrize(("account", "status"), [("shop/deployer", 0), ("shop/admin", 2)])
def test_a_service_account_is_accepted_where_the_tenant_impersonates_it(repo, account, status):
    sources = ["fleet.yaml", "placement.yaml", {"path": "release.yaml", "tenant": "shop"}]
    settings = {"sources": sources, "tenants": {"shop": {"namespaces": ["shop"], "serviceAccount": account}}}
    start(repo, settings=settings, release=release(serviceAccountName="deployer")).run("validate", status=status)


def test_a_release_that_renders_nothing_is_refused(repo):
    assert "renders no object for any cluster" in start(repo, chart(extra=EXTRA)).errors()


def test_a_variable_in_a_charts_own_output_is_the_charts_business(repo):
    template = showing(host='"${DOMAIN}"').replace("v1", "example.com/v1").replace("ConfigMap", "Route")
    start(repo, chart(route=template.replace("data:\n  host", "spec:\n  host"))).run("validate", "--strict")

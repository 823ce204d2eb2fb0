"""Kinds that ask a controller for something are not healthy until it has answered well."""

import pytest

from tests.health.objects import conditions, judge, live

GSLB, EXPORT = "k8gb.absa.oss/v1beta1 Gslb", "multicluster.x-k8s.io/v1alpha1 ServiceExport"
RESTORE = "velero.io/v1 Restore"


@pytest.mark.parametrize(
    ("kind", "status", "health"),
    [
        (GSLB, None, "unknown"),
        (GSLB, {"serviceHealth": {"a.example.com": "Healthy"}}, "healthy"),
        (GSLB, {"serviceHealth": {"a.example.com": "Healthy", "b.example.com": "Unhealthy"}}, "failed"),
        (GSLB, {"serviceHealth": {"a.example.com": "NotFound"}}, "failed"),
        (EXPORT, None, "unknown"),
        (EXPORT, conditions("Valid=True", "Conflict=False"), "healthy"),
        (EXPORT, conditions("Valid=True", "Conflict=True"), "failed"),
        (RESTORE, {}, "unknown"),
        (RESTORE, {"phase": "InProgress"}, "progressing"),
        (RESTORE, {"phase": "PartiallyFailed"}, "failed"),
        (RESTORE, {"phase": "Completed"}, "healthy"),
    ],
)
def test_a_request_is_healthy_only_once_it_is_met(kind, status, health):
    assert judge(live(kind, {}, status)).status == health

"""Charts that 0.2 installed, and that are now rendered at apply, stay as they are until their release changes."""

import pytest

from tests.compatibility.test_upgrade import pods, released  # noqa: F401, a fixture
from tests.helm.charts import WEB, chart, release
from tests.support.files import config_map, edge, obj
from tests.support.release import RELEASES

pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize("released", [RELEASES["0.2"]], ids=["0.2"], indirect=True),
    pytest.mark.usefixtures("simulated", "helm"),
]

GENERATED = """\
{{- $password := randAlphaNum 16 }}
{{- $ca := genCA "shop" 365 }}
apiVersion: v1
kind: Secret
metadata: {name: login}
data: {password: {{ b64enc $password }}, ca.crt: {{ b64enc $ca.Cert }}, ca.key: {{ b64enc $ca.Key }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: trust}
data: {ca.crt: {{ quote $ca.Cert }}}
"""
LOOKED_UP = """\
{{- $own := lookup "v1" "Secret" .Release.Namespace "token" }}
apiVersion: v1
kind: Secret
metadata: {name: token}
data: {token: {{ dig "data" "token" (randAlphaNum 16 | b64enc) $own }}}
"""
REGION = 'lookup "v1" "ConfigMap" .Release.Namespace "site" | dig "data" "region" "nowhere"'
IGNORE = [
    {"kind": "Secret", "name": "login", "paths": ["data.password", 'data["ca.crt"]', 'data["ca.key"]']},
    {"kind": "ConfigMap", "name": "trust", "paths": ['data["ca.crt"]']},
    {"kind": "Secret", "name": "token", "paths": ["data.token"]},
    {"kind": "Deployment", "name": "generated", "paths": ["spec.template.metadata.annotations.shown"]},
]


def web(expression):
    """A template of a Deployment whose pods restart when the value of an expression changes."""
    annotated = "    metadata: {annotations: {shown: {{ " + expression + " | quote }}}, labels:"
    return WEB.replace("    metadata: {labels:", annotated)


def job(name, hook="", only_if="true"):
    annotations = f"{{helm.sh/hook: '{hook}'}}" if hook else "{}"
    return f"""\
{{{{- if {only_if} }}}}
apiVersion: batch/v1
kind: Job
metadata: {{name: "{name}", annotations: {annotations}}}
spec:
  template:
    spec: {{restartPolicy: Never, containers: [{{name: main, image: "busybox:1.37"}}]}}
{{{{- end }}}}
"""


CHARTS = {
    "generated": {
        "web": web("randAlphaNum 8"),
        "login": GENERATED,
        "check": job("check", hook="pre-install,pre-upgrade"),
    },
    "lookup": {"web": web(REGION), "token": LOOKED_UP},
    "revision": {"web": WEB, "index": job("index-{{ .Release.Revision }}")},
    "hook": {"web": WEB, "migrate": job("migrate", hook="pre-upgrade", only_if=".Release.IsUpgrade")},
}


class Installed:
    """The four charts, as 0.2 has installed them on one cluster."""

    def __init__(self, repo, cluster, ns, python_of_release):
        self.repo, self.cluster, self.ns, self._python_of_release = repo, cluster, ns, python_of_release

    def settle_with_release(self):
        arguments = self.repo.arguments("sync", "--target", "wlc-1", "--wait", "--timeout", "120s")
        self._python_of_release("-m", "actuator", *arguments)

    def settings(self, ignore):
        return {"name": self.ns, "helm": "render"} | ({"ignore": ignore} if ignore else {})

    def releases(self, tag, **spec):
        spec["values"] = {"tag": tag, "replicas": 1, "cpu": "1m"}
        after = {"revision": {"dependsOn": [{"name": "lookup"}]}}  # so that one of them waits for its turn
        return [
            release(name, self.ns, chart_spec={"chart": f"./charts/{name}"}, **spec, **after.get(name, {}))
            for name in CHARTS
        ]

    def _by_name(self, plural):
        return {item["metadata"]["name"]: item for item in self.cluster.list(plural, self.ns)}

    def jobs(self):
        return {name: item["metadata"]["uid"] for name, item in self._by_name("jobs").items()}

    def templates(self):
        return {name: item["spec"]["template"] for name, item in self._by_name("deployments").items()}

    def ignored_values(self):
        secrets = {name: self.cluster.get("secrets", self.ns, name)["data"] for name in ("login", "token")}
        shown = self.templates()["generated"]["metadata"]["annotations"]["shown"]
        return secrets | {"trust": self.cluster.get("configmaps", self.ns, "trust")["data"], "shown": shown}

    def state(self):
        """Return all that a new value, a restart, a run or a deletion would change."""
        kinds = ("secrets", "configmaps", "deployments")
        uids = {item["metadata"]["uid"] for plural in kinds for item in self.cluster.list(plural, self.ns)}
        running = {"templates": self.templates(), "jobs": self.jobs(), "pods": pods(self.cluster, self.ns)}
        return self.ignored_values() | running | {"uids": uids}


@pytest.fixture
def installed(released, live_repo, clusters, ns):  # noqa: F811
    it = Installed(live_repo, clusters[1], ns, released)
    clusters[1].create(obj("v1", "Namespace", ns), config_map(ns, "site", region="north"))
    for name, templates in CHARTS.items():
        live_repo.write(chart(folder=f"charts/{name}", name=name, **templates))
    live_repo.commit(actuator=it.settings(IGNORE), releases=it.releases("one"), edge=edge(ns, 1))
    it.settle_with_release()
    assert it.jobs().keys() == {"check", "index-1"}
    return it


def settle(repo):
    repo.settle("--target", "wlc-1")


def assert_is_upgraded(installed, before):
    templates, jobs = installed.templates(), installed.jobs()
    assert {template["spec"]["containers"][0]["image"] for template in templates.values()} == {"nginx:two"}
    assert installed.ignored_values().items() <= before.items()
    assert templates["lookup"]["metadata"]["annotations"]["shown"] == "north"
    assert sorted(name.partition("-")[0] for name in jobs) == ["check", "index", "migrate"]
    assert "index-1" not in jobs
    assert jobs["check"] != before["jobs"]["check"]


def test_nothing_changes_until_a_release_does_and_ignore_rules_can_then_go(installed):
    repo, before = installed.repo, installed.state()
    settle(repo)
    assert installed.state() == before
    settle(repo.commit({"README.md": "Nothing changes."}))
    assert installed.state() == before

    settle(repo.commit(releases=installed.releases("two")))
    assert_is_upgraded(installed, before)

    values, templates, jobs = installed.ignored_values(), installed.templates(), installed.jobs()
    settle(repo.commit(actuator=installed.settings(ignore=None)))
    assert (installed.ignored_values(), installed.templates(), installed.jobs()) == (values, templates, jobs)


def test_ignore_rules_may_go_in_the_first_commit_that_is_synced(installed):
    before = installed.state()
    settle(installed.repo.commit(actuator=installed.settings(ignore=None)))
    assert installed.state() == before


def test_nothing_changes_where_the_last_synced_commit_is_now_an_error(installed):
    installed.repo.commit(releases=installed.releases("one", serviceAccountName="deployer"))
    installed.settle_with_release()
    before = installed.state()
    assert "serviceAccountName" in installed.repo.errors()
    settle(installed.repo.commit(releases=installed.releases("one")))
    assert installed.state() == before


def test_nothing_changes_where_the_first_sync_cannot_store_a_render(installed, proxy):
    before = installed.state()
    proxy.rule = lambda request: 403 if request.method == "POST" and "system/secrets" in request.path else None
    installed.repo.sync("--target", "wlc-1", status=None)
    assert any(write.path.endswith("/actuator-system/secrets") for write in proxy.writes)
    proxy.heal()
    settle(installed.repo)
    assert installed.state() == before


def test_a_change_in_the_first_commit_that_is_synced_is_an_upgrade(installed):
    before = installed.state()
    settle(installed.repo.commit(releases=installed.releases("two")))
    assert_is_upgraded(installed, before)

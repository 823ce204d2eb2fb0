"""actuator vendor, from HelmReleases to rendered objects."""

import json

import pytest

from tests.support.charts import chart, in_folder, release, source
from tests.support.files import everything
from tests.support.repos import Repo


@pytest.fixture
def repo(repo):
    return repo.write(actuator={"helm": "render"}, edge=everything(1))


def states(repo, *args, status=0):
    charts = repo.run("vendor", *args, "-o", "json", status=status).json["charts"]
    return [(item["chart"], item["state"]) for item in charts]


def versions(repo):
    rendered = repo.rendered("wlc-1").values()
    return {item["metadata"]["name"]: item["data"]["version"] for item in rendered if item["kind"] == "ConfigMap"}


def test_every_kind_of_source_is_vendored_and_then_needs_no_server(repo, chart_repository, registry, ns, tmp_path):
    chart_repository.publish(chart("web", "1.1.0"))
    chart_repository.publish(chart("db", "2.0.0"))
    digest = registry.publish(chart("web", "1.2.0"), ns)
    registry.publish(chart("web", "1.3.0"), ns)
    upstream = Repo(tmp_path / "upstream").commit(in_folder("deploy/web", chart("web", "1.4.0")))
    artifact = f"{registry.url}/{ns}/web"
    origins = {
        "http": source("HelmRepository", ns, chart_repository.url, "http"),
        "oci": source("HelmRepository", ns, f"{registry.url}/{ns}", "oci", type="oci"),
        "tag": source("OCIRepository", ns, artifact, "tag", ref={"tag": "1.2.0"}),
        "semver": source("OCIRepository", ns, artifact, "semver", ref={"semver": "1.x"}),
        "digest": source("OCIRepository", ns, artifact, "digest", ref={"digest": digest}),
    }
    git = source("GitRepository", ns, chart_repository.publish_git(upstream), "git", ref={"branch": "main"})
    here = source("GitRepository", ns, "https://git.example.com/fleet.git", "flux-system")
    db = {"name": "db", "version": "2.x", "repository": chart_repository.url}
    repo.write(
        in_folder("charts/own", chart("own", dependencies=[db])),
        origins=[*origins.values(), git],
        releases=[release(name, origin, "web", "1.x") for name, origin in origins.items()],
        others=[release("git", git, "./deploy/web"), release("own", here, "./charts/own")],
    )
    assert {state for _, state in states(repo)} == {"added"}
    chart_repository.requests.clear()
    repo.commit().run("vendor", "--check", "--rev", "HEAD")
    assert versions(repo) == {
        "http-web": "1.1.0",
        "oci-web": "1.3.0",
        "tag-web": "1.2.0",
        "semver-web": "1.3.0",
        "digest-web": "1.2.0",
        "git-web": "1.4.0",
        "own-own": "1.0.0",
        "own-db": "2.0.0",
    }
    assert chart_repository.requests == []


def test_check_and_validate_say_when_charts_are_out_of_date(repo, chart_repository, ns):
    chart_repository.publish(chart("web", "1.1.0"))
    origin = source("HelmRepository", ns, chart_repository.url)

    def findings(kind, status):
        found = repo.run("validate", "-o", "json", status=status).json[kind]
        return [item["file"] for item in found if "actuator vendor" in item["remedy"]]

    repo.write(origin=origin, web=release("web", origin, version="1.x"))
    assert states(repo, "--check", status=2) == [("web", "missing")]
    assert findings("errors", 2) == ["web.yaml"]
    assert chart_repository.requests == []
    assert "1.1.0" in repo.run("vendor").out
    assert findings("warnings", 0) == []

    repo.write(web=release("web", origin, version="^1.1.0"))
    assert states(repo, "--check", status=2) == [("web", "changed")]
    assert findings("errors", 2) == ["web.yaml"]

    repo.write(web=None)
    assert states(repo, "--check", status=2) == [("web", "unused")]
    assert findings("warnings", 0) == ["charts/vendor.lock"]
    assert states(repo) == [("web", "removed")]
    assert list((repo.folder / "charts").iterdir()) == []


@pytest.mark.parametrize("fault", ["unreadable release", "no source", "unknown version"])
def test_a_faulty_release_costs_no_archive(repo, chart_repository, ns, fault):
    chart_repository.publish(chart("web"))
    origin = source("HelmRepository", ns, chart_repository.url)
    web = release("web", origin)
    repo.write(origin=origin, web=web).run("vendor")
    changes, status = {
        "unreadable release": ({"web": json.dumps(web)[:-1]}, 2),
        "no source": ({"origin": None}, 2),
        "unknown version": ({"web": release("web", origin, version="9.x")}, 1),
    }[fault]
    assert "web.yaml:" in repo.commit().write(**changes).run("vendor", status=status).err
    assert repo.git("status", "--short", "charts") == ""


def test_a_repo_without_charts_needs_no_helm(repo, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert states(repo) == states(repo, "--check") == []
    assert not (repo.folder / "charts").exists()


def test_vendor_warns_while_git_ignores_the_archives(repo, chart_repository, ns):
    chart_repository.publish(chart("web"))
    origin = source("HelmRepository", ns, chart_repository.url)
    repo.write({".gitignore": "charts/\n*.tgz\n"}, origin=origin, web=release("web", origin))
    assert ".gitignore" in repo.run("vendor").err
    repo.write({".gitignore": "charts/\n*.tgz\n!/charts/\n!/charts/*.tgz\n"})
    assert ".gitignore" not in repo.run("vendor").err
    assert ".tgz" in repo.commit().git("ls-files", "charts")


def test_a_missing_helm_is_not_blamed_on_the_url(repo, ns, monkeypatch):
    origin = source("HelmRepository", ns, "http://127.0.0.1:1")
    repo.write(origin=origin, web=release("web", origin))
    monkeypatch.setattr("actuator.source.charts.program.shutil.which", lambda _: None)
    said = repo.run("vendor", status=1).err
    assert ("helm is not on PATH" in said, "check the URL" in said) == (True, False)

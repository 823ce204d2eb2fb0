import pytest

from actuator.model.errors import InvalidValue
from actuator.source.yaml.envsubst import SUBSTITUTE, Substitution
from tests.support.files import config_map, deployment, edge, everything, fleet, obj

VARIABLES = {"A": "aB.c.d", "EMPTY": ""}


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        ("${A} $A {x}", "aB.c.d $A {x}"),
        ("<${B}>", "<>"),
        ("${B:=x} ${EMPTY:-y} ${A:=z} ${B=w}", "x y aB.c.d w"),
        ("${B:=${C:=${A}}-1}", "aB.c.d-1"),
        ("$${A} $$ $$${A}", "${A} $ $aB.c.d"),
        ("${A^} ${A^^} ${A,,}", "AB.c.d AB.C.D ab.c.d"),
        ("${A:1:3} ${A:3}", "B.c c.d"),
        ("${A/./-} ${A//./-}", "aB-c.d aB-c-d"),
    ],
)
def test_expressions_mean_what_they_mean_to_flux(text, filled):
    assert Substitution(VARIABLES).fill(text) == filled


@pytest.mark.parametrize("text", ["${A", "${}", "${A[@]}", "${A:?x}", "${A%.*}", "${#A}", "${A:=" * 99 + "}" * 99])
def test_other_expressions_are_refused(text):
    with pytest.raises(InvalidValue):
        Substitution(VARIABLES).fill(text)


def test_one_path_serves_two_sources_with_their_own_variables_and_metadata(repo):
    def source(name, **more):
        return {"path": "app.yaml", "name": name, "substitute": "flux", "annotations": {"team": name}, **more}

    script = config_map("shop", "script", annotations={SUBSTITUTE: "disabled"}, run="${APP} $$")
    repo.write(
        {
            "actuator.yaml": [
                {
                    "sources": [
                        "fleet.yaml",
                        source("a", vars={"APP": "a", "COUNT": "3"}),
                        source("b", vars={"APP": "b"}),
                        {"path": "script.yaml", "substitute": "flux", "vars": {"APP": "c"}},
                    ]
                }
            ]
        },
        fleet=[*fleet(1), everything(1)],
        app=[deployment("shop", "${APP}", replicas="${COUNT:=1}", image="web${TAG:=}")],
        script=[script],
    )
    rendered = repo.rendered("wlc-1")
    found = {body["metadata"]["name"]: body for body in rendered.values()}
    assert [found[name]["spec"]["replicas"] for name in "ab"] == [3, 1]
    assert found["b"]["metadata"]["annotations"] == {"team": "b"}
    assert found["b"]["spec"]["template"]["metadata"] == {"labels": {"app": "b"}}
    assert found["script"]["data"] == {"run": "${APP} $$"}
    assert "${TAG} has no value" in repo.write(app=deployment("shop", "${APP}", image="web${TAG}")).errors()


def test_each_cluster_gets_the_namespace_that_was_placed_there(repo):
    def source(path, name):
        return {"path": path, "name": name, "labels": {"from": name}, "vars": {"STAGE": name}}

    def placement(name, *aisles):
        return edge(None, *aisles, name=name, downsync=[{"labelSelectors": [{"matchLabels": {"from": name}}]}])

    sources = ["fleet.yaml", source("ns.yaml", "test"), source("ns.yaml", "prod"), source("app.yaml", "app")]
    repo.write(
        actuator={"sources": sources},
        fleet=[*fleet(2), placement("test", 1), placement("prod", 2), placement("app", 1, 2)],
        ns=[obj("v1", "Namespace", "shop", labels={"stage": "${STAGE}"}), config_map("shop", "beside")],
        app=config_map("shop"),
    )
    for cluster, stage in ("wlc-1", "test"), ("wlc-2", "prod"):
        rendered = repo.rendered(cluster)
        assert rendered.keys() == {"Namespace/shop", "ConfigMap/beside", "ConfigMap/settings"}
        assert rendered["Namespace/shop"]["metadata"]["labels"]["stage"] == stage

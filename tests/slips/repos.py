"""Random valid repos that mix every way to write, read and place a workload.

A repo is a map from paths to lists of documents, or to a template's text. Each workload and claim has a mark that no
other has, so that it can be recognized under any name, on any cluster and in any file.
"""

from tests.support.files import EDGE, claim, config_map, crd, database, decision, deployment, job, obj, target
from tests.support.repos import as_yaml

MARK = "example.com/mark"
RELEASE = "wiki"  # the marks of what a chart renders start with this
REGIONS = {"wlc-1": "east", "wlc-2": "east", "wlc-3": "west"}


def random_repo(random):
    """Return the files of a repo with an app for each way to write one."""
    files = {"clusters/all.yaml": [*_clusters()]}
    settings = {"apiVersion": "actuator.dev/v1alpha1", "name": "fleet", "helm": "render"}
    settings["sources"] = [{"path": "clusters"}, {"path": "placements"}]
    placings = random.sample(_PLACINGS, len(_PLACINGS))
    for name, write, place in zip(("shop", "pay", "mail", "blog", RELEASE), _WRITINGS, placings, strict=True):
        source = {"name": name, "path": f"apps/{name}"}
        if name != "shop" and random.random() < 0.3:
            source["dependsOn"] = ["shop"]
        settings["sources"].append(source)
        for namespace in write(random, name, files, source):
            files[f"placements/{namespace}.yaml"] = place(random, namespace, files)
    if random.random() < 0.5:
        settings["tenants"] = {"team": {"namespaces": ["team"], "reads": ["shared"]}}
        settings["sources"].append({"path": "team", "tenant": "team"})
        files["team/all.yaml"] = [
            _marked(deployment("team", labels={"team": "team"}), "team-web"),
            *_edge(random, "team"),
        ]
        files["shared/map.yaml"] = [config_map("team", "shared")]
    return files | {"actuator.yaml": [settings]}


def _clusters():
    for name, region in REGIONS.items():
        yield target(name, {"site": name, "region": region})
        yield obj(EDGE, "Location", name, None, {"region": region}, spec={"instanceSelector": _with(site=name)})


def _with(**labels):
    return {"matchLabels": labels}


def _marked(body, mark):
    body["metadata"].setdefault("annotations", {})[MARK] = mark
    return body


def _objects(random, name, namespace=None, labels=None):
    """Return a stateless workload with its configuration, and perhaps data and a hook."""
    found = [
        _marked(deployment(namespace, "web", 4, labels, image=f"{name}-web:1"), f"{name}-web"),
        config_map(namespace, labels=labels),
    ]
    if random.random() < 0.7:
        found.append(_marked(database(namespace, labels=labels, image=f"{name}-db:1"), f"{name}-db"))
    if random.random() < 0.5:
        found.append(_marked(claim(namespace, "files", {"actuator.dev/prune": "true"}), f"{name}-files"))
    if random.random() < 0.4:
        found.append(job(namespace, "goodbye", {"argocd.argoproj.io/hook": "PreDelete"}))
    for body in found if labels else ():
        body["metadata"]["labels"] = dict(labels)
    return found


def _namespace(name):
    return obj("v1", "Namespace", name, None, {"team": name})


# Each of these writes an app, and returns its namespaces. A Namespace and all in it have the label `team: NAMESPACE`.


def _plain(random, name, files, source):
    for number, body in enumerate([_namespace(name), *_objects(random, name, name, {"team": name})]):
        files.setdefault(f"apps/{name}/{('one', 'two', 'more/three')[number % 3]}.yaml", []).append(body)
    return [name]


def _by_its_source(random, name, files, source):
    source |= {"namespace": name, "labels": {"team": name}, "vars": {"WEB": "front"}}
    objects = _objects(random, name)
    objects[0]["metadata"]["name"] = "${WEB}"
    files[f"apps/{name}/all.yaml"] = [obj("v1", "Namespace", name), *objects]
    return [name]


def _kustomized(random, name, files, source):
    objects = {f"{body['metadata']['name']}.yaml": [body] for body in _objects(random, name)}
    files |= {f"apps/{name}/{path}": content for path, content in objects.items()}
    files[f"apps/{name}/space.yaml"] = [_namespace(name)]
    fields = {"namespace": name, "namePrefix": "eu-", "labels": [{"pairs": {"team": name}}]}
    files[f"apps/{name}/kustomization.yaml"] = [{"resources": ["space.yaml", *objects], **fields}]
    return [name]


def _overlays(random, name, files, source):
    files[f"bases/{name}/all.yaml"] = _objects(random, name)
    files[f"bases/{name}/kustomization.yaml"] = [{"resources": ["all.yaml"]}]
    namespaces = [f"{name}-dev", f"{name}-prod"]
    for namespace in namespaces:
        files[f"apps/{name}/{namespace}/space.yaml"] = [_namespace(namespace)]
        files[f"apps/{name}/{namespace}/kustomization.yaml"] = [
            {
                "resources": ["space.yaml", f"../../../bases/{name}"],
                "namespace": namespace,
                "labels": [{"pairs": {"team": namespace}}],
                "commonAnnotations": {f"{MARK}-of-overlay": namespace},
            }
        ]
    return namespaces


def _released(random, name, files, source):
    conditions = {
        "web": ".Values.web.enabled",
        "cache": 'eq (.Values.mode | toString) "cached"',
        "probe": '.Capabilities.APIVersions.Has "example.com/v1"',
    }
    for part, condition in conditions.items():
        body = _marked(deployment(None, part, image=f"{name}-{part}:1"), f"{name}-{part}")
        files[f"charts/{name}/templates/{part}.yaml"] = f"{{{{ if {condition} }}}}\n{as_yaml([body])}{{{{ end }}}}\n"
    files[f"charts/{name}/Chart.yaml"] = [{"apiVersion": "v2", "name": name, "version": "1.0.0"}]
    files[f"charts/{name}/values.yaml"] = [{"web": {"enabled": False}, "mode": random.choice(("cached", "plain"))}]
    spec = {"chart": {"spec": {"chart": f"./charts/{name}"}}, "values": {"web": {"enabled": True}}}
    spec["valuesFrom"] = [{"kind": "ConfigMap", "name": "values", "optional": True}]
    values = config_map(name, "values", {"team": name}, **{"values.yaml": "mode: cached"})
    release = obj("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, name, {"team": name}, spec=spec)
    files[f"apps/{name}/all.yaml"] = [_namespace(name), release, values]
    everywhere = {"locationSelectors": [{}], "downsync": [{"resources": ["customresourcedefinitions"]}]}
    files["placements/crds.yaml"] = [crd("example.com"), obj(EDGE, "EdgePlacement", "crds", spec=everywhere)]
    return [name]


# Each of these returns what places a namespace.


def _edge(random, namespace, files=None):
    clause = random.choice(({"namespaces": [namespace]}, {"labelSelectors": [_with(team=namespace)]}))
    spec = {"locationSelectors": [_with(region=random.choice(("east", "west")))], "downsync": [clause]}
    return [obj(EDGE, "EdgePlacement", namespace, spec=spec)]


def _edge_by_namespace_label(random, namespace, files):
    spec = {"locationSelectors": [_with(region="west")], "downsync": [{"namespaceSelectors": [_with(team=namespace)]}]}
    return [obj(EDGE, "EdgePlacement", namespace, spec=spec)]


def _binding(random, namespace, files):
    clusters = [_with(site=name) for name in random.sample(sorted(REGIONS), random.choice((1, 2)))]
    spec = {"clusterSelectors": clusters, "downsync": [{"objectSelectors": [_with(team=namespace)]}]}
    return [obj("control.kubestellar.io/v1alpha1", "BindingPolicy", namespace, spec=spec)]


def _scheduled(namespace, **spec):
    spec |= {"namespaceSelector": _with(team=namespace), "clusterSelector": _with(region="east")}
    spec["resourceSelectors"] = {"labelSelectors": [_with(team=namespace)]}
    return [obj("policy.elotl.co/v1alpha1", "SchedulePolicy", namespace, spec=spec)]


def _decided(random, namespace, files):
    chosen = decision(namespace, random.choice(("wlc-1", "wlc-2")), namespace, pinned=random.random() < 0.5)
    files[f"decisions/{namespace}.yaml"] = [chosen]
    return _scheduled(namespace, groupBy={"labelKey": "team"})


def _spread(random, namespace, files):
    return _scheduled(namespace, spreadConstraints={"spreadMode": random.choice(("Divide", "Duplicate"))})


_WRITINGS = (_plain, _by_its_source, _kustomized, _overlays, _released)
_PLACINGS = (_edge, _edge_by_namespace_label, _binding, _decided, _spread)

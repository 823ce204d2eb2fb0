"""Reads and changes clusters without any of the product's code."""

import base64
import gzip
import json
import subprocess
import time

import requests
import yaml

_PREFIXES = {
    "deployments": "/apis/apps/v1",
    "replicasets": "/apis/apps/v1",
    "statefulsets": "/apis/apps/v1",
    "daemonsets": "/apis/apps/v1",
    "jobs": "/apis/batch/v1",
    "horizontalpodautoscalers": "/apis/autoscaling/v2",
    "leases": "/apis/coordination.k8s.io/v1",
    "customresourcedefinitions": "/apis/apiextensions.k8s.io/v1",
}


def eventually(check, seconds=60):
    start = time.monotonic()
    while not (result := check()):
        waited = time.monotonic() - start
        assert waited < seconds, f"still false after {seconds} s"
        time.sleep(min(0.05 + waited / 8, 0.5))  # asking often takes the CPU from what is awaited
    return result


def is_available(deployment):
    return bool(deployment) and deployment["status"].get("availableReplicas", 0) >= deployment["spec"]["replicas"] > 0


class Cluster:
    def __init__(self, name, kubeconfig, kubectl):
        self.name, self._kubectl = name, [kubectl, f"--kubeconfig={kubeconfig}", f"--context={name}"]
        self._kubectl.append(f"--cache-dir={kubeconfig.parent / 'kubectl'}")
        config = yaml.safe_load(kubeconfig.read_text())
        context = _named(config, "context", name)
        self.entry, self.user = _named(config, "cluster", context["cluster"]), _named(config, "user", context["user"])
        self.server, self.folder = self.entry["server"], kubeconfig.parent / "clusters" / name
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.mount("https://", requests.adapters.HTTPAdapter(pool_maxsize=64))
        self.session.verify = self._file(self.entry, "certificate-authority")
        if "token" in self.user:
            self.session.headers["Authorization"] = f"Bearer {self.user['token']}"
        else:
            self.session.cert = (self._file(self.user, "client-certificate"), self._file(self.user, "client-key"))

    def _file(self, entry, field):
        if field not in entry:
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / field).write_bytes(base64.b64decode(entry[f"{field}-data"]))
        return entry.get(field) or str(self.folder / field)

    def request(self, method, path, **options):
        response = self.session.request(method, self.server + path, timeout=options.pop("timeout", 30), **options)
        if response.status_code == 404:
            return None
        assert response.ok, response.text
        return response.json()

    def path(self, plural, namespace=None, name=None):
        """`plural` may come with a group and version, as in example.test/v1/widgets."""
        api, _, plural = plural.rpartition("/")
        prefix = f"/apis/{api}" if api else _PREFIXES.get(plural, "/api/v1")
        return "/".join(filter(None, (prefix, namespace and f"namespaces/{namespace}", plural, name)))

    def get(self, plural, namespace, name):
        return self.request("GET", self.path(plural, namespace, name))

    def uid(self, plural, namespace, name):
        return self.get(plural, namespace, name)["metadata"]["uid"]

    def list(self, plural, namespace=None):
        return self.request("GET", self.path(plural, namespace))["items"]

    def names(self, plural, namespace):
        found = [item["metadata"] for item in self.list(plural, namespace)]
        return sorted({item["name"] for item in found if "deletionTimestamp" not in item} - {"kube-root-ca.crt"})

    def patch(self, plural, namespace, name, patch, manager="someone"):
        headers = {"Content-Type": "application/merge-patch+json"}
        path = self.path(plural, namespace, name)
        return self.request("PATCH", path, json=patch, headers=headers, params={"fieldManager": manager})

    def delete(self, plural, namespace, name):
        self.request("DELETE", self.path(plural, namespace, name))

    def kubectl(self, *args, stdin=None):
        done = subprocess.run([*self._kubectl, *map(str, args)], input=stdin, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def create(self, *objects, manager="someone"):
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        # To validate, kubectl has the server build its whole OpenAPI document, again after each new CRD.
        options = ("--server-side", "--validate=false", f"--field-manager={manager}")
        self.kubectl("apply", *options, "-f", "-", stdin=listed)

    def inventory(self, owner):
        head = self.get("configmaps", "actuator-system", f"inventory-{owner}")
        return json.loads(gzip.decompress(base64.b64decode(head["binaryData"]["inventory.json.gz"])))


class Clusters:
    def __init__(self, kubeconfig, kubectl):
        self.kubeconfig = kubeconfig
        names = [context["name"] for context in yaml.safe_load(kubeconfig.read_text())["contexts"]]
        self.all = [Cluster(name, kubeconfig, kubectl) for name in sorted(names)]

    def __getitem__(self, number):
        return self.all[number - 1]

    def having(self, plural, namespace, name):
        """The numbers of the clusters that have the object."""
        return [number for number, cluster in enumerate(self.all, 1) if name in cluster.names(plural, namespace)]

    def kubeconfig_with(self, file, changes):
        """`changes` gives contexts, by name, another `cluster` or `user`."""
        contexts = {c.name: {"cluster": c.entry, "user": c.user} for c in self.all}
        for name, change in changes.items():
            contexts[name] = contexts.get(name, {}) | change
        config = {
            "clusters": [{"name": name, "cluster": parts["cluster"]} for name, parts in contexts.items()],
            "users": [{"name": name, "user": parts["user"]} for name, parts in contexts.items()],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}} for name in contexts],
        }
        file.write_text(json.dumps(config))
        return file


def _named(config, section, name):
    return next(item[section] for item in config[f"{section}s"] if item["name"] == name)

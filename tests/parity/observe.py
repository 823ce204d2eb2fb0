"""Sees what a tool has done to a cluster, through the API server alone."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import requests

from tests.support.clusters import eventually

WORKLOADS = ("deployments", "statefulsets", "daemonsets", "jobs", "pods")
_DISCOVERY = {"Accept": "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"}
_METADATA = {"Accept": "application/json;g=meta.k8s.io;v=v1;as=PartialObjectMetadataList"}


@dataclass(frozen=True)
class Scene:
    """A cluster after one stage."""

    objects: dict  # by Kind/name. A hook that ran and was deleted is here too, with `deleted: True`
    events: list  # (Kind/name, what happened to it), in the server's order


def key_of(body, namespace):
    """Returns Kind/name, with the object's namespace if that is not the release's."""
    own = body["metadata"].get("namespace")
    return "/".join(filter(None, (body["kind"], own != namespace and own, body["metadata"]["name"])))


def _is_written_by_a_tool(body):
    managers = [entry["manager"] for entry in body["metadata"].get("managedFields", ())]
    return any(manager == "helm" or manager.startswith("actuator-") for manager in managers)


def _is_hook(body):
    return "helm.sh/hook" in body["metadata"].get("annotations", {})


def _has_succeeded(body):
    return bool(body["status"].get("succeeded")) or body["status"].get("phase") == "Succeeded"


class Observer:
    """Follows the workloads of one namespace, and finds the objects of any kind that a tool makes from now on."""

    def __init__(self, cluster, namespace):
        self.cluster, self.namespace = cluster, namespace
        self._older = {item["metadata"]["uid"] for item in self._written().values()}
        self._watches = [_Watch(cluster, plural, namespace) for plural in WORKLOADS]
        self._known = {}  # the last body of each workload and hook, by UID

    def close(self):
        for watch in self._watches:
            watch.close()

    def paths(self):
        """Returns the URL path of each object that a tool has made."""
        return [path for path, item in self._written().items() if item["metadata"]["uid"] not in self._older]

    def scene(self):
        """Returns the objects as they are now, and what has happened since the last call."""
        live = [body for path in self.paths() if (body := self.cluster.request("GET", path))]
        changes = [change for watch in self._watches for change in watch.take()]
        # One etcd numbers the changes of all kinds.
        changes.sort(key=lambda change: int(change["object"]["metadata"]["resourceVersion"]))
        objects, events = {}, []
        for change in changes:
            body = change["object"]
            if _is_written_by_a_tool(body) and (event := self._event(change["type"], body)):
                events.append((key_of(body, self.namespace), event))
                if event == "starts":
                    objects[key_of(body, self.namespace)] = body | {"deleted": True}
        objects |= {key_of(body, self.namespace): body for body in live if "deletionTimestamp" not in body["metadata"]}
        return Scene(objects, events)

    def _event(self, change, body):
        before, self._known[body["metadata"]["uid"]] = self._known.get(body["metadata"]["uid"]), body
        if _is_hook(body):
            if before is None:
                return "starts"
            return "succeeds" if _has_succeeded(body) and not _has_succeeded(before) else None
        if before is None:
            return "is created"
        if change == "DELETED" or "deletionTimestamp" in body["metadata"]:
            return None if "deletionTimestamp" in before["metadata"] else "is deleted"
        return "restarts" if body["spec"].get("template") != before["spec"].get("template") else None

    def _written(self):
        """Returns the metadata of all that either tool has written, by URL path."""

        def of_kind(prefix, plural):
            listed = self.cluster.request("GET", f"{prefix}/{plural}", headers=_METADATA) or {}
            items = listed.get("items") or ()
            # A Namespace that has nothing but a name has no field manager.
            for item in items if plural == "namespaces" else filter(_is_written_by_a_tool, items):
                namespace = item["metadata"].get("namespace")
                scope = f"{prefix}/namespaces/{namespace}" if namespace else prefix
                yield f"{scope}/{plural}/{item['metadata']['name']}", item

        with ThreadPoolExecutor(16) as pool:
            return dict(chain.from_iterable(pool.map(lambda kind: list(of_kind(*kind)), self._kinds())))

    def _kinds(self):
        for root in ("/api", "/apis"):
            for group in self.cluster.request("GET", root, headers=_DISCOVERY)["items"]:
                prefixes = {}
                for version in reversed(group["versions"]):  # the preferred version is first, and wins
                    prefix = "/".join(filter(None, (root, group["metadata"].get("name"), version["version"])))
                    served = version.get("resources", ()) if version["freshness"] == "Current" else ()
                    prefixes |= {kind["resource"]: prefix for kind in served if "watch" in kind["verbs"]}
                yield from ((prefix, plural) for plural, prefix in prefixes.items() if plural != "events")


class _Watch:
    """Collects the changes of one kind in one namespace."""

    def __init__(self, cluster, plural, namespace):
        self._list = lambda: cluster.list(plural, namespace)
        self._changes, self._taken = [], 0
        url = cluster.server + cluster.path(plural, namespace)
        self._response = cluster.session.get(url, params={"watch": "true", "resourceVersion": "0"}, stream=True)
        self._response.raise_for_status()
        self._thread = threading.Thread(target=self._read, daemon=True)
        self._thread.start()

    def _read(self):
        with suppress(requests.RequestException, ValueError), self._response:  # `close` may cut a line short
            for line in self._response.iter_lines(chunk_size=None):
                self._changes.append(json.loads(line))

    def take(self):
        """Returns the changes since the last call, once the watch has caught up with the server."""
        eventually(self._has_caught_up)
        changes = self._changes[self._taken :]
        self._taken += len(changes)
        return changes

    def _has_caught_up(self):
        listed = {item["metadata"]["resourceVersion"] for item in self._list()}
        last = {change["object"]["metadata"]["uid"]: change for change in list(self._changes)}.values()
        return listed == {c["object"]["metadata"]["resourceVersion"] for c in last if c["type"] != "DELETED"}

    def close(self):
        self._response.raw.shutdown()
        self._thread.join()

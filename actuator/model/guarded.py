"""Says which objects a hook guards: it runs when they change or leave, and they wait for it.

| the hook | guards |
|---|---|
| of a release | that release, as in Helm |
| of a source with workloads in the hook's namespace | what the source and its releases have in that namespace |
| of a source with none there | what the apps with workloads there have in that namespace |
| in a namespace without workloads, or in none | the whole source, with its releases |
| that only serves other hooks, such as their ServiceAccount | what those guard |

The annotation `actuator.dev/guards` names namespaces in the place of the hook's own, or with "*" the whole source.
"""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from actuator.model import catalog
from actuator.model.helm import is_rendered, release_app
from actuator.model.objects import NAMESPACE, Manifest, ObjectId
from actuator.model.workloads import is_workload

GUARDS = "actuator.dev/guards"
_WHOLE_SOURCE = "*"


class Guarded(NamedTuple):
    """The objects that some apps have in some namespaces."""

    apps: tuple[str, ...]
    namespaces: tuple[str, ...] = ()  # with none, all that those apps have

    def covers(self, app: str, key: ObjectId) -> bool:
        """Return whether an object of an app is among them."""
        return app in self.apps and (not self.namespaces or key.namespace in self.namespaces)

    def overlaps(self, other: "Guarded") -> bool:
        """Return whether an object could be among both."""
        is_apart = self.namespaces and other.namespaces and set(self.namespaces).isdisjoint(other.namespaces)
        return not is_apart and not set(self.apps).isdisjoint(other.apps)


class HookGuards:
    """Works out what each hook among some manifests guards."""

    def __init__(self, manifests: Iterable[Manifest], releases: Iterable[Manifest] = ()) -> None:
        """`releases` has the HelmReleases whose rendered objects are among the manifests."""
        self._manifests = list(manifests)
        self._source_of = {release_app(release.id): release.app for release in releases}

    def of(self, hook: Manifest) -> Guarded:
        """Return what a hook guards."""
        if is_rendered(hook):
            return Guarded((hook.app,))
        served = [] if _does_work(hook) or GUARDS in hook.annotations else self._served_by(hook)
        if served:
            return _union([self.of(other) for other in served])
        named = named_namespaces(hook)
        if _WHOLE_SOURCE not in named:
            namespaces = named or (hook.id.namespace,)
            there = {
                item.app
                for name in filter(None, namespaces)
                for item in self._by_namespace.get(name, ())
                if item.tenant == hook.tenant and not item.hook and is_workload(item)
            }
            own = {app for app in there if self._source_of.get(app, app) == hook.app}
            if there or named:
                return Guarded(tuple(sorted({hook.app, *(own or there)})), namespaces)
        releases = [release for release, source in self._source_of.items() if source == hook.app]
        return Guarded(tuple(sorted({hook.app, *releases})))

    def objects(self, guarded: Guarded) -> list[Manifest]:
        """Return the manifests that are guarded. Hooks and Namespaces never are."""
        if guarded.namespaces:
            near = [item for name in guarded.namespaces for item in self._by_namespace.get(name, ())]
        else:
            near = [item for app in guarded.apps for item in self._by_app.get(app, ())]
        return [item for item in near if item.app in guarded.apps and not item.hook and item.id.group_kind != NAMESPACE]

    def _served_by(self, hook: Manifest) -> list[Manifest]:
        """Return the hooks that may use a supporting one: those of its namespace, or else all of its app."""
        hooks = self._working_hooks.get(hook.app, ())
        alike = [other for other in hooks if not _phases(other).isdisjoint(_phases(hook))]
        return [other for other in alike if other.id.namespace == hook.id.namespace] or alike

    @cached_property
    def _working_hooks(self) -> Mapping[str, list[Manifest]]:
        return _by_app(item for item in self._manifests if item.hook and _does_work(item))

    @cached_property
    def _by_app(self) -> Mapping[str, list[Manifest]]:
        return _by_app(self._manifests)

    @cached_property
    def _by_namespace(self) -> Mapping[str, list[Manifest]]:
        found: dict[str, list[Manifest]] = {}
        for manifest in self._manifests:
            found.setdefault(manifest.id.namespace, []).append(manifest)
        return found


def named_namespaces(hook: Manifest) -> tuple[str, ...]:
    """Return the namespaces that a hook's annotation names."""
    return tuple(sorted({name.strip() for name in hook.annotations.get(GUARDS, "").split(",")} - {""}))


def _does_work(hook: Manifest) -> bool:
    """Return whether a hook is a Job, a custom resource or the like, and not what such a hook uses."""
    return catalog.stage(hook.id) >= catalog.WORKLOAD_STAGE


def _phases(manifest: Manifest) -> set[str]:
    assert manifest.hook
    return {*manifest.hook.on_install, *manifest.hook.on_upgrade, *manifest.hook.on_delete}


def _union(parts: list[Guarded]) -> Guarded:
    apps = tuple(sorted({app for part in parts for app in part.apps}))
    if not all(part.namespaces for part in parts):
        return Guarded(apps)
    return Guarded(apps, tuple(sorted({name for part in parts for name in part.namespaces})))


def _by_app(manifests: Iterable[Manifest]) -> dict[str, list[Manifest]]:
    found: dict[str, list[Manifest]] = {}
    for manifest in manifests:
        found.setdefault(manifest.app, []).append(manifest)
    return found

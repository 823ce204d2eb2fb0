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

from collections.abc import Iterable
from typing import Generic, NamedTuple, TypeVar

from actuator.model import catalog, well_known
from actuator.model.entry import Entry
from actuator.model.helm import is_rendered, release_app
from actuator.model.objects import NAMESPACE, Manifest, ObjectId
from actuator.model.workloads import is_workload

_WHOLE_SOURCE = "*"

_T = TypeVar("_T", Manifest, Entry)


class Guarded(NamedTuple):
    """The objects that some apps have in some namespaces."""

    apps: tuple[str, ...]
    namespaces: tuple[str, ...] = ()  # with none, all that those apps have

    @classmethod
    def by(cls, hook: Entry) -> "Guarded":
        """Return what a hook's entry says that it guards."""
        assert hook.hook
        return cls(hook.hook.apps or (hook.app,), hook.hook.namespaces)

    def recorded_in(self, hook: Entry) -> Entry:
        """Return a hook's entry that says that it guards these."""
        return hook.with_hook(apps=() if self.apps == (hook.app,) else self.apps, namespaces=self.namespaces)

    def covers(self, app: str, key: ObjectId) -> bool:
        """Return whether an object of an app is among them."""
        return app in self.apps and (not self.namespaces or key.namespace in self.namespaces)

    def overlaps(self, other: "Guarded") -> bool:
        """Return whether an object could be among both."""
        is_apart = self.namespaces and other.namespaces and set(self.namespaces).isdisjoint(other.namespaces)
        return not is_apart and not set(self.apps).isdisjoint(other.apps)


class ByApp(Generic[_T]):
    """Manifests or entries, among which those of some apps and namespaces are found with no look at the others."""

    def __init__(self, items: Iterable[_T]) -> None:
        self._items: dict[str, dict[str, list[_T]]] = {}
        for item in items:
            self._items.setdefault(item.app, {}).setdefault(item.id.namespace, []).append(item)

    def among(self, guarded: Guarded) -> list[_T]:
        """Return those that are covered, hooks included."""
        apps = (self._items.get(app, {}) for app in guarded.apps)
        return [item for app in apps for name in guarded.namespaces or app for item in app.get(name, ())]


class HookGuards:
    """Works out what each hook among some manifests guards."""

    def __init__(self, manifests: Iterable[Manifest], releases: Iterable[Manifest] = ()) -> None:
        """`releases` has the HelmReleases whose rendered objects are among the manifests."""
        manifests = list(manifests)
        self._source_of = {release_app(release.id): release.app for release in releases}
        self._objects = ByApp(item for item in manifests if not item.hook and item.id.group_kind != NAMESPACE)
        self._working_hooks = ByApp(item for item in manifests if item.hook and does_work(item.id))
        self._apps_in: dict[tuple[str, str], set[str]] = {}  # by tenant and namespace
        for item in manifests:
            self._apps_in.setdefault((item.tenant, item.id.namespace), set()).add(item.app)

    def of(self, hook: Manifest) -> Guarded:
        """Return what a hook guards."""
        if is_rendered(hook):
            return Guarded((hook.app,))
        named = named_namespaces(hook)
        if not (named or does_work(hook.id)) and (served := self._served_by(hook)):
            return _union([self.of(other) for other in served])
        if _WHOLE_SOURCE not in named:
            namespaces = named or (hook.id.namespace,)
            there = {app for name in namespaces if name for app in self._with_workloads(hook.tenant, name)}
            own = {app for app in there if self._source_of.get(app, app) == hook.app}
            if there or named:
                return Guarded(tuple(sorted({hook.app, *(own or there)})), namespaces)
        releases = [release for release, source in self._source_of.items() if source == hook.app]
        return Guarded(tuple(sorted({hook.app, *releases})))

    def objects(self, guarded: Guarded) -> list[Manifest]:
        """Return the manifests that are guarded. Hooks and Namespaces never are."""
        return self._objects.among(guarded)

    def sources(self, guarded: Guarded) -> set[str]:
        """Return the sources that the guarded apps are, or are releases of."""
        return {self._source_of.get(app, app) for app in guarded.apps}

    def _with_workloads(self, tenant: str, namespace: str) -> list[str]:
        apps = self._apps_in.get((tenant, namespace), ())
        return [app for app in apps if any(map(is_workload, self.objects(Guarded((app,), (namespace,)))))]

    def _served_by(self, hook: Manifest) -> list[Manifest]:
        """Return the hooks that may use a supporting one: those of its namespace, or else all of its app."""
        hooks = self._working_hooks.among(Guarded((hook.app,)))
        alike = [other for other in hooks if not _phases(other).isdisjoint(_phases(hook))]
        return [other for other in alike if other.id.namespace == hook.id.namespace] or alike


def named_namespaces(hook: Manifest) -> tuple[str, ...]:
    """Return the namespaces that a hook's annotation names."""
    return tuple(sorted({name.strip() for name in hook.annotations.get(well_known.GUARDS, "").split(",")} - {""}))


def does_work(key: ObjectId) -> bool:
    """Return whether an object is a Job, a Deployment, a custom resource or the like, and not what those use."""
    return catalog.stage(key) >= catalog.WORKLOAD_STAGE


def _phases(manifest: Manifest) -> set[str]:
    assert manifest.hook
    return {*manifest.hook.on_install, *manifest.hook.on_upgrade, *manifest.hook.on_delete}


def _union(parts: list[Guarded]) -> Guarded:
    apps = tuple(sorted({app for part in parts for app in part.apps}))
    if not all(part.namespaces for part in parts):
        return Guarded(apps)
    return Guarded(apps, tuple(sorted({name for part in parts for name in part.namespaces})))

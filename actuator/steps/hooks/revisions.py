"""Says what counts as a change for a hook: its revision is a hash of what it guards, and of the hooks beside it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from actuator.model.group import Group
from actuator.model.guarded import ByApp, Guarded, HookGuards
from actuator.model.objects import Body, Manifest, dig_map, digest, without
from actuator.model.workloads import AUTOSCALER_KINDS, images, replicas_field

_PREFIX = "g"  # the revisions of version 0.2 hashed a whole app, and are only hex digits


class Revisions:
    """The hooks among what one commit asks of one cluster, each with what it guards and its revision."""

    def __init__(self, manifests: Sequence[Manifest], groups: Iterable[Group]) -> None:
        self._guards = HookGuards(manifests, (release for group in groups for release in group.releases))
        hooks = [manifest for manifest in manifests if manifest.hook]
        self.guarded = {hook.id: self._guards.of(hook) for hook in hooks}
        self._sync_hooks = ByApp(hook for hook in hooks if hook.hook and (hook.hook.on_install or hook.hook.on_upgrade))
        self._hash = cache(self._hash_of)

    def objects(self, hook: Manifest) -> list[Manifest]:
        """Return the manifests that a hook guards."""
        return self._guards.objects(self.guarded[hook.id])

    def beside(self, hook: Manifest) -> list[Manifest]:
        """Return the hooks that run for the same changes, itself among them. One may be another's service account."""
        return self._beside(hook.app, self.guarded[hook.id])

    def of(self, hook: Manifest) -> str:
        """Return a hook's revision."""
        return self._hash(hook.app, self.guarded[hook.id])

    def _beside(self, app: str, guarded: Guarded) -> list[Manifest]:
        return [hook for hook in self._sync_hooks.among(Guarded((app,))) if self.guarded[hook.id].overlaps(guarded)]

    def _hash_of(self, app: str, guarded: Guarded) -> str:
        # How many pods run is no change: it follows shares, which differ from commit to commit and by the placement.
        objects = (item for item in self._guards.objects(guarded) if item.id.group_kind not in AUTOSCALER_KINDS)
        return _PREFIX + digest(sorted(item.hash for item in (*map(_unscaled, objects), *self._beside(app, guarded))))


def is_comparable(revision: str) -> bool:
    """Return whether a stored revision was hashed as they are now."""
    return revision.startswith(_PREFIX)


def _unscaled(manifest: Manifest) -> Manifest:
    manifest = manifest.with_whole_counts or manifest
    field = replicas_field(manifest)
    return replace(manifest, body=without(manifest.body, *map(str, field))) if field else manifest


def runs_another_version(manifest: Manifest, live: Body) -> bool:
    """Return whether an object that we have no record of shows another version than its manifest.

    Any other field may differ only because the server, a webhook or another tool has written it differently.
    """
    if "spec" in live and not set(images(manifest.body)) <= set(images(live)):
        return True
    labels = dig_map(live, "metadata", "labels")
    return any(
        _version(labels[key]) != _version(manifest.labels[key])
        for key in ("app.kubernetes.io/version", "helm.sh/chart", "chart")
        if key in labels and key in manifest.labels
    )


def _version(label: str) -> str:
    """Return a label without the build that Flux adds to a chart's version, as in "shop-1.2.0_5f2b8c1"."""
    return label.partition("_")[0]

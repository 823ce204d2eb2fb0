"""Reads and sets the numbers that are divided: a workload's replicas, and its autoscaler's bounds."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from actuator.model.errors import InvalidRepo
from actuator.model.objects import AUTOSCALER, Manifest, ObjectId, dig, put
from actuator.model.workloads import replicas_field, scale_target


class Scale(NamedTuple):
    """A workload's replicas and its autoscaler's bounds, which are always divided together."""

    replicas: int
    min_replicas: int = 0
    max_replicas: int = 0  # zero where there is no autoscaler

    def map(self, share: Callable[[int], int]) -> "Scale":
        """Return the size with `share` applied to each of its numbers."""
        return Scale(*map(share, self))

    def count(self, manifest: Manifest) -> int:
        """Return the number that a manifest gets: a workload's replicas, or an autoscaler's maximum."""
        if manifest.id.group_kind == AUTOSCALER:
            return self.max_replicas
        # An autoscaler does not wake a workload that has no replicas.
        if self.max_replicas:
            return max(self.replicas, self.min_replicas, 1)
        return self.replicas


class ScaleIndex:
    """Pairs the placed workloads with their autoscalers."""

    def __init__(self, placed: Iterable[Manifest]) -> None:
        self._by_id: dict[ObjectId, list[Manifest]] = {}
        self._autoscalers: dict[ObjectId, list[Manifest]] = {}
        for manifest in placed:
            self._by_id.setdefault(manifest.id, []).append(manifest)
            if manifest.id.group_kind == AUTOSCALER:
                self._autoscalers.setdefault(scale_target(manifest.body), []).append(manifest)

    def workload(self, manifest: Manifest) -> Manifest:
        """Return the workload that an autoscaler scales, if the repo places it, and otherwise the manifest itself."""
        if manifest.id.group_kind != AUTOSCALER:
            return manifest
        return _nearest(self._by_id.get(scale_target(manifest.body), []), manifest) or manifest

    def autoscaler(self, manifest: Manifest) -> Manifest | None:
        """Return the autoscaler of a workload, if the repo places one."""
        return _nearest(self._autoscalers.get(manifest.id, []), manifest)

    def size(self, manifest: Manifest) -> Scale | None:
        """Return the size of a workload or autoscaler, or None for other objects. Raises InvalidRepo."""
        if manifest.id.group_kind == AUTOSCALER:
            return Scale(0, *_bounds(manifest))
        if (field := replicas_field(manifest)) is None:
            return None
        autoscaler = self.autoscaler(manifest)
        return Scale(_number(manifest, *field), *(_bounds(autoscaler) if autoscaler else ()))


def resized(manifest: Manifest, size: Scale) -> Manifest | None:
    """Return a workload or autoscaler at this size, or None for an autoscaler whose maximum is zero."""
    if field := replicas_field(manifest):
        return replace(manifest, body=put(manifest.body, field, size.count(manifest)))
    if not size.max_replicas:
        return None
    body = put(manifest.body, ("spec", "minReplicas"), max(1, size.min_replicas))
    return replace(manifest, body=put(body, ("spec", "maxReplicas"), size.max_replicas))


def _nearest(manifests: list[Manifest], other: Manifest) -> Manifest | None:
    """Return one of the manifests, preferring one from the same source as `other`."""
    return min(manifests, key=lambda manifest: manifest.source != other.source, default=None)


def _bounds(autoscaler: Manifest) -> tuple[int, int]:
    return _number(autoscaler, "spec", "minReplicas"), _number(autoscaler, "spec", "maxReplicas")


def _number(manifest: Manifest, *path: str | int) -> int:
    value = dig(manifest.body, *path)
    if value is None:
        return 1
    if type(value) is not int or value < 0:
        raise InvalidRepo(manifest.where.diagnostic(path, "it cannot be shared out", "write a whole number, unquoted"))
    return value

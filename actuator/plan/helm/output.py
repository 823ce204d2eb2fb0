"""Finishes what a chart has rendered, and refuses output that is not the same every time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from actuator.model import well_known
from actuator.model.errors import Diagnostic, Diagnostics, FieldPath, dotted
from actuator.model.helm import Rendered
from actuator.model.hooks import ARGO_HOOK, HELM_HOOK, hook_events
from actuator.model.ignore import IgnoreRule, Pattern, parse_pattern, split_paths
from actuator.model.objects import SECRET, Labels, Manifest, ObjectId, put
from actuator.model.workloads import is_workload
from actuator.plan.flux import Install, ReleaseSpec, Uninstall, Upgrade

# A safeguard on a release would be lost with it, so its objects inherit these. Only workloads inherit `stateful`.
_INHERITED = (well_known.PRUNE, well_known.RECREATE, well_known.RERUN_ON_MOVE, *well_known.OTHERS_KEEP)
_MOST_FIELDS = 5  # of one object, that are reported as unstable


def finish(
    release: Manifest, spec: ReleaseSpec, rendered: Rendered, rules: Sequence[IgnoreRule], diagnostics: Diagnostics
) -> dict[ObjectId, Manifest]:
    """Return a release's objects, and add what is wrong with them to the diagnostics."""

    def finished(manifests: Sequence[Manifest]) -> dict[ObjectId, Manifest]:
        found: dict[ObjectId, Manifest] = {}
        for manifest in filter(None, (_without_disabled_hooks(item, spec) for item in manifests)):
            manifest = _with_metadata(manifest, release, spec)
            manifest = replace(manifest, unhashed=_ignored(manifest, rules))
            if found.setdefault(manifest.id, manifest).body != manifest.body:
                problem = f"its chart renders {manifest.id} twice, in different ways"
                diagnostics.error(release.where, (), problem, "correct the chart, or its values")
        return found

    objects = finished(rendered.manifests)
    if rendered.again is not None:
        diagnostics.errors += _unstable(release, objects, finished(rendered.again))
    return objects


def _without_disabled_hooks(manifest: Manifest, spec: ReleaseSpec) -> Manifest | None:
    """Return an object without the events whose hooks are disabled, or None for a hook that is then never run."""
    actions: dict[str, Install | Upgrade | Uninstall] = {
        "-install": spec.install,
        "-upgrade": spec.upgrade,
        "-delete": spec.uninstall,
    }
    disabled = tuple(suffix for suffix, action in actions.items() if action.disable_hooks)
    if manifest.hook and disabled and HELM_HOOK in manifest.annotations and ARGO_HOOK not in manifest.annotations:
        events = [event for event in hook_events(manifest.annotations) if not event.endswith(disabled)]
        if not events:
            return None
        manifest = replace(manifest, body=put(manifest.body, ("metadata", "annotations", HELM_HOOK), ",".join(events)))
    return None if manifest.hook and not manifest.hook.ever_runs else manifest


def _with_metadata(manifest: Manifest, release: Manifest, spec: ReleaseSpec) -> Manifest:
    keys = (*_INHERITED, well_known.STATEFUL) if is_workload(manifest) else _INHERITED
    inherited = {key: release.annotations[key] for key in keys if key in release.annotations}
    maps: dict[str, Labels] = {
        "labels": manifest.labels | spec.common_metadata.labels,
        "annotations": inherited | manifest.annotations | spec.common_metadata.annotations,
    }
    metadata = manifest.body["metadata"] | {name: found for name, found in maps.items() if found}
    return replace(manifest, body={**manifest.body, "metadata": metadata})


def _ignored(manifest: Manifest, rules: Sequence[IgnoreRule]) -> tuple[Pattern, ...]:
    """Return all the fields that are ignored, and not just those seen to differ: two renders can agree by chance."""
    paths = split_paths(manifest.annotations.get(well_known.IGNORE, ""))
    paths += [path for rule in rules if rule.matches(manifest.id) for path in rule.paths]
    patterns = [parse_pattern(path) for path in paths]
    if manifest.id.group_kind == SECRET:  # the server makes one field of these two
        names = ("data", "stringData")
        patterns += [(name, *pattern[1:]) for pattern in patterns if pattern[0] in names for name in names]
    return tuple(patterns)


def _unstable(
    release: Manifest, first: dict[ObjectId, Manifest], second: dict[ObjectId, Manifest]
) -> Iterator[Diagnostic]:
    if first.keys() != second.keys():
        kinds = ", ".join(sorted({key.kind for key in first.keys() ^ second.keys()}))
        problem = f"its chart gives a {kinds} another metadata.name each time it is rendered"
        yield release.where.diagnostic((), problem, "fix the name with a value or a post-renderer")
        return
    for key, manifest in first.items():
        for path in list(_differences(manifest.hashed_body, second[key].hashed_body, ()))[:_MOST_FIELDS]:
            field = _as_pattern(path)
            problem = f"{key}: {field} differs each time its chart is rendered"
            rule = f'{{kind: {key.kind}, name: {key.name}, paths: ["{field}"]}}'
            remedy = f"set it with a value, or add {rule} under ignore in actuator.yaml"
            yield release.where.diagnostic((), problem, remedy)


def _differences(one: Any, other: Any, path: FieldPath) -> Iterator[FieldPath]:
    if isinstance(one, dict) and isinstance(other, dict) and one.keys() == other.keys():
        for key in one:
            yield from _differences(one[key], other[key], (*path, key))
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for number, pair in enumerate(zip(one, other, strict=True)):
            yield from _differences(*pair, (*path, number))
    elif one != other:
        yield path


def _as_pattern(path: FieldPath) -> str:
    """Return a path as an ignore rule writes it."""
    quoted = [
        f"['{part}']" if isinstance(part, str) and not part.replace("-", "_").isidentifier() else part for part in path
    ]
    return dotted(tuple(quoted)).replace(".['", "['")

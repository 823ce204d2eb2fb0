"""Sends a hook along with what it guards, so that no version starts on a cluster that lacks its migration.

A hook stays where its selectors put it if that is in a group with a workload that it guards, or if the placement was
written for hooks alone, as for a migration that is to run on one cluster of several.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from actuator.model.group import Group
from actuator.model.guarded import HookGuards
from actuator.model.objects import Manifest
from actuator.model.workloads import is_workload
from actuator.plan.objects import ObjectIndex
from actuator.plan.selection import Selection

Travelling = Mapping[Manifest, Sequence[Manifest]]  # for each hook, the objects whose groups it joins


def travelling_hooks(selections: Sequence[Selection], objects: ObjectIndex) -> Travelling:
    """Return the hooks that their selectors leave apart from all that they guard."""
    hooks = [item for item in objects.all if item.hook and item.hook.ever_runs]
    if not hooks:
        return {}
    groups_of: dict[Manifest, list[Group]] = defaultdict(list)
    for selection in selections:
        for member in selection.group.members:
            groups_of[member].append(selection.group)
    for_workloads = {
        placement
        for member, groups in groups_of.items()
        if not member.hook and is_workload(member)
        for group in groups
        for placement in group.placements
    }
    guards, found = HookGuards(objects.all), {}
    for hook in hooks:
        guarded, own = _guarded(hook, guards), groups_of[hook]
        is_with_them = any(group in own for item in guarded for group in groups_of[item])
        has_own_place = any(not group.pending and for_workloads.isdisjoint(group.placements) for group in own)
        if not is_with_them and not has_own_place and any(groups_of[item] for item in guarded):
            found[hook] = guarded
    return found


def _guarded(hook: Manifest, guards: HookGuards) -> list[Manifest]:
    """Return the workloads that a hook guards, or if there are none, all that it guards."""
    everything = guards.objects(guards.of(hook))
    nearest = [item for item in everything if item.source == hook.source] or everything  # overlays share their ids
    return list(filter(is_workload, nearest)) or nearest


def with_hooks(selection: Selection, travelling: Travelling, objects: ObjectIndex) -> Selection:
    """Return a group with the travelling hooks that guard any of its members."""
    members = set(selection.group.members)
    hooks = [hook for hook, guarded in travelling.items() if not members.isdisjoint(guarded)]
    if not hooks:
        return selection
    return replace(selection, group=replace(selection.group, members=objects.ordered([*members, *hooks])))

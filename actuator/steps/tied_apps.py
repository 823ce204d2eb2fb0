"""Says which apps a reconcile cannot decide on apart, because a hook of one guards objects of another."""

from collections.abc import Iterable

from actuator.model.guarded import Guarded, HookGuards
from actuator.model.helm import is_rendered, release_of
from actuator.model.inventory import Inventory
from actuator.model.objects import Manifest
from actuator.model.plan import Plan


def tied_apps(plan: Plan, inventory: Inventory, changed: Iterable[Manifest]) -> set[frozenset[str]]:
    """Return sets of apps: each hook's own with those that it guards, by the plan or by its entry."""
    recorded = [entry for entry in inventory.hooks_and_sync_waves if entry.hook and not release_of(entry.app)]
    if not recorded and not any(item.hook and not is_rendered(item) for item in changed):
        return set()
    ties = {frozenset((entry.app, *Guarded.by(entry).apps)) for entry in recorded}
    placed = plan.groups_on[inventory.cluster]
    for groups in (placed, [*placed, *plan.pending]) if plan.pending else (placed,):
        members = [member for group in groups for member in group.members]
        guards = HookGuards(members, (release for group in groups for release in group.releases))
        ties.update(frozenset(guards.of(member).apps) for member in members if member.hook)
    return {apps for apps in ties if len(apps) > 1}

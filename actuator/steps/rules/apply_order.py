"""Orders the changes on one cluster: dependsOn between apps, and hooks and sync waves inside each app.

An app's objects stand in a queue: CRDs, pre hooks, the sync waves, post hooks. Namespaces never wait, and neither do
repairs of drift. `deletion_order.py` has the reverse.
"""

from collections.abc import Iterable
from functools import cache
from itertools import groupby

from actuator.model.entry import Entry
from actuator.model.hooks import Phase
from actuator.model.objects import CRD
from actuator.model.step import Blocker, Reason, Step, Tie
from actuator.steps.hooks.order import Place, place_of_hook, rank_of
from actuator.steps.rules.draft import Blocked, Draft


def after_dependencies(draft: Draft) -> Blocked:
    """Change an app only while all objects of the apps that it depends on are applied and healthy."""
    changes = [(step, entry) for step, entry in _changes(draft) if entry.membership.depends_on]
    queues = _queues(draft, {name for _, entry in changes for name in entry.membership.depends_on})

    @cache
    def until_healthy(app: str, dependency: str) -> Blocker:
        members = tuple(step.id for _, step in queues[dependency])
        return Blocker(Reason.ORDER, f"{app} depends on {dependency}, where", objects=members, tie=Tie.AFTER)

    for step, entry in changes:
        yield from ((step, until_healthy(entry.app, name)) for name in entry.membership.depends_on if name in queues)


def after_hooks_and_lower_sync_waves(draft: Draft) -> Blocked:
    """Change an object only while all that stands before it in its app's queue is applied and healthy."""
    changes = {step.id: entry.app for step, entry in _changes(draft)}
    if not changes:
        return
    order = draft.inputs.plan.order.get(draft.inputs.cluster, {})
    ordered = {*order, *(e.app for step in draft.steps if (e := step.entry) and (e.hook or e.membership.sync_wave))}
    for app, queue in _queues(draft, ordered.intersection(changes.values())).items():
        before: list[tuple[Place, Step]] = []
        for place, pairs in groupby(queue, key=lambda pair: pair[0]):
            together = list(pairs)
            if waiting := [step for _, step in together if step.id in changes]:
                skips_health = place.rank == rank_of(Phase.POST) and app in order and not order[app].waits_for_health
                if awaited := tuple(
                    step.id for at, step in before if not (skips_health and _lacks_only_health(at, step))
                ):
                    blocker = Blocker(Reason.ORDER, f"in {app},", objects=awaited, tie=Tie.AFTER)
                    yield from ((step, blocker) for step in waiting)
            before += together


def _lacks_only_health(place: Place, step: Step) -> bool:
    """Return whether a post hook with disableWait may pass an object. Some workloads get healthy only through it."""
    return place.rank == rank_of(Phase.SYNC) and (step.is_hook or step.is_applied)


def _changes(draft: Draft) -> list[tuple[Step, Entry]]:
    """Return the writes that take turns: a hook's run, and a manifest that the cluster does not have yet."""
    writes = [(step, step.entry) for step in draft.writes if step.entry and step.entry.app]
    return [(step, e) for step, e in writes if (e.hook.phases if e.hook else not draft.inputs.has_applied(e))]


def _queues(draft: Draft, apps: Iterable[str]) -> dict[str, list[tuple[Place, Step]]]:
    """Return the steps of those of these apps that the cluster has, in the order of their places."""
    wanted = set(apps)
    found: dict[str, list[tuple[Place, Step]]] = {}
    for step in draft.steps if wanted else ():
        if step.entry and step.entry.app in wanted:
            found.setdefault(step.entry.app, []).append((_place_of(step.entry), step))
    return {app: sorted(queue, key=lambda pair: pair[0]) for app, queue in found.items()}


def _place_of(entry: Entry) -> Place:
    if entry.hook_phases:
        return place_of_hook(entry)
    return Place(-1, 0) if entry.id.group_kind == CRD else Place(rank_of(Phase.SYNC), entry.membership.sync_wave)

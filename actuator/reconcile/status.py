"""Sums up a reconcile as a cluster's status."""

from collections.abc import Iterator

from actuator.cluster import clock
from actuator.model.events import ClusterStatus, Condition, ConditionType
from actuator.model.report import Report
from actuator.model.step import Action, Reason
from actuator.reconcile.result import Result
from actuator.snapshot import Snapshot

_RANKS = {kind: rank for rank, kind in enumerate(ConditionType)}
_OF_ACTION = {Action.HOLD: ConditionType.HELD, Action.WAIT: ConditionType.WAITING}
_REFUSED = "refused"
# A report does not say since when an old copy has waited, or its deletion been refused. So the last status is asked.
_UNDATED = (Reason.MOVED, Reason.REMOVED, Reason.IN_USE, Reason.TERMINATING, _REFUSED)


def cluster_status(result: Result, snapshot: Snapshot, last: ClusterStatus | None = None) -> ClusterStatus:
    """Return the status after a reconcile for a snapshot. A cluster that was not read keeps its `last` commit."""
    report, is_paused = result.report, snapshot.plan.clusters[result.cluster].paused
    last_commit = last.commit if last else ""
    commit = report.commit if report else last_commit
    conditions = {item.object: item for item in _conditions(report)} if report else {}
    for key, error in result.refused.items():  # a deletion that was refused, or a kind that cannot be read
        if key not in conditions or conditions[key].type is not ConditionType.REJECTED:
            conditions[key] = Condition(
                type=ConditionType.REJECTED, object=key, message=error, reason=_REFUSED, since=commit
            )
    for old in last.conditions if last else ():
        new = conditions.get(old.object)
        if new and new.reason in _UNDATED and (new.type, new.reason) == (old.type, old.reason):
            conditions[old.object] = new.model_copy(update={"since": old.since})
    return ClusterStatus(
        cluster=result.cluster,
        time=report.time if report and result.is_pulled else clock.now(),
        commit=commit,
        desired=snapshot.commit,
        is_current=bool(report) and not result.blocked and (result.is_pulled or commit == snapshot.commit),
        state="paused" if is_paused and not result.error else result.state,
        error=result.error or "",
        blocked=result.blocked or "",
        conditions=tuple(sorted(conditions.values(), key=lambda item: (_RANKS[item.type], item.object))),
        is_pulled=result.is_pulled,
    )


def _conditions(report: Report) -> Iterator[Condition]:
    """Yield the conditions. Of two for one object, the later says more."""
    unhealthy = [
        Condition(
            type=ConditionType.REJECTED if item.rejected else ConditionType(item.health),
            object=item.object,
            message=item.why,
            since=item.brought_by,
            images=item.images,
        )
        for item in report.unhealthy
    ]
    yield from (item for item in unhealthy if item.type is ConditionType.PROGRESSING)
    for notice in report.notices:
        if kind := _OF_ACTION.get(notice.action):
            since = notice.held_since or report.commit
            yield Condition(type=kind, object=notice.object, message=notice.detail, reason=notice.reason, since=since)
    yield from (item for item in unhealthy if item.type is not ConditionType.PROGRESSING)

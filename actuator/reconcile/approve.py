"""Writes the file that releases held deletions."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from actuator.model import marks
from actuator.model.errors import UsageError
from actuator.model.kinds.own import DECISIONS, ApprovalSpec, ApprovedDeletion
from actuator.model.objects import digest
from actuator.model.report import Report
from actuator.model.step import Reason
from actuator.source.dump import dump


def write_approval(
    folder: Path, commit: str, reports: Iterable[Report], namespaces: Sequence[str] | None, reason: str | None
) -> tuple[str | None, tuple[ApprovedDeletion, ...]]:
    """Returns the file, unless nothing is held, and what it releases."""
    held = [
        (report, notice)
        for report in reports
        for notice in report.notices
        if notice.reason in (Reason.BUDGET, Reason.STATEFUL) and (not namespaces or notice.object.home in namespaces)
    ]
    for report, notice in held:
        if notice.held_since == commit != report.commit:
            raise UsageError(f"{report.cluster} has not held these deletions yet; run actuator sync, then approve")
    deletions = tuple(
        ApprovedDeletion(target=report.cluster, object=str(notice.object), uid=notice.uid, held_since=notice.held_since)
        for report, notice in held
    )
    if not deletions:
        return None, ()
    name = f"approval-{digest([deletion.dump() for deletion in deletions])[:8]}"
    spec = ApprovalSpec(deletions=deletions, reason=reason).dump()
    file = f"{DECISIONS}/{name}.yaml"
    (folder / DECISIONS).mkdir(exist_ok=True)
    body = {"apiVersion": marks.API_VERSION, "kind": "Approval", "metadata": {"name": name}, "spec": spec}
    (folder / file).write_text(dump(body), encoding="utf-8")
    return file, deletions

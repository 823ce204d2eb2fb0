"""Writes the file that releases held deletions."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from actuator.model import marks
from actuator.model.kinds.own import DECISIONS, ApprovalSpec, ApprovedDeletion
from actuator.model.objects import digest
from actuator.model.report import Notice
from actuator.model.step import Reason
from actuator.source.dump import dump


def write_approval(
    folder: Path, notices: Iterable[tuple[str, Notice]], namespaces: Sequence[str] | None, reason: str | None
) -> tuple[str | None, tuple[ApprovedDeletion, ...]]:
    """Takes each cluster's notices. Returns the file, unless nothing is held, and what it releases."""
    deletions = tuple(
        ApprovedDeletion(target=cluster, object=str(notice.object), uid=notice.uid, held_since=notice.held_since)
        for cluster, notice in notices
        if notice.reason in (Reason.BUDGET, Reason.STATEFUL) and (not namespaces or notice.object.home in namespaces)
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

"""Makes a commit's plan from an earlier one, where the commit only edits what the planner does not read.

Most commits change an image or a setting. They move nothing, so the new plan is the old one with those manifests
exchanged, and it shares every other group. The result is exactly what `make_plan` gives, which
`tests/plan/test_edits.py` holds. In any doubt there is no result, and the commit is planned whole.
"""

from collections.abc import Mapping

from actuator.model import well_known
from actuator.model.objects import Manifest, digest
from actuator.model.plan import Plan
from actuator.model.workloads import is_stateful, replicas
from actuator.plan.changes import files_with_variants, placement_inputs
from actuator.plan.division.counts import DISRUPTION_BUDGET


def plan_after_edits(plan: Plan, files: set[str], edits: Mapping[Manifest, Manifest]) -> Plan | None:
    """Return the plan once these files are edited, or None where only `make_plan` can tell.

    `edits` gives the new form of every manifest in them. They hold nothing else.
    """
    if plan.frozen_tenants:  # any edit may mend one, and its errors name lines
        return None
    # A warning names a line, which an edit can shift.
    if not files.isdisjoint({*files_with_variants(plan), *(warning.where.file for warning in plan.warnings)}):
        return None
    if len(edits.keys() & plan.repo.manifests) < len(edits):
        return None
    edits = {old: new for old, new in edits.items() if old is not new}
    if any(_as_planner_sees(old) != _as_planner_sees(new) for old, new in edits.items()):
        return None
    return plan.with_edits(edits)


def _as_planner_sees(manifest: Manifest) -> str:
    """Return a hash of all that a plan takes from a manifest that has no variants."""
    kind, body = manifest.id.group_kind, manifest.body
    counts = body if kind == DISRUPTION_BUDGET else replicas(manifest)  # for the warnings of `counts.py`
    # A group that an annotation places records that annotation's line.
    placing = [key for key in well_known.PLACING if key in manifest.annotations]
    lines = [manifest.where.at("metadata", "annotations", key).line for key in placing]
    return digest([manifest.id, body["apiVersion"], placement_inputs(kind, body), is_stateful(manifest), counts, lines])

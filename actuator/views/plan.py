"""Shows a plan, and diagnostics."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from actuator.model.errors import Diagnostic
from actuator.model.group import Group
from actuator.model.objects import Body
from actuator.model.plan import Plan
from actuator.model.words import counted, listing
from actuator.views.as_json import diagnostic_json, object_json
from actuator.views.terminal import note, say, say_table, width

if TYPE_CHECKING:  # `sync` shows warnings, and should not pay for importing the audit
    from actuator.audit.overview import Matrix


def show_warnings(warnings: Sequence[Diagnostic], most: int | None = 20) -> None:
    """Print the first warnings on stderr, and count the rest."""
    for warning in warnings[:most]:
        note(f"warning: {warning}", "yellow")
    if most is not None and len(warnings) > most:
        note(f"and {counted(len(warnings) - most, 'more warning')}; actuator validate lists them all", "yellow")


def summary(plan: Plan) -> str:
    """Return one line that counts a plan's objects, groups and clusters."""
    counts = {
        "object": sum(not item.is_release for item in plan.manifests),
        "group": len(plan.groups),
        "cluster": len(plan.clusters),
    }
    pending = f", {len(plan.pending)} pending" if plan.pending else ""
    return ", ".join(counted(number, noun) for noun, number in counts.items()) + pending


def show_plan(plan: Plan, matrix: "Matrix") -> None:
    """Print the matrix, a table of the groups, and a summary."""
    if matrix.rows:
        _show_matrix(matrix)
    if plan.groups:
        say()
        rows = ([group.id, len(group.members), _destination(group)] for group in plan.groups)
        say_table(["group", "objects", "clusters"], rows)
        say()
    say(summary(plan))


def _show_matrix(matrix: "Matrix") -> None:
    """Print the whole matrix if it fits the terminal, and otherwise each namespace's first Locations."""
    columns, rows = matrix
    needed = max(map(len, ["namespace", *rows])) + sum(len(column) + 2 for column in columns)
    if needed <= width():
        cells = ([name, *(row.get(column, "·") for column in columns)] for name, row in rows.items())
        say_table(["namespace", *columns], cells)
    else:
        say_table(["namespace", "locations"], ([name, listing(row, 3) or "none"] for name, row in rows.items()))


def _destination(group: Group) -> str:
    if group.pending:
        return f"pending: {group.pending}"
    if shares := group.shares.values():
        return listing((f"{name} ({sum(share[name] for share in shares)})" for name in group.clusters), 3)
    if group.decision and group.has_choice:
        return f"{listing(group.clusters, 3)} ({'pinned' if group.decision.spec.pinned else 'decided'})"
    return listing(group.clusters, 3)


def plan_json(plan: Plan, matrix: "Matrix") -> Body:
    """Return the result of `plan` as JSON."""
    return {
        "clusters": [
            {"name": name, "locations": [item.name for item in c.locations], "draining": c.draining, "wave": c.wave}
            for name, c in plan.clusters.items()
        ],
        "namespaces": matrix.rows,
        "groups": [
            {
                "name": str(group.id),
                "policy": {"kind": group.id.kind, "name": group.id.policy},
                "group": group.id.name,
                "source": str(group.where),
                "objects": [object_json(member.id) for member in group.members],
                "clusters": group.clusters,
                "candidates": group.all_candidates,
                "divided": [{"object": object_json(key), "shares": shares} for key, shares in group.shares.items()],
                "pending": group.pending or None,
            }
            for group in plan.groups
        ],
        "unplaced": [object_json(manifest.id) for manifest in plan.unplaced],
        "warnings": [diagnostic_json(warning) for warning in plan.warnings],
    }

"""What all JSON results have in common."""

import json
import sys

from actuator.model.errors import Diagnostic
from actuator.model.group import Group
from actuator.model.objects import Body, ObjectId


def diagnostic_json(fault: Diagnostic) -> Body:
    """Return an error or warning as JSON."""
    where = {"file": fault.where.file, "line": fault.where.line}
    return {**where, "field": fault.field, "problem": fault.problem, "remedy": fault.remedy}


def object_json(object_id: ObjectId) -> Body:
    """Return an object's identity as JSON."""
    return dict(zip(("apiGroup", "kind", "namespace", "name"), object_id, strict=True))


def pending_json(group: Group) -> Body:
    """Return a pending group, with the reason, as JSON."""
    return {"group": str(group.id), "why": group.pending}


def say_json(value: dict[str, object]) -> None:
    """Print a result as one JSON object, which names its format's version."""
    print(json.dumps({"version": 1, **value}, indent=2 if sys.stdout.isatty() else None))

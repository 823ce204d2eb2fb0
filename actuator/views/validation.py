"""Shows what the schemas say, for `validate` and `diff`."""

from collections.abc import Sequence

from actuator.model.errors import Diagnostic
from actuator.model.objects import Body
from actuator.model.words import counted, listing
from actuator.schemas.result import Validation
from actuator.views.as_json import diagnostic_json
from actuator.views.terminal import note, say


def show_validation(validation: Validation, summary: str) -> None:
    """Print how far the check went, and the summary of a repo that has passed."""
    for line in schema_notes(validation):
        note(line)
    if not validation.errors:
        count = sum(validation.without_schema.values())
        say(f"valid: {summary}" + (f", {counted(count, 'object')} without a schema" if count else ""))


def validate_json(validation: Validation, warnings: Sequence[Diagnostic]) -> Body:
    """Return the result of `validate` as JSON, for a repo that can be planned."""
    return {
        "valid": not validation.errors,
        "errors": list(map(diagnostic_json, validation.errors)),
        "warnings": list(map(diagnostic_json, warnings)),
        "schemas": schemas_json(validation),
    }


def schema_notes(validation: Validation) -> list[str]:
    """Return a line for each way in which the check fell short."""
    notes = [
        f"There are no schemas for Kubernetes {version}, so those of {used} were used."
        for version, used in validation.versions.items()
        if version != used
    ]
    if kinds := validation.without_schema:
        names = listing(f"{kind} ({api_version})" for api_version, kind in kinds)
        notes.append(f"No schema for {counted(sum(kinds.values()), 'object')}: {names}.")
    return notes


def schemas_json(validation: Validation) -> Body:
    """Return how much was checked, and against what, as JSON."""
    return {
        "checked": validation.checked,
        "withoutSchema": [
            {"apiVersion": api_version, "kind": kind, "objects": count}
            for (api_version, kind), count in validation.without_schema.items()
        ],
        "versions": [{"kubeVersion": version, "schemas": used} for version, used in validation.versions.items()],
    }

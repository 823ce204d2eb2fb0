"""JSON Schemas of the kinds that steer placement."""

from pydantic.json_schema import models_json_schema

from actuator.model.errors import UsageError, suggest
from actuator.model.kinds import KINDS, Settings
from actuator.model.kinds.own import SETTINGS_FILE
from actuator.model.objects import Body

_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def json_schema(name: str | None) -> Body:
    """Without a name: a schema that picks by `kind`, and lets any other object pass."""
    if name == SETTINGS_FILE:
        return _DIALECT | Settings.model_json_schema()
    if name and name not in KINDS:
        raise UsageError(f"there is no schema for {name}; {suggest(name, [*KINDS, SETTINGS_FILE])}")
    names = [name] if name else list(KINDS)
    definitions = models_json_schema([(KINDS[kind], "validation") for kind in names])[1]["$defs"]
    for kind in names:
        definitions[kind]["properties"] |= {"apiVersion": {"enum": KINDS[kind].api_versions}, "kind": {"const": kind}}
    if name:
        return _DIALECT | {"$defs": definitions, "$ref": f"#/$defs/{name}"}
    choices = [
        {"if": {"properties": {"kind": {"const": kind}}, "required": ["kind"]}, "then": {"$ref": f"#/$defs/{kind}"}}
        for kind in names
    ]
    return _DIALECT | {"$defs": definitions, "properties": {"kind": {"examples": names}}, "allOf": choices}

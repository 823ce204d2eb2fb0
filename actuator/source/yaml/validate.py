"""Checks a value against a model, and words pydantic's errors as diagnostics with remedies."""

import json
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from actuator.model.errors import FieldPath, InvalidRepo, InvalidValue, Position
from actuator.model.words import suggest

Model = TypeVar("Model", bound=BaseModel)

QUOTE_IT = "quote it"
_EXPECTED = {
    "bool_type": "true or false",
    "dict_type": "a map",
    "int_type": "a whole number",
    "model_type": "a map",
    "string_type": "text",
    "tuple_type": "a list",
}


def validate(model: type[Model], value: Any, where: Position) -> Model:
    """Return a value as an instance of a model. Raises InvalidRepo, with a diagnostic for each faulty field."""
    try:
        return model.model_validate(value, by_name=False)
    except ValidationError as error:
        # A list whose only item is faulty is also reported as too short.
        details = [d for d in error.errors() if d["type"] != "too_short" or not d["input"]]
        raise InvalidRepo(*(where.diagnostic(d["loc"], *_explain(model, d)) for d in details)) from None


def not_text(value: Any) -> tuple[str, str]:
    """Return the problem and remedy for a value that should be a string."""
    if value is None:
        return "it has no value", 'give it one, or write ""'
    if isinstance(value, dict | list):
        return f"it is {_described(value)}", "write text"
    return f"YAML reads this as {_described(value)}, not as text", QUOTE_IT


def _described(value: Any) -> str:
    if isinstance(value, bool):
        return f"the boolean {json.dumps(value)}"
    names = {dict: "a map", list: "a list", str: "text", int: "a number", float: "a number"}
    return names.get(type(value), "empty")


def _explain(model: type[BaseModel], error: ErrorDetails) -> tuple[str, str]:
    kind, value, context = error["type"], error["input"], error.get("ctx", {})
    if kind == "extra_forbidden":
        return "unknown field", suggest(str(error["loc"][-1]), _field_names(model, error["loc"][:-1]))
    if kind == "missing":
        inner = _field_names(model, error["loc"])
        return "it is missing", f"add it, with fields from {', '.join(inner)}" if inner else "add it"
    if kind == "too_short":
        return "it is empty", "list at least one"
    if kind == "string_type":
        return not_text(value)
    if kind in _EXPECTED:
        return f"it is {_described(value)}", f"write {_EXPECTED[kind]}"
    if kind == "literal_error":
        return f"{value!r} is not allowed", f"use {context['expected']}"
    if kind == "string_pattern_mismatch":
        return f"{value!r} is not a valid name", "use lower-case letters, digits and dashes"
    if isinstance(cause := context.get("error"), InvalidValue):
        return cause.problem, cause.remedy
    return error["msg"][0].lower() + error["msg"][1:], "correct it"


def _field_names(model: type[BaseModel], path: FieldPath) -> list[str]:
    """Return the field names of the map at a path, or none for a plain value."""
    fields = {str(field.alias): field for field in model.model_fields.values() if not field.exclude}
    if not path:
        return list(fields)
    if path[0] not in fields:  # a number in a list
        return _field_names(model, path[1:])
    inner = _model_in(fields[path[0]].annotation)
    return _field_names(inner, path[1:]) if inner else []


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)

"""Reads a chart's values as Helm does: a repeated key is no error, and the documents of a file are merged."""

from actuator.model.errors import InvalidRepo, InvalidValue
from actuator.model.helm import merge_values
from actuator.model.objects import Body
from actuator.source import limits
from actuator.source.yaml.aliases import AliasBudget
from actuator.source.yaml.parse import decode, parse


class ValuesParser:
    """Reads the values that are merged for one release. Their aliases share the limit of one file."""

    def __init__(self) -> None:
        self._aliases = AliasBudget(limits.ALIAS_CHARACTERS)

    def __call__(self, content: bytes, name: str) -> Body:
        """Return the values in a file. Raises InvalidValue, which gives the line and cause, and quotes no value."""
        try:
            documents = parse(decode(content, name, {}), name, last_key_wins=True, aliases=self._aliases)
        except InvalidRepo as error:
            fault = error.errors[0]
            raise InvalidValue(f"{fault.where}: {fault.problem}", fault.remedy) from None
        values: Body = {}
        for value, where in documents:
            if not isinstance(value, dict):
                found = "a list" if isinstance(value, list) else "a single value"
                raise InvalidValue(f"{where}: it holds {found}, and must hold a map", "write each value as key: value")
            values = merge_values(values, value)
        return values

"""Fills in the variables of a built object, for a source with `substitute: flux`."""

from actuator.model.errors import InvalidRepo, InvalidValue
from actuator.model.objects import dig
from actuator.source.yaml.aliases import AliasBudget
from actuator.source.yaml.dump import dump
from actuator.source.yaml.envsubst import Substitution, is_exempt
from actuator.source.yaml.parse import Document, parse

# Only a variable can bring aliases here, and it brings them to every document that names it. So the limit goes by size.
_ALIAS_GROWTH = 100


def substituted(document: Document, substitution: Substitution) -> Document:
    """Return a document with its variables filled in. Raises InvalidRepo.

    Like Flux, it works on the object written out afresh as YAML, so that "${COUNT}" can become a number.
    """
    value, where = document
    if is_exempt(value) or "$" not in (text := dump(value)):
        return document
    subject = f"{dig(value, 'kind')} {dig(value, 'metadata', 'name')}"
    aliases = AliasBudget(_ALIAS_GROWTH * len(text))
    try:
        (filled,) = parse(substitution.fill(text), where.file, aliases=aliases)
    except InvalidValue as error:
        raise InvalidRepo(where.diagnostic((), f"{subject}: {error.problem}", error.remedy)) from None
    except (InvalidRepo, ValueError):
        if aliases.is_overdrawn:
            problem = f"{subject}: the aliases in its variables expand past the limit"
            raise InvalidRepo(where.diagnostic((), problem, "write their values without aliases")) from None
        problem = f"{subject} is not one YAML document once its variables are filled in"
        raise InvalidRepo(where.diagnostic((), problem, "check their values for quotes, colons and brackets")) from None
    return Document(filled.value, where)

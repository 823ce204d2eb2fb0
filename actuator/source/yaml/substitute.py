"""Fills in the variables of a built object, for a source with `substitute: flux`."""

from actuator.model.errors import InvalidRepo, InvalidValue
from actuator.model.objects import dig
from actuator.source.yaml.dump import dump
from actuator.source.yaml.envsubst import Substitution, is_exempt
from actuator.source.yaml.parse import Document, parse


def substituted(document: Document, substitution: Substitution) -> Document:
    """Return a document with its variables filled in. Raises InvalidRepo.

    Like Flux, it works on the object written out afresh as YAML, so that "${COUNT}" can become a number.
    """
    value, where = document
    if is_exempt(value) or "$" not in (text := dump(value)):
        return document
    subject = f"{dig(value, 'kind')} {dig(value, 'metadata', 'name')}"
    try:
        (filled,) = parse(substitution.fill(text), where.file)
    except InvalidValue as error:
        raise InvalidRepo(where.diagnostic((), f"{subject}: {error.problem}", error.remedy)) from None
    except (InvalidRepo, ValueError):
        problem = f"{subject} is not one YAML document once its variables are filled in"
        raise InvalidRepo(where.diagnostic((), problem, "check their values for quotes, colons and brackets")) from None
    return Document(filled.value, where)

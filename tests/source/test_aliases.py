"""The limit on aliases holds for a whole, however it is cut into documents or texts."""

import pytest

from actuator.model.errors import InvalidRepo
from actuator.source.yaml.aliases import AliasBudget
from actuator.source.yaml.envsubst import Substitution
from actuator.source.yaml.parse import parse
from actuator.source.yaml.substitute import substituted


def _copies(count):
    return f"[&text {'x' * 1000}, {', '.join(['*text'] * count)}]"


def test_the_documents_of_a_file_share_the_limit():
    document = f"---\n{_copies(3000)}\n"
    assert len(parse(document * 2, "file")) == 2
    with pytest.raises(InvalidRepo, match="file:6: its aliases expand past the limit"):
        parse(document * 3, "file")


def test_texts_that_share_a_budget_share_the_limit():
    aliases = AliasBudget(5000)
    parse(_copies(3), "first", aliases=aliases)
    with pytest.raises(InvalidRepo, match="second:1: its aliases expand past the limit"):
        parse(_copies(3), "second", aliases=aliases)


def test_a_variable_cannot_bring_each_document_a_whole_files_worth_of_aliases():
    (document,) = parse("kind: Widget\nmetadata: {name: one}\nspec: ${SPEC}\n", "file")
    assert len(substituted(document, Substitution({"SPEC": _copies(2)})).value["spec"]) == 3
    with pytest.raises(InvalidRepo, match="Widget one: the aliases in its variables expand past the limit"):
        substituted(document, Substitution({"SPEC": _copies(3000)}))

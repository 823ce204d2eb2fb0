"""Unpacks Kubernetes' Lists: `kind: List`, and typed ones such as ConfigMapList."""

from collections.abc import Iterable, Iterator

from actuator.model.errors import InvalidRepo
from actuator.source.yaml.parse import Document


def unpack_lists(documents: Iterable[Document]) -> Iterator[Document]:
    """Yield the documents, with each List replaced by its items. Raises InvalidRepo where those are not maps."""
    for document in documents:
        if is_list(document.value):
            yield from unpack_lists(list_items(document))
        else:
            yield document


def is_list(value: object) -> bool:
    """Return whether a value is a List to unpack. An encrypted one is not, since its items would lose their keys."""
    if not isinstance(value, dict):
        return False
    return "items" in value and "sops" not in value and str(value.get("kind")).endswith("List")


def list_items(listing: Document) -> list[Document]:
    """Return the items of a List, each with its own place. Raises InvalidRepo where they are not maps."""
    value, where = listing
    items = [] if value["items"] is None else value["items"]
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise InvalidRepo(where.diagnostic(("items",), "it is not a list of objects", "write each as a map"))
    # The API leaves the kind out of the items of a typed list.
    kind = value["kind"].removesuffix("List")
    implied = {"apiVersion": value.get("apiVersion"), "kind": kind} if kind else {}
    return [Document(implied | item, where.inside("items", number)) for number, item in enumerate(items)]

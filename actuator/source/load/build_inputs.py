"""Reads what went into a build, to trace a fault in its output back to a line."""

from contextlib import suppress

from actuator.model.errors import InvalidRepo, Position
from actuator.model.objects import SUFFIXES, Manifest, dig
from actuator.source.load.inputs import InputFiles, read_documents, read_settings
from actuator.source.tree import Tree, Unreadable
from actuator.source.yaml.parse import Document


def read_build_inputs(tree: Tree) -> dict[Position, list[Document]]:
    """Return the documents in each build's YAML and JSON files, by the position that the build gives its objects."""
    found: dict[Position, list[Document]] = {}
    for build, source in InputFiles(tree, read_settings(tree)).builds:
        documents = found[build.where] = []
        for path in dict.fromkeys(build.files.values()):
            if path.lower().endswith(SUFFIXES):
                with suppress(InvalidRepo, Unreadable):  # a generator's data need not parse
                    documents += read_documents(tree, path, source.vars)
    return found


def documents_of(manifest: Manifest, inputs: list[Document]) -> list[Document]:
    """Return the resource and the patches that a built manifest is made of, among its build's inputs."""
    of_kind = [document for document in inputs if dig(document.value, "kind") == manifest.id.kind]
    # A kustomization may add a prefix and a suffix, so the longest name that fits is the likeliest.
    names = [name for name in map(_name, of_kind) if name in manifest.id.name]
    longest = max(names, key=len, default=None)
    return [document for document in of_kind if _name(document) == longest]


def _name(document: Document) -> str:
    return str(dig(document.value, "metadata", "name"))

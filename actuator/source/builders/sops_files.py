"""Reads a whole file that SOPS has encrypted, in any of its formats, with no key and no sops program.

Each format becomes YAML text and a sops block. So the block, which names keys and servers, can be vetted in one way.
"""

import re
from collections.abc import Iterator
from typing import Any

from actuator.model import sops
from actuator.model.errors import FieldPath, InvalidRepo, Position
from actuator.model.objects import Body, dig, dig_map, put, without
from actuator.model.sops import EncryptedFile
from actuator.source.yaml.dump import dump
from actuator.source.yaml.parse import Document, decode, parse

# The formats that sops tells by a name's ending. Flux adds the key of an image pull Secret.
_FORMATS = {
    ".yaml": "yaml",
    ".yml": "yaml",
    ".json": "json",
    ".dockerconfigjson": "json",
    ".env": "dotenv",
    ".ini": "ini",
}
# The fields of a sops block that say which values are encrypted.
SELECTORS = tuple(
    f"{state}_{test}" for state in ("encrypted", "unencrypted") for test in ("suffix", "regex", "comment_regex")
)
_DOTENV_PREFIX = "sops_"
_DOTENV_MAC = re.compile(r"^sops_mac=ENC\[", re.MULTILINE)
_INI_BLOCK = re.compile(r"^\[sops\]\r?$", re.MULTILINE)
_INI_LINE = re.compile(
    r"""^[ \t]*(?:\[(?P<section>.*)\]
        |(?P<name>`[^`\n]+`|"[^"\n]+"|[^;\#=\s][^=\n]*)=(?P<value>[ \t]*\"\"\"(?s:.*?)\"\"\"|.*))""",
    re.MULTILINE | re.VERBOSE,
)
_YAML_BLOCK = re.compile(r"^sops:.*\n(?:[ \t].*\n|\r?\n)*", re.MULTILINE)
_YAML_CONTENT = re.compile(r"^(?!---|[#%])\S", re.MULTILINE)
_YAML_DOCUMENT_END = re.compile(r"^(?:---|\.\.\.)(?=\s)|\Z", re.MULTILINE)
_FLAT_SEPARATOR = re.compile(r"__(?:map|list)_")
_MOST_BLOCK_DEPTH = 8  # a context of a KMS key in a key group has six levels


def format_named_by(name: str) -> str | None:
    """Return the format that the name of a file, or of a Secret's key, stands for."""
    return next((found for ending, found in _FORMATS.items() if name.endswith(ending)), None)


def read_encrypted_file(content: bytes, file: str) -> EncryptedFile:
    """Return a file that has SOPS ciphertext in it. Raises InvalidRepo if sops could not decrypt it."""
    text = decode(content, file, {}).removesuffix("\n") + "\n"
    if _DOTENV_MAC.search(text):
        found, documents = "dotenv", [_dotenv(text, file)]
    elif _INI_BLOCK.search(text):
        found, documents = "ini", [_ini(text, file)]
    else:
        found, documents = "json" if text.lstrip().startswith("{") else "yaml", parse(text, file)
    block = dig_map(documents[0].value, sops.BLOCK) if documents else {}
    if not sops.is_ciphertext(block.get("mac")) or not all(isinstance(value, dict) for value, _ in documents):
        problem, remedy = "this is SOPS ciphertext, in a file with no sops block", "restore it from git's history"
        raise InvalidRepo(first_ciphertext(content, file).diagnostic((), problem, remedy))
    _refuse_plain_values(documents, block)
    values = [without(value, sops.BLOCK) for value, _ in documents]
    if found == "json" and list(values[0]) == ["data"] and format_named_by(file) is None:
        found = "binary"
    return EncryptedFile(found, _yaml_text(text if found == "yaml" else "", values, file), block)


def first_ciphertext(content: bytes, file: str) -> Position:
    """Return the line on which a file's ciphertext starts."""
    return Position(file, content.count(b"\n", 0, content.index(sops.CIPHERTEXT_START.encode())) + 1)


def with_block(text: str, block: Body) -> str | None:
    """Return an EncryptedFile's text as a file for sops, or None unless `block` is then its only sops block."""
    start = _YAML_CONTENT.search(text)
    end = _YAML_DOCUMENT_END.search(text, start.end() if start else 0)
    assert end is not None
    whole = text[: end.start()] + dump({sops.BLOCK: block}) + text[end.start() :]
    try:
        blocks = [dig(value, sops.BLOCK) for value, _ in parse(whole, "")]
    except InvalidRepo:
        return None
    return whole if blocks[:1] == [block] and not any(blocks[1:]) else None


def _yaml_text(written: str, values: list[Body], file: str) -> str:
    """Return the documents as YAML. Written text is kept if it can be, since a comment like #cloud-config counts."""
    kept = _YAML_BLOCK.sub("", written)
    try:
        if [value for value, _ in parse(kept, file)] == values and with_block(kept, {"version": "3"}):
            return kept
    except InvalidRepo:
        pass
    return "---\n".join(dump(value) for value in values if value)


def _dotenv(text: str, file: str) -> Document:
    values: Body = {}
    flat: dict[str, str] = {}
    lines: dict[FieldPath, int] = {}
    for number, line in enumerate(text.split("\n"), 1):
        name, equals, value = line.removesuffix("\r").partition("=")
        if not line.strip() or line.startswith("#"):
            continue
        if not equals or name == sops.BLOCK:
            problem = "a variable cannot be named sops" if equals else "this line is not NAME=VALUE"
            remedy = "remove the line, and add what it should say with sops edit"  # which cannot open the file as it is
            raise InvalidRepo(Position(file, number).diagnostic((), problem, remedy))
        if name.startswith(_DOTENV_PREFIX):
            flat[name.removeprefix(_DOTENV_PREFIX)] = value
        else:
            values[name], lines[name,] = value.replace("\\n", "\n"), number
    return Document({**values, sops.BLOCK: _unflattened(flat)}, Position(file, 1, lambda path: lines.get(path, 1)))


def _ini(text: str, file: str) -> Document:
    section = "DEFAULT"
    sections: dict[str, dict[str, str]] = {section: {}}
    lines: dict[FieldPath, int] = {}
    line, position = 1, 0
    for match in _INI_LINE.finditer(text):
        line, position = line + text.count("\n", position, match.start()), match.start()
        if match["section"] is not None:
            section = match["section"]
            sections.setdefault(section, {})
        else:
            name = _unquoted(match["name"])
            sections[section][name], lines[section, name] = _unquoted(match["value"]), line
    block = _unflattened(sections.get(sops.BLOCK, {}))
    return Document({**sections, sops.BLOCK: block}, Position(file, 1, lambda path: lines.get(path, 1)))


def _unquoted(text: str) -> str:
    text = text.strip()
    for quote in ('"""', "`", '"'):
        if len(text) >= 2 * len(quote) and text.startswith(quote) and text.endswith(quote):
            return text[len(quote) : -len(quote)]
    return text


def _unflattened(flat: dict[str, str]) -> Body:
    """Return the sops block of a dotenv or INI file, which has names like age__list_0__map_recipient."""
    block: Body = {}
    for name, text in flat.items():
        value = int(text) if name == "shamir_threshold" and text.isdecimal() else text.replace("\\n", "\n")
        block = put(block, tuple(_FLAT_SEPARATOR.split(name, _MOST_BLOCK_DEPTH)), value)
    return {name: _with_lists(value) for name, value in block.items()}


def _with_lists(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if value.keys() == set(map(str, range(len(value)))):
        return [_with_lists(value[str(number)]) for number in range(len(value))]
    return {name: _with_lists(item) for name, item in value.items()}


def _refuse_plain_values(documents: list[Document], block: Body) -> None:
    """Raise InvalidRepo for a plain value, in a file that is encrypted whole but for names with a suffix."""
    if any(block.get(name) for name in SELECTORS if name != "unencrypted_suffix"):
        return
    suffix = str(block.get("unencrypted_suffix") or "_unencrypted")
    for value, where in documents:
        for path in _plain_paths(without(value, sops.BLOCK), (), suffix):
            remedy = "remove it, and add it with sops edit; if it was pushed, change the secret too"
            raise InvalidRepo(where.diagnostic(path, "this value is not encrypted", remedy))


def _plain_paths(value: Any, path: FieldPath, suffix: str) -> Iterator[FieldPath]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if not str(key).endswith(suffix):
                yield from _plain_paths(item, (*path, key), suffix)
    elif value not in ("", None) and not sops.is_ciphertext(value):
        yield path

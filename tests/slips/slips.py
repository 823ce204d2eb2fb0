"""The slips that people make in a repo: one wrong letter, an emptied key or file, or a dropped placement."""

import posixpath
import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from actuator.model.objects import put
from tests.slips.repos import MARK

_PLACEMENTS = ("EdgePlacement", "BindingPolicy", "SchedulePolicy", "Decision")
# A slip in these changes what a pod does, and never whether it is there.
_NO_BEARING = ("template", "selector", "volumeClaimTemplates", "versions", "names", "accessModes", "apiVersion")


class Slip(NamedTuple):
    kind: str
    description: str
    make: Callable[[], dict]  # returns the files
    document: dict | None = None  # that the slip is in


def slips_of(files, random):
    """Yield every slip that can be made in these files, each with one random wrong letter."""
    for path, content in files.items():
        yield Slip("emptied file", f"{path} is emptied", partial(dict, files, **{path: ""}))
        for part in filter(None, (path, posixpath.dirname(path))):
            wrong = posixpath.join(posixpath.dirname(part), _misspelt(posixpath.basename(part), random))
            yield Slip("path", f"{part} becomes {wrong}", partial(_moved, files, part, wrong))
        if isinstance(content, str):
            for match in re.finditer(r"\w+", content.partition("\n")[0]):
                text = content[: match.start()] + _misspelt(match[0], random) + content[match.end() :]
                yield Slip("letter", f"{path} starts {text.splitlines()[0]}", partial(dict, files, **{path: text}))
            continue
        for number, document in enumerate(content):
            if document.get("kind") in _PLACEMENTS:
                rest = content[:number] + content[number + 1 :]
                yield Slip("dropped placement", f"{path} loses {number}", partial(dict, files, **{path: rest}))
            for kind, where, value in _field_slips(document, (), random):
                make = partial(put, files, (path, number, *where), value)
                yield Slip(kind, f"in {path}, document {number}, {list(where)} becomes {value!r}", make, document)


def _field_slips(value, path, random):
    if isinstance(value, dict):
        for key, item in value.items():
            if key in _NO_BEARING or key.startswith(MARK) or (isinstance(item, dict) and MARK in str(item.keys())):
                continue
            wrong = _misspelt(key, random)
            yield "key", path, {wrong if name == key else name: each for name, each in value.items()}
            yield "emptied key", (*path, key), random.choice((None, type(item)() if item is not True else None))
            yield from _field_slips(item, (*path, key), random)
    elif isinstance(value, list):
        for number, item in enumerate(value):
            yield from _field_slips(item, (*path, number), random)
    elif isinstance(value, str):
        yield "letter", path, _misspelt(value, random)


def _misspelt(text, random):
    at = random.choice([number for number, letter in enumerate(text) if letter.isalpha()] or [0])
    wrong = random.choice((text[at].swapcase(), "x" if text[at] != "x" else "y", ""))
    return text[:at] + wrong + text[at + 1 :]


def _moved(files, old, new):
    return {re.sub(f"^{re.escape(old)}(?=/|$)", new, path): content for path, content in files.items()}

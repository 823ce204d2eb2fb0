"""Keeps names and messages as text in a forge's Markdown."""

import re

from actuator.views.terminal import plain

_LONGEST_TEXT = 300
_PLAIN = re.compile(r"(?!.*(www\.|\.\.\.))([A-Za-z0-9 ,.;%'()/=-]|(?<!\s):(?= |\d+(,|$)))*")


def inline(value: object, longest: int = _LONGEST_TEXT) -> str:
    """Return a value as one line that a forge shows as it is."""
    text = " ".join(plain(value).split())
    if len(text) > longest:
        text = f"{text[:longest]}…"
    if _PLAIN.fullmatch(text) and not re.match(r"-|\d+[.)]", text):  # nor the start of a list
        return text
    ticks = _backticks(text, least=1)
    return f"{ticks} {text} {ticks}"


def fenced(lines: list[str], language: str, most: int, hint: str = "") -> str:
    """Return as many lines as fit in `most` characters, in a code fence that none of them can close.

    The `hint` follows the count of those that are left out.
    """
    kept: list[str] = []
    for line in map(plain, lines):
        most -= len(line) + 1
        if most < 0:
            kept.append(f"… and {len(lines) - len(kept):,} more lines{hint}")
            break
        kept.append(line)
    text = "\n".join(kept)
    fence = _backticks(text, least=3)
    return f"{fence}{language}\n{text}\n{fence}"


def _backticks(text: str, least: int) -> str:
    """Return a run of backticks that is longer than any in the text."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])

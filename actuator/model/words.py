"""Pieces of sentences, for messages."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

# From the scheme to the last @, since people leave / and @ in passwords unescaped. A port is no password.
_LOGIN = re.compile(r"(?<=://)[^\s/:\[]{0,500}:(?!\d{1,5}/)\S{0,2000}@")


def hide_passwords(text: str) -> str:
    """Return a text without the user and password of any URL in it."""
    return _LOGIN.sub("***@", text) if "@" in text else text


def suggest(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    """Return a remedy for a word that is none of the choices."""
    known = sorted(choices)
    for close in get_close_matches(word, known, n=len(known) or 1):
        # A shared prefix, such as actuator.dev/ or a namespace, makes any two names look alike.
        if get_close_matches(word.rpartition("/")[2], [close.rpartition("/")[2]]):
            return f"did you mean {close}?"
    return otherwise or (f"use one of {listing(known)}" if known else "there is none to choose from")


def is_slip(written: str, meant: str) -> bool:
    """Return whether a word differs from another only in case, or by one wrong, missing, extra or swapped letter.

    A digit is never a slip, since wlc-3 and wlc-4 are two clusters.
    """
    one, other = written.lower(), meant.lower()
    if one == other or abs(len(one) - len(other)) > 1:
        return one == other and written != meant
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
    while one and other and one[-1] == other[-1]:
        one, other = one[:-1], other[:-1]
    is_small = max(len(one), len(other)) == 1 or (len(one) == 2 and one == other[::-1])
    return is_small and not any(map(str.isdigit, one + other))


def listing(names: Iterable[str], most: int = 6) -> str:
    """Return names for a sentence, cut short where there are many."""
    names = list(names)
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, like "2 objects"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def one_line(text: str, longest: int = 500) -> str:
    """Return someone else's text as one line of bounded length. Three dots show where it was cut."""
    line = " ".join(text.split())
    return line if len(line) <= longest else f"{line[: longest - 3]}..."

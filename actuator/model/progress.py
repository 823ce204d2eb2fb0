"""The callback by which slow work reports its progress."""

from collections.abc import Callable

Progress = Callable[[int, int], None]  # takes how much more is done, and how much more there is to do


def no_progress(done: int, found: int) -> None:
    """Ignore progress."""

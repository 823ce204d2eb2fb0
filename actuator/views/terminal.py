"""Text for the terminal. Whatever comes from a repo or a cluster stays text: no markup, no control codes."""

import csv
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, zip_longest

from actuator.model.progress import Progress, no_progress

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MOST_WRAPPED_ROWS = 200  # rich takes about a millisecond a row
_GAP = "  "


def plain(value: object) -> str:
    """Return a value as text, with its control characters replaced."""
    return _CONTROL.sub("\ufffd", str(value))


def width() -> int:
    """Return the terminal's width in columns."""
    return shutil.get_terminal_size((100, 24)).columns


def say(text: object = "", style: str = "") -> None:
    """Print a result on stdout."""
    if style and sys.stdout.isatty():
        _print_styled(text, style, stderr=False)
    else:
        print(plain(text))


def note(text: object, style: str = "") -> None:
    """Print a remark on stderr."""
    sys.stdout.flush()
    if style and sys.stderr.isatty():
        _print_styled(text, style, stderr=True)
    else:
        print(plain(text), file=sys.stderr)


def _print_styled(text: object, style: str, stderr: bool) -> None:
    from rich.console import Console  # slow to import, and output to a pipe seldom needs it
    from rich.text import Text

    Console(stderr=stderr).print(Text(plain(text), style), soft_wrap=True)


def say_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table on stdout. Cells wrap to fit the terminal, unless the table is very long."""
    cells = [[plain(cell) for cell in row] for row in rows]
    split = (zip_longest(*(cell.split("\n") for cell in row), fillvalue="") for row in cells)
    lines = [tuple(map(plain, headers)), *chain.from_iterable(split)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    rule = "─" * (sum(widths) + len(_GAP) * (len(widths) - 1))
    # Rich is slow to import. A pipe needs it only to wrap cells, and to measure tabs and wide characters.
    is_simple = len(rule) <= width() and all(cell.isascii() and cell.isprintable() for row in cells for cell in row)
    if len(cells) <= _MOST_WRAPPED_ROWS and (sys.stdout.isatty() or not is_simple):
        _print_wrapped(headers, cells)
        return
    head, *body = (_GAP.join(map(str.ljust, line, widths)).rstrip() for line in lines)
    print("\n".join([head, rule[: width()], *body]))


def _print_wrapped(headers: Sequence[str], cells: Sequence[Sequence[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.leading = int(any("\n" in cell for row in cells for cell in row))
    for number, header in enumerate(headers):
        longest = max((len(line) for row in cells for line in row[number].split("\n")), default=0)
        table.add_column(Text(plain(header)), overflow="fold", no_wrap=longest <= 16 and len(header) <= 16)
    for row in cells:
        table.add_row(*map(Text, row))
    console = Console(width=width())
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def say_csv(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table on stdout as CSV."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(headers)
    for row in rows:
        # A spreadsheet would run a cell that starts like a formula.
        writer.writerow(
            f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell for cell in map(plain, row)
        )


@contextmanager
def progress(title: str) -> Iterator[Progress]:
    """Show a progress bar if stderr is a terminal, and yield the function that advances it."""
    if not sys.stderr.isatty():
        yield no_progress
        return
    from rich.console import Console
    from rich.progress import BarColumn, TaskProgressColumn, TimeElapsedColumn
    from rich.progress import Progress as Bar

    columns = (title, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Bar(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, found: bar.update(task, advance=done, total=(bar.tasks[0].total or 0) + found or None)

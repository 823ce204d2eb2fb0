"""Runs an outside program on a scratch copy of its inputs, with a clean environment and a deadline."""

import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from actuator.model.errors import Failure, InvalidRepo, Position
from actuator.process import NotStarted, Process, TimedOut
from actuator.source import limits

_FIRST_SHELL_STATUS = 126  # from here on, a wrapper script says that its program could not start or was killed
# Go programs exit as they do for a bad file, so only the system's words tell these apart.
_MACHINE_TROUBLE = re.compile(
    "out of memory|cannot allocate memory|failed to create new OS thread|pthread_create failed|failed to reserve"
    "|too many open files|no space left on device|resource temporarily unavailable|input/output error",
    re.IGNORECASE,
)

REST_NOT_SHOWN = "the rest of its message may quote a Secret, and is not shown"


@contextmanager
def scratch_copy(files: Iterable[tuple[str, bytes]]) -> Iterator[Path]:
    """Yield a temporary folder that holds just these files, given by their paths in the tree."""
    with tempfile.TemporaryDirectory() as scratch:
        top = Path(scratch).resolve()
        for path, content in files:
            try:
                (top / path).parent.mkdir(parents=True, exist_ok=True)
                (top / path).write_bytes(content)
            except OSError as error:
                raise Failure(f"{path} cannot be copied to {top}: {error.strerror}; check TMPDIR") from error
        yield top


def run_program(
    tool: str, command: Sequence[str], scratch: Path, where: Position, remedy: str, redact: Callable[[str], str] = str
) -> bytes:
    """Return the output of a command, which gets none of our environment and no other program on its PATH.

    This is no sandbox: the caller must refuse inputs that would make the program read outside `scratch`, or use the
    network.

    Raises InvalidRepo where the program rejects its input, with its message passed through `redact`, and the `remedy`.
    Raises Failure where it cannot start, is killed, passes the deadline or crashes: none of that is the repo's fault.
    """
    try:
        result = Process(command, env={"PATH": "", "HOME": str(scratch), "TZ": "UTC"}).finish(limits.BUILD_SECONDS)
    except TimedOut:
        problem = f"{tool} ran for more than {limits.BUILD_SECONDS} s"
        raise Failure(f"{where.file}: {problem}; check the machine's load, or split what it builds") from None
    except NotStarted as error:
        raise Failure(f"{where.file}: {command[0]} cannot be started: {error}; install it again") from error
    if result.returncode < 0:
        raise Failure(f"{where.file}: {tool} was killed by signal {-result.returncode}; check the memory limit")
    if result.returncode:
        said = " ".join(result.stderr.decode(errors="replace").replace(f"{scratch}/", "").split())
        if trouble := _MACHINE_TROUBLE.search(said):
            raise Failure(f"{where.file}: {tool} failed: {trouble[0]}; check the machine's limits")
        if not said or result.returncode >= _FIRST_SHELL_STATUS:
            raise Failure(f"{where.file}: {tool} crashed with status {result.returncode}; check that it runs here")
        raise InvalidRepo(where.diagnostic((), f"{tool} failed: {redact(said)}", remedy))
    return result.stdout

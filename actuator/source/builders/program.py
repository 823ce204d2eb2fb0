"""Runs an outside program on a scratch copy of its inputs, with a clean environment and a deadline."""

import tempfile
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from actuator.model.errors import Diagnostic, Failure, InvalidRepo, Position
from actuator.process import NotStarted, Process, TimedOut
from actuator.source import limits

T = TypeVar("T")

# Helm and kustomize end with this for whatever is wrong with their input. Go's runtime ends with 2 where it crashes or
# lacks memory or threads. Their words decide nothing, since a chart can have helm print any words.
_REJECTED = 1
_PROBE_SECONDS = 10
_OVERRUN_SECONDS = 3600  # for which a tenant's build that has passed the deadline is not run again

REST_NOT_SHOWN = "the rest of its message may quote a Secret, and is not shown"


class Unfinished(Failure):
    """A program that works otherwise has crashed, was killed or has passed the deadline, on this input."""

    def __init__(self, diagnostic: Diagnostic, is_overrun: bool) -> None:
        super().__init__(f"{diagnostic.where.file}: {diagnostic.problem}; {diagnostic.remedy}")
        self.diagnostic, self.is_overrun = diagnostic, is_overrun


_overruns: dict[Hashable, tuple[float, Diagnostic]] = {}  # by inputs: until when the error stands


def build_for(tenant: str, inputs: Hashable, build: Callable[[], T]) -> T:
    """Return what `build` does. A tenant's build that is Unfinished raises InvalidRepo, and so stops no other.

    The machine may be at fault and not the files, but a frozen tenant loses nothing, and the next commit tries again.
    A build that never ends would delay every commit, so that one is tried again only after a while.
    """
    until, diagnostic = _overruns.get(inputs, (0, None))
    if tenant and diagnostic and time.monotonic() < until:
        raise InvalidRepo(diagnostic)
    try:
        return build()
    except Unfinished as error:
        if not tenant:
            raise
        if error.is_overrun:
            _overruns[inputs] = time.monotonic() + _OVERRUN_SECONDS, error.diagnostic
        raise InvalidRepo(error.diagnostic) from None


@contextmanager
def scratch_copy(files: Iterable[tuple[str, bytes]]) -> Iterator[Path]:
    """Yield a temporary folder that holds just these files, given by their paths in the tree."""
    try:
        folder = tempfile.TemporaryDirectory()
    except OSError as error:
        raise Failure(f"no temporary folder can be made: {error.strerror}; make room, or set TMPDIR") from error
    with folder as scratch:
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
    Raises Unfinished where it is killed, passes the deadline or crashes, and Failure where it does not work at all.
    """
    environment = {"PATH": "", "HOME": str(scratch), "TZ": "UTC"}

    def unfinished(problem: str, remedy: str, is_overrun: bool = False) -> Failure:
        if _works(command[0], environment):
            return Unfinished(where.diagnostic((), f"{tool} {problem}", remedy), is_overrun)
        return Failure(f"{where.file}: {tool} {problem}, and fails without any input too; check that it runs here")

    try:
        result = Process(command, env=environment).finish(limits.BUILD_SECONDS)
    except TimedOut:
        problem = f"ran for more than {limits.BUILD_SECONDS} s"
        raise unfinished(problem, "split what it builds, or check the machine's load", is_overrun=True) from None
    except NotStarted as error:
        raise Failure(f"{where.file}: {command[0]} cannot be started: {error}; install it again") from error
    if result.returncode == 0:
        return result.stdout
    said = " ".join(result.stderr.decode(errors="replace").replace(f"{scratch}/", "").split())
    if result.returncode == _REJECTED and said:
        raise InvalidRepo(where.diagnostic((), f"{tool} failed: {redact(said)}", remedy))
    status = result.returncode
    problem = f"was killed by signal {-status}" if status < 0 else f"crashed with status {status}"
    raise unfinished(problem, "make what it builds smaller, or give this process more memory")


def _works(program: str, environment: dict[str, str]) -> bool:
    """Return whether a program can at least print its help."""
    with suppress(Failure):
        seconds = min(_PROBE_SECONDS, limits.BUILD_SECONDS)
        return Process([program, "--help"], env=environment).finish(seconds).returncode == 0
    return False

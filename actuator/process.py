"""Runs an outside program, with a deadline. Each adapter words the failures for its own program."""

import os
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress

from actuator.model.errors import Failure

_running: set["Process"] = set()
_is_exiting = threading.Event()


class NotStarted(Failure):
    """A program could not be started. The message is the system's reason."""


class TimedOut(Failure):
    """A program passed its deadline, and was killed."""


class Process:
    """A program that has been started. Raises NotStarted.

    `env` replaces the environment. A `detached` program has a session of its own: it cannot ask the terminal for a
    password, and its children are killed with it. With `shows_errors`, its error output goes to ours.
    """

    def __init__(
        self,
        command: Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        detached: bool = False,
        shows_errors: bool = False,
    ) -> None:
        self._command, self._detached = command, detached
        try:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=None if shows_errors else subprocess.PIPE,
                env=env,
                start_new_session=detached,
            )
        except OSError as error:
            raise NotStarted(error.strerror or str(error)) from None
        _running.add(self)
        if _is_exiting.is_set():
            self.kill()

    def finish(self, seconds: float, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        """Give the program its input, and return its status and output. Raises TimedOut."""
        with self._process as process:
            try:
                # TimeoutExpired holds the output so far, which may be secret, so no other exception may refer to it.
                with suppress(subprocess.TimeoutExpired):
                    output, errors = process.communicate(stdin, seconds)
                    return subprocess.CompletedProcess(self._command, process.returncode, output, errors)
                raise TimedOut(f"{self._command[0]} gave no answer in {seconds:g} s")
            except BaseException:  # Ctrl-C too, which does not reach a detached program
                self.kill()
                raise
            finally:
                _running.discard(self)

    def kill(self) -> None:
        """End the program, and the children of a detached one. Another thread may be waiting in `finish`."""
        if not self._detached:
            self._process.kill()
            return
        with suppress(ProcessLookupError, PermissionError):  # macOS refuses where only zombies are left
            os.killpg(self._process.pid, signal.SIGKILL)


def kill_all_for_exit() -> None:
    """Kill every program that runs, or that starts from now on. Python exits only once no thread waits for one."""
    _is_exiting.set()
    for process in _running.copy():
        process.kill()

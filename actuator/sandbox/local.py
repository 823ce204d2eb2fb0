"""The local provider: starts and stops the supervisor, which runs everything else."""

import fcntl
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from actuator.model.errors import Failure
from actuator.sandbox.programs import NEEDS_EXTRA, find_programs
from actuator.sandbox.shape import ClusterShape

ORDER, READY, FAILURE, LOCK = "order.json", "ready", "failure", "supervisor.lock"


def up(folder: Path, clusters: Sequence[ClusterShape], tied: bool) -> None:
    if find_spec("cryptography") is None:
        raise Failure(NEEDS_EXTRA)
    order = {"programs": find_programs(), "clusters": [c.dump() for c in clusters], "parent": os.getpid(), "tied": tied}
    (folder / ORDER).write_text(json.dumps(order))
    # The supervisor inherits this lock, which thus tells whether the process id in the file is still its own.
    with (folder / "supervisor.log").open("w") as log, (folder / LOCK).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        command = [sys.executable, "-m", "actuator.sandbox.supervisor", str(folder)]
        supervisor = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True, pass_fds=[lock.fileno()]
        )
        lock.write(str(supervisor.pid))
    while not (folder / READY).exists():
        if supervisor.poll() is not None:
            file = folder / FAILURE if (folder / FAILURE).exists() else folder / "supervisor.log"
            said = file.read_text().strip()[-1000:]
            raise Failure(f"the sandbox did not start: {said}")
        time.sleep(0.1)


def down(folder: Path) -> None:
    if not (folder / LOCK).exists():
        return
    with (folder / LOCK).open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            with suppress(ProcessLookupError):
                os.killpg(int(lock.read()), signal.SIGKILL)  # the sandbox holds nothing worth a clean stop
            fcntl.flock(lock, fcntl.LOCK_EX)

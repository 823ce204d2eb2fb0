"""Times whole processes, of today's code and of the last release."""

import compileall
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

_Result = TypeVar("_Result")

_ROOT = Path(__file__).parents[1]
_RELEASE_COMMIT = "7072ee5"
ACTUATOR = [sys.executable, "-m", "actuator"]
RUNS = int(os.environ.get("RUNS", "3"))
# A child inherits its parent's peak memory, so a small process stands between the two.
_LAUNCHER = """
import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(os.waitstatus_to_exitcode(status), usage.ru_maxrss, usage.ru_utime + usage.ru_stime)
"""


class Measure(NamedTuple):
    """What one run of a command cost."""

    seconds: float
    megabytes: float
    cpu_seconds: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


class Version(NamedTuple):
    """A version of the actuator, and the folder that holds its package."""

    name: str
    source: Path

    @property
    def environment(self) -> dict[str, str]:
        """The variables with which Python imports this version, whatever its working directory holds."""
        return {"PYTHONPATH": str(self.source), "PYTHONSAFEPATH": "1"}

    def python(self, *arguments: object) -> list[object]:
        """Return the command that runs Python with this version."""
        return ["env", *(f"{key}={value}" for key, value in self.environment.items()), sys.executable, *arguments]

    def command(self, *arguments: object) -> list[object]:
        """Return the command that runs this version."""
        return self.python("-m", "actuator", *arguments)


def versions(scratch: Path) -> tuple[Version, Version]:
    """Return today's code and the last release, which is exported from this repo's history into the scratch folder."""
    source = scratch / _RELEASE_COMMIT
    if not source.exists():
        archive = subprocess.run(["git", "-C", _ROOT, "archive", _RELEASE_COMMIT, "actuator"], stdout=subprocess.PIPE)
        if archive.returncode:
            sys.exit(f"release {_RELEASE_COMMIT} cannot be exported; in a shallow clone, run git fetch --unshallow")
        source.mkdir(parents=True)
        subprocess.run(["tar", "-x", "-C", source], input=archive.stdout, check=True)
        compileall.compile_dir(source, quiet=1)  # as pip does when it installs
    return Version("today", _ROOT), Version(_RELEASE_COMMIT, source)


def measure(command: Sequence[object], status: int = 0) -> Measure:
    """Run the command once, and return what it cost."""
    started = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)], text=True)
    ended, peak, cpu = output.split()
    if int(ended) != status:
        raise RuntimeError(f"{command} ended with status {ended}")
    return Measure(
        time.perf_counter() - started, int(peak) / (2**20 if sys.platform == "darwin" else 2**10), float(cpu)
    )


def median(measures: Iterable[Measure]) -> Measure:
    """Return the median of each figure."""
    return Measure(*map(statistics.median, zip(*measures, strict=True)))


def in_turns(*trials: Callable[[], _Result], runs: int = RUNS) -> list[list[_Result]]:
    """Run the trials in turns, so that other load on the machine affects them all alike. Return each one's results."""
    rounds = [[trial() for trial in trials] for _ in range(runs)]
    return [list(results) for results in zip(*rounds, strict=True)]


def side_by_side(*commands: Sequence[object]) -> list[Measure]:
    """Measure the commands in turns, and return the median of each."""
    return [median(results) for results in in_turns(*(partial(measure, command) for command in commands))]


def beside_release(today: Measure, release: Measure) -> str:
    """Say what today's code and the last release cost for the same work."""
    ratios = f"{today.seconds / release.seconds:.2f} times its time, {today.cpu_seconds / release.cpu_seconds:.2f}"
    return f"{today}; {_RELEASE_COMMIT}: {release}; {ratios} times its CPU time"

"""The source of past releases, for tests that upgrade from them to today's code."""

import compileall
import subprocess
from pathlib import Path

from tests.conftest import unavailable

RELEASES = {"0.1": "b37eb33", "0.2": "7072ee5"}
ROOT = Path(__file__).parents[2]


def released_source(folder: Path, commit: str) -> Path:
    """Export one of the RELEASES from this repo's history, and return the folder to put on PYTHONPATH.

    Python prefers its working directory to PYTHONPATH, so start it outside this repo, or with `-P`.
    """
    archive = subprocess.run(["git", "-C", ROOT, "archive", commit], capture_output=True, check=False)
    if archive.returncode:
        cause = archive.stderr.decode().strip()
        unavailable(f"release {commit} cannot be exported ({cause}); in a shallow clone, run git fetch --unshallow")
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    compileall.compile_dir(folder / "actuator", quiet=1)  # as pip does when it installs
    return folder

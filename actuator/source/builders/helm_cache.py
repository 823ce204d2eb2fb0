"""Keeps what charts have rendered to, by a hash of all that went in: in memory, and on disk for other processes.

What is in it gets deployed, so only its user can use the folder. It gets no render that has values from a Secret.
The cache never decides anything: a file that is damaged, or cannot be read or written, only costs a render.
"""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from actuator.source.builders.helm_preview import Output
from actuator.source.environment import cache_folder

MOST_BYTES = 512 * 2**20  # on disk; beyond that, what was used longest ago goes


class RenderCache:
    """Outputs by key. Memory holds those of the last plan."""

    def __init__(self) -> None:
        self._memory: dict[str, Output] = {}
        self._folder = cache_folder() / "renders"

    def get(self, key: str) -> Output | None:
        """Return a stored output, or None."""
        if key in self._memory:
            return self._memory[key]
        try:
            if not self._is_private():
                return None
            checksum, _, content = (self._folder / key).read_bytes().partition(b"\n")
            os.utime(self._folder / key)
            return Output.model_validate_json(content) if checksum == _checksum(key, content) else None
        except (OSError, ValidationError):
            return None

    def put(self, key: str, output: Output) -> None:
        """Store an output on disk. Readers see the whole file, or none."""
        content = output.model_dump_json().encode()
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._folder.chmod(0o700)
            if self._is_private():
                with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
                    file.write(_checksum(key, content) + b"\n" + content)
                Path(file.name).replace(self._folder / key)

    def remember(self, outputs: dict[str, Output]) -> None:
        """Keep just these in memory."""
        self._memory = outputs

    def trim(self) -> None:
        """Remove files, least recently used first, until the folder is within its limit."""
        with suppress(OSError):  # another process is trimming too
            files = [(file.stat(), file) for file in self._folder.iterdir()]
            size = 0
            for status, file in sorted(files, key=lambda item: -item[0].st_mtime_ns):
                size += status.st_size
                if size > MOST_BYTES:
                    file.unlink(missing_ok=True)

    def _is_private(self) -> bool:
        """Return whether nobody else can have written to the folder. What is in it gets deployed."""
        status = self._folder.stat()
        return status.st_uid == os.getuid() and not status.st_mode & 0o077


def _checksum(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).hexdigest().encode()

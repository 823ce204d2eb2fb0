"""The status repo, where each pull agent keeps its latest report under a ref of its own.

It is a repo apart from the decisions repo, because an edge device must never be able to push there.
"""

import threading
import time

from pydantic import ValidationError

from actuator.model.errors import Failure
from actuator.model.report import Report
from actuator.source.git.refs import find_ref
from actuator.source.git.remote import Mirror, Remote
from actuator.source.tree import Type

_REFS = "refs/actuator"  # outside refs/heads, so that they are not branches
_FILE = "report.json"
_FRESH_SECONDS = 1.0


class StatusRepo:
    """Reads and writes agents' reports. Threads may share it."""

    def __init__(self, url: str) -> None:
        self._mirror = Mirror(Remote(url, "ACTUATOR_STATUS_TOKEN", is_patient=False), f"+{_REFS}/*:{_REFS}/*")
        self._lock = threading.Lock()
        self._fetched: float | None = None
        self._failure: Failure | None = None  # of the last fetch

    @property
    def url(self) -> str:
        """Its address, without credentials."""
        return self._mirror.remote.url

    def _fetch_unless_fresh(self) -> None:
        """Fetch, unless that has just been tried. Raises the last fetch's Failure.

        A failure is reused too, so that threads that have queued behind a dead remote do not each wait for it.
        """
        if self._fetched is None or time.monotonic() - self._fetched > _FRESH_SECONDS:
            try:
                self._mirror.fetch()
                self._failure = None
            except Failure as error:
                self._failure = error
            self._fetched = time.monotonic()
        if self._failure:
            raise self._failure.with_traceback(None)

    def read(self, owner: str, cluster: str) -> Report:
        """Return the latest report of a cluster's agent. Raises Failure where there is no usable one."""
        with self._lock:
            self._fetch_unless_fresh()
            text = self._mirror.with_repair(lambda: self._read_file(f"{_REFS}/{owner}/{cluster}"))
        if text is None:
            raise Failure("no context leads to it, and no agent has reported on it")
        try:
            report = Report.model_validate_json(text, extra="ignore")
        except ValidationError:
            raise Failure("its agent's report is damaged, or from a later actuator; upgrade") from None
        if report.cluster != cluster:
            raise Failure(f"its agent's report is about {report.cluster}")
        return report

    def _read_file(self, ref: str) -> bytes | None:
        """Return the report file under a ref, or None where there is no such ref."""
        git = self._mirror.git
        commit = find_ref(git, ref)
        if commit is None:
            return None
        folder = git.read_folder(git.tree_of(commit))
        if folder.types.get(_FILE) is not Type.FILE:
            raise Failure(f"its agent's report is damaged: {ref} has no {_FILE}")
        return git.read(folder.ids[_FILE])

    def write(self, owner: str, report: Report) -> None:
        """Push a report. It replaces the last one, with no history, so that the repo stays small."""
        with self._lock:
            if self._fetched is None or self._failure:
                self._fetch_unless_fresh()
            git, files = self._mirror.git, {_FILE: report.model_dump_json()}
            commit = self._mirror.with_repair(lambda: git.commit(None, files, f"Report on {report.cluster}"))
            self._mirror.remote.push(git, f"+{commit}", f"{_REFS}/{owner}/{report.cluster}")
            self._mirror.collect_garbage()

"""The record of what ran, in the status repo: a branch `ran/OWNER/CLUSTER` for each cluster, which only grows.

A branch has `status.yaml`, and a list of events for each day under `events/`.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date
from typing import Any, TypeVar

import yaml
from pydantic import TypeAdapter

from actuator.model.errors import Failure
from actuator.model.events import ClusterEvent
from actuator.model.record import Addition, RecordHead
from actuator.source.git import GitFailure
from actuator.source.git.command import run
from actuator.source.git.remote import Mirror, Remote

T = TypeVar("T")

_BRANCHES = "refs/heads/ran"
_HEAD = "status.yaml"
_DAY = re.compile(r"events/(\d{4}-\d\d)/(\d\d)\.yaml")
_MOST_BRANCHES_IN_A_PUSH = 200
_LARGEST_FILE = 64 * 2**20
_EVENTS = TypeAdapter(list[ClusterEvent])


class RecordRepo:
    """Reads and appends to the record. One thread at a time may use it."""

    def __init__(self, url: str, clusters: Sequence[str] = ()) -> None:
        """With `clusters`, only their branches are fetched."""
        self._remote = Remote(url, "ACTUATOR_STATUS_TOKEN", is_patient=False)
        self._open(set(clusters))

    def _open(self, clusters: set[str]) -> None:
        patterns = [f"{_BRANCHES}/*/{name}" for name in sorted(clusters)] or [f"{_BRANCHES}/*"]
        self._only = clusters
        self._mirror = Mirror(self._remote, *(f"+{pattern}:{pattern}" for pattern in patterns))
        self._git = self._mirror.git
        self._tips: dict[str, str] | None = None  # by ref, as last fetched or pushed

    def follow(self, clusters: Iterable[str]) -> None:
        """Fetch these clusters' branches too, from now on. One may be the name that a cluster had before."""
        if self._only and (more := set(clusters) - self._only):
            self._git.close()
            self._open(self._only | more)

    def clusters(self, owner: str) -> list[str]:
        """Return the clusters that have a record. Like every method here, it may raise Failure."""
        prefix = _ref(owner, "")
        return sorted(ref.removeprefix(prefix) for ref in self.fetch() if ref.startswith(prefix))

    def head(self, owner: str, cluster: str) -> RecordHead:
        """Return where a cluster's record stands."""
        ref = _ref(owner, cluster)

        def read() -> RecordHead:
            return self._parse(ref, _HEAD, RecordHead.model_validate) if ref in self.fetch() else RecordHead()

        return self._with_repair(read)

    def events(self, owner: str, cluster: str) -> list[ClusterEvent]:
        """Return all of a cluster's events, oldest first."""
        return [event for day in self.days(owner, cluster) for event in self.events_on(owner, cluster, day)]

    def days(self, owner: str, cluster: str) -> list[date]:
        """Return the days, in UTC, on which a cluster has events, oldest first."""
        ref = _ref(owner, cluster)
        listing = ("ls-tree", "-r", "--name-only")
        paths = self._with_repair(lambda: run(self._git.folder, *listing, self.fetch()[ref], "events/")).splitlines()
        return [_day_of(ref, path) for path in paths]

    def events_on(self, owner: str, cluster: str, day: date) -> list[ClusterEvent]:
        """Return a cluster's events of one of its `days`, oldest first."""
        ref = _ref(owner, cluster)
        events = self._with_repair(lambda: self._parse(ref, _path_of(day), _EVENTS.validate_python))
        if any(event.cluster != cluster for event in events):
            raise Failure(f"the record's branch {_branch(ref)} has events of another cluster; see its git log")
        return sorted(events, key=lambda event: event.time)

    def append(self, additions: Mapping[tuple[str, str], Addition]) -> None:
        """Commit to each owner's and cluster's branch, and push. After a Failure, the heads must be read again."""
        tips = self.fetch()
        self._tips = None  # until the push is known to have landed whole
        commits = self._mirror.with_repair(
            lambda: [
                (_ref(owner, cluster), self._commit(tips.get(_ref(owner, cluster)), cluster, item))
                for (owner, cluster), item in additions.items()
            ]
        )
        self._push(commits)
        # Without refs, the commits would be garbage, and the next fetch would bring them back.
        run(self._git.folder, "update-ref", "--stdin", stdin="".join(f"update {ref} {new}\n" for ref, new in commits))
        self._tips = tips | dict(commits)
        self._mirror.collect_garbage()

    def _push(self, commits: Sequence[tuple[str, str]]) -> None:
        """Push all that can be pushed before raising, so that a branch that is refused stops no other."""
        errors = []
        for start in range(0, len(commits), _MOST_BRANCHES_IN_A_PUSH):
            try:
                self._remote.push_all(self._git, dict(commits[start : start + _MOST_BRANCHES_IN_A_PUSH]))
            except Failure as error:
                errors.append(error)
        if errors:
            raise errors[0]

    def fetch(self) -> dict[str, str]:
        """Return the branches' last commits. It fetches them at first, and after a push has failed."""
        if self._tips is None:
            self._mirror.fetch()
            rows = run(self._git.folder, "for-each-ref", "--format=%(refname) %(objectname)", _BRANCHES).splitlines()
            self._tips = dict(row.split() for row in rows)
        return self._tips

    def _with_repair(self, read: Callable[[], T]) -> T:
        """Return what `read` does. Where git fails, repair the mirror and read its branches anew."""
        self.fetch()
        try:
            return read()
        except GitFailure:
            self._tips = None
            self.fetch()
            return self._mirror.with_repair(read)

    def _commit(self, parent: str | None, cluster: str, addition: Addition) -> str:
        files = {_HEAD: _as_yaml(addition.head.model_dump(mode="json", exclude_defaults=True) | {"version": 1})}
        for path, events in _by_day(addition.events):
            earlier = self._git.read(f"{parent}:{path}").decode() if parent and self._git.has_file(parent, path) else ""
            files[path] = earlier + _as_yaml([event.model_dump(mode="json", exclude_defaults=True) for event in events])
        status = addition.head.status  # there is none where only events from before a rename have come
        commit, state = (status.commit, status.state) if status else (addition.events[-1].commit, "")
        # Only our own words go into the message, since forges act on mentions and issue numbers there.
        words = ", ".join(dict.fromkeys(event.type for event in addition.events)) or state
        return self._git.commit(parent, files, f"{cluster} at {commit[:8] or 'no commit'}: {words}")

    def _parse(self, ref: str, path: str, validate: Callable[[Any], T]) -> T:
        tip = self.fetch()[ref]
        name = f"{tip}:{path}"
        try:
            if self._git.size(name) <= _LARGEST_FILE and not _has_aliases(text := self._git.read(name)):
                return validate(yaml.load(text, yaml.CSafeLoader))
        except (yaml.YAMLError, ValueError, RecursionError):  # the second from pydantic, or for a date that is none
            pass
        except GitFailure:
            self._git.tree_of(tip)  # raises if the mirror is gone
            if self._git.has_file(tip, path):  # otherwise the branch is at fault, and no repair would help
                raise
        raise _unreadable(ref, path)


def _ref(owner: str, cluster: str) -> str:
    return f"{_BRANCHES}/{owner}/{cluster}"


def _branch(ref: str) -> str:
    return ref.removeprefix("refs/heads/")


def _unreadable(ref: str, path: str) -> Failure:
    remedy = "revert the commit that changed it, or upgrade if a later actuator wrote it"
    return Failure(f"{path} on the record's branch {_branch(ref)} cannot be read; {remedy}")


def _path_of(day: date) -> str:
    return f"events/{day:%Y-%m/%d}.yaml"


def _day_of(ref: str, path: str) -> date:
    if parts := _DAY.fullmatch(path):
        with suppress(ValueError):
            return date.fromisoformat("-".join(parts.groups()))
    raise _unreadable(ref, path)


def _by_day(events: Sequence[ClusterEvent]) -> Iterator[tuple[str, list[ClusterEvent]]]:
    days: dict[str, list[ClusterEvent]] = defaultdict(list)
    for event in events:
        days[_path_of(event.time.astimezone(UTC))].append(event)
    yield from days.items()


def _as_yaml(data: object) -> str:
    return yaml.dump(data, Dumper=yaml.CSafeDumper, default_flow_style=None, sort_keys=False, width=2**30)


def _has_aliases(text: bytes) -> bool:
    """Return whether a file could grow when read. We write none, but every agent can push here."""
    return b"*" in text and any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text, yaml.CSafeLoader))

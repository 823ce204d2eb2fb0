"""The lock file, which says which archive under charts/ answers each request for a chart.

A request is looked up as it is written, range and all. Reading therefore compares no versions and needs no program.
"""

import hashlib
import posixpath
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, NamedTuple

from pydantic import ConfigDict, Field

from actuator.model.errors import InvalidRepo, Position
from actuator.model.helm import ChartRef
from actuator.model.objects import dig
from actuator.model.spec import Spec
from actuator.source.tree import Tree, Type, Unreadable
from actuator.source.yaml.dump import dump
from actuator.source.yaml.parse import decode, parse
from actuator.source.yaml.placeholders import read_data, read_yaml
from actuator.source.yaml.validate import validate

CHARTS = "charts"
LOCK_FILE = f"{CHARTS}/vendor.lock"  # not .yaml, so that no release reads it as a manifest
_FORMAT = 1
_HEADER = "# Written by actuator vendor. Commit it with the archives beside it.\n"
_RESTORE_LOCK = (
    "restore it from git, or delete it and run actuator vendor, which takes the newest version in each range"
)
# A password may hold a bare /, so after user: a login runs to the last @. What is only a port stays.
_LOGIN = re.compile(r"(?:(?<=://)|^)(?:[^/:\[]*:(?!//|\d+/).*|[^/]*)@")


class ChartRequest(NamedTuple):
    """What identifies a ChartRef in the lock file."""

    kind: str
    url: str  # without credentials
    chart: str
    version: str  # as written


class Pin(Spec):
    """One request for a chart, and the archive that answers it."""

    model_config = ConfigDict(extra="ignore")

    kind: str
    url: str
    chart: str
    requested: str
    version: str  # as in the archive's Chart.yaml
    commit: str | None = None  # of a chart from git
    file: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._+-]*\.tgz$")]  # a name in charts/, never a path
    digest: Annotated[str, Field(pattern=r"^sha256:[0-9a-f]{64}$")]

    @property
    def request(self) -> ChartRequest:
        """What it answers."""
        return ChartRequest(self.kind, self.url, self.chart, self.requested)

    @property
    def path(self) -> str:
        """The archive's path from the root."""
        return f"{CHARTS}/{self.file}"


class _Stored(Spec):
    model_config = ConfigDict(extra="ignore")

    version: int
    charts: tuple[Pin, ...]


class Lock:
    """The pins of a repo."""

    def __init__(self, pins: Iterable[Pin] = ()) -> None:
        self.pins = {pin.request: pin for pin in pins}

    def find(self, ref: ChartRef) -> Pin | None:
        """Return the pin of a chart, or None if it is not vendored."""
        return self.pins.get(request_of(ref))

    def encode(self) -> str:
        """Return the text of the lock file."""
        pins = tuple(self.pins[request] for request in sorted(self.pins))
        return _HEADER + dump(_Stored(version=_FORMAT, charts=pins).dump())


def request_of(ref: ChartRef) -> ChartRequest:
    """Return what identifies a request in the lock file."""
    return ChartRequest(ref.kind, public_url(ref.url), ref.chart, ref.version)


def public_url(url: str) -> str:
    """Return a URL that may be shown and stored: without its login, its query, which may be a token, or a last /."""
    return _LOGIN.sub("", url, count=1).partition("?")[0].rstrip("/")


def dependency_ref(dependency: Mapping[str, Any]) -> ChartRef | None:
    """Return what an item of `dependencies` in Chart.yaml asks for, or None unless its repository is a server's URL."""
    url, name, version = (str(dependency.get(key) or "") for key in ("repository", "name", "version"))
    if url.startswith("oci://"):
        return ChartRef("oci", f"{url.rstrip('/')}/{name}", name, version or "*")
    if url.startswith(("http://", "https://")):
        return ChartRef("http", url, name, version or "*")
    return None


def digest_of(archive: bytes) -> str:
    """Return the digest of an archive, as the lock file has it."""
    return f"sha256:{hashlib.sha256(archive).hexdigest()}"


def archive_name(name: str, version: str, digest: str) -> str:
    """Return the name of an archive in charts/. Two servers may differ on one version, so it has part of the digest."""
    return f"{name}-{version}-{digest.removeprefix('sha256:')[:12]}.tgz"


def read_lock(tree: Tree) -> Lock:
    """Return a tree's pins, which are none without a lock file. Raises InvalidRepo."""
    where = Position(LOCK_FILE)
    try:
        path = _find_file(tree, LOCK_FILE)
        if path is None:
            return Lock()
        documents = parse(decode(read_yaml(tree, path), LOCK_FILE, {}), LOCK_FILE)
    except Unreadable as error:
        raise InvalidRepo(where.diagnostic((), error.problem, error.remedy)) from None
    if len(documents) != 1:
        raise InvalidRepo(where.diagnostic((), f"it holds {len(documents)} documents, not one", _RESTORE_LOCK))
    return _decode(*documents[0])


def _decode(value: Any, where: Position) -> Lock:
    version = dig(value, "version")
    if isinstance(version, int) and version > _FORMAT:
        raise InvalidRepo(where.diagnostic(("version",), "a later release wrote this file", "upgrade actuator"))
    try:
        pins = validate(_Stored, value, where).charts
    except InvalidRepo as error:
        first = error.errors[0]
        problem = f"the lock file is damaged at {first.field or 'its start'}"
        raise InvalidRepo(first.where.diagnostic((), problem, _RESTORE_LOCK)) from None
    lock = Lock(pins)
    for number, pin in enumerate(pins):
        if lock.pins[pin.request] != pin:  # as after a merge that kept both sides
            raise InvalidRepo(where.diagnostic(("charts", number), f"{pin.chart} is pinned twice", "remove one entry"))
    return lock


def read_pinned(tree: Tree, pin: Pin) -> bytes:
    """Return the archive of a pin. Raises InvalidRepo where it is missing, or is not what was pinned."""
    where, remedy = Position(pin.path, 0), "run actuator vendor to fetch it again, and commit it"
    try:
        path = _find_file(tree, pin.path)
        if path is None:
            problem = f"{LOCK_FILE} names it, but it is missing"
            raise InvalidRepo(where.diagnostic((), problem, f"{remedy} (.gitignore may hide it)"))
        archive = read_data(tree, path)
    except Unreadable as error:
        raise InvalidRepo(where.diagnostic((), error.problem, error.remedy)) from None
    if digest_of(archive) != pin.digest:
        raise InvalidRepo(where.diagnostic((), f"its digest is not the one in {LOCK_FILE}", remedy))
    return archive


def _find_file(tree: Tree, relative: str) -> str | None:
    """Return the real path of a file in charts/, or None if there is none. Raises Unreadable."""
    if tree.entries(tree.root).get(CHARTS) in (None, Type.FILE):
        return None
    folder, kind = tree.find(tree.root, CHARTS)
    name = posixpath.basename(relative)
    if kind is not Type.FOLDER or name not in tree.entries(folder):
        return None
    path, kind = tree.find(folder, name)
    if kind is not Type.FILE:
        raise Unreadable("it is a folder", "remove it, and run actuator vendor")
    return path

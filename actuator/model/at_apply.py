"""Releases that are rendered at apply, because their output depends on a cluster, on a key or on chance.

The plan has a preview of such a release, with `PLACEHOLDER` in the fields that it cannot know. The reconciler renders
the release once for each change, and keeps the result in the cluster. See `steps/renders.py`.
"""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from actuator.model.objects import Body, Manifest, ObjectId
from actuator.model.step import Blocker

PLACEHOLDER = "knownAtApply"  # which is valid as base64, and as a label's value


class Lookup(NamedTuple):
    """A call of Helm's `lookup`. With no name, it lists."""

    api_version: str
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace or '*'}/{self.name or '*'}"


Found = Mapping[Lookup, Body]  # empty for an object that does not exist


@dataclass(frozen=True, eq=False)
class ReleaseAtApply:
    """How to render one release for one cluster."""

    release: Manifest
    version: str  # changes with all that goes into it from git
    preview: Mapping[ObjectId, Manifest]
    # The Secrets whose values the preview lacks: each as git has it, encrypted, or None if only the cluster has it.
    secrets: Mapping[ObjectId, Manifest | None]
    optional: Set[ObjectId]  # among those
    # Takes those Secrets, whether this is an install, and the answers so far. Returns the objects, or else the next
    # lookup that needs an answer. Raises InvalidRepo. It runs helm, and depends on nothing but its arguments.
    render: Callable[[Mapping[ObjectId, Body], bool, Found], Mapping[ObjectId, Body] | Lookup] = field(repr=False)

    @property
    def cluster_secrets(self) -> list[ObjectId]:
        """Return the Secrets that git does not have, and that may therefore change with no commit."""
        return [key for key, in_git in self.secrets.items() if in_git is None]


class FilledIn(NamedTuple):
    """An object that a cluster's render has otherwise than the preview."""

    preview: Body
    rendered: Body


@dataclass(frozen=True)
class KeptRender:
    """A release as it was rendered for one cluster. It holds secret values."""

    app: str
    version: str
    is_install: bool
    renewals: int  # how often a Secret in the cluster has had it rendered again at this version
    secrets_hash: str = field(repr=False)  # of those Secrets' values
    objects: Mapping[ObjectId, FilledIn] = field(repr=False)
    absent: Set[ObjectId] = frozenset()  # in the preview, and not in this render
    resource_version: str = ""  # of the Secret that keeps it


@dataclass(frozen=True)
class Renders:
    """What a cluster has of its releases that are rendered at apply, by app."""

    kept: Mapping[str, KeptRender] = field(default_factory=dict)
    outdated: Set[str] = frozenset()  # a Secret in the cluster has changed since
    failures: Mapping[str, Blocker] = field(default_factory=dict)  # why a render could not be made
    may_render: bool = False  # a dry run renders nothing, and shows the writes that would follow

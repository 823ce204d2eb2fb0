"""What all the clusters of one process share: its file descriptors, and the bound on credential plugins.

Every connection is a file descriptor. Half of them, and at most 1,024, are kept for requests, which bounds how many
clusters are worked on at once. The rest go to watches, cluster by cluster, for as long as they last.
"""

import asyncio
import resource
from collections.abc import Hashable
from contextlib import suppress
from typing import Protocol

REQUESTS_PER_CLUSTER = 20  # more than are written at once, so that the Lease never waits behind writes
_CLUSTERS_AT_ONCE = 16
PLUGINS_AT_ONCE = 16
# For each cluster at once: its requests, as many idle connections, and first requests to clusters that do not answer.
_DESCRIPTORS_PER_TURN = 64
# Renewing a watch costs about 2 ms of CPU. At the usual rate, this many take under 1% of a core.
_WATCHES_AT_USUAL_RATE = 250
_OTHER_DESCRIPTORS = 128  # git, plugins and the web server
_WANTED_DESCRIPTORS = (65_536, 10_240)  # macOS may refuse the first, whatever its hard limit


class IdleConnections(Protocol):
    """Connections that no request is using."""

    def hang_up(self) -> None:
        """Close them."""


def raise_descriptor_limit() -> int:
    """Raise the soft limit on open files towards the hard one, as Go programs do, and return it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return _WANTED_DESCRIPTORS[0]
    for wanted in _WANTED_DESCRIPTORS:
        allowed = max(soft, wanted if hard == resource.RLIM_INFINITY else min(wanted, hard))
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
            return allowed
    return soft


class Limits:
    """Shares out a number of file descriptors."""

    def __init__(self, descriptors: int = 1024) -> None:
        self.descriptors = descriptors
        self.clusters_at_once = max(1, min(_CLUSTERS_AT_ONCE, descriptors // 2 // _DESCRIPTORS_PER_TURN))
        self.plugins = asyncio.Semaphore(PLUGINS_AT_ONCE)
        self._most_watches = descriptors - self.clusters_at_once * _DESCRIPTORS_PER_TURN - _OTHER_DESCRIPTORS
        self._watch_count = 0
        self._watches: dict[Hashable, int] = {}
        self._idle: dict[IdleConnections, int] = {}  # how many of each, from the longest idle on
        self._was_short = self._was_told = False

    def claim_watches(self, cluster: Hashable, count: int) -> bool:
        """Set how many watches a cluster has, and return whether it may. If it may not, it has none."""
        self._watch_count -= self._watches.pop(cluster, 0)
        if count > max(0, self._most_watches - self._watch_count):
            self._was_short = True
            return False
        if count:
            self._watch_count += count
            self._watches[cluster] = count
        return True

    @property
    def watch_stretch(self) -> float:
        """Return how many times longer than usual a watch lasts, so that renewals cost no more in a large fleet.

        One watch on each cluster is a probe, and is never stretched: see `WatchingReader`.
        """
        return max(1, self._watch_count / _WATCHES_AT_USUAL_RATE)

    def take_shortage(self) -> bool:
        """Return true once, after the first cluster was refused its watches."""
        is_news, self._was_told = self._was_short and not self._was_told, self._was_short
        return is_news

    def note_busy(self, connections: IdleConnections) -> None:
        """Note that connections are in use again, or closed."""
        self._idle.pop(connections, None)

    def note_idle(self, connections: IdleConnections, count: int) -> None:
        """Note that connections are idle, and close the longest idle ones if there are too many."""
        self._idle[connections] = count
        while sum(self._idle.values()) > self.clusters_at_once * REQUESTS_PER_CLUSTER:
            oldest = next(iter(self._idle))
            del self._idle[oldest]
            oldest.hang_up()

"""Where a repo is kept. Two repos may share their name and their history, as a fork does, but not their address.

An address is the repo's path on its git server, like `acme/fleet`, then `//` and its folder if that is not the top.
It has no scheme or host, so that SSH, HTTPS and a cluster's own name for the server all give the same one.
"""

import posixpath
import re
from typing import NamedTuple

from actuator.source.checkout import Checkout, LocalCheckout

_UNPUBLISHED = "local:"  # before the path on this machine of a repo that has no remote
_SERVER = re.compile(r"^([a-z+]+://[^/]*|[^/]*:)")
# Bitbucket and Azure DevOps have these in a repo's path for one of SSH and HTTPS only.
_PROTOCOL_PARTS = re.compile(r"^(scm|v3)/|_git/|/?\.git$")


class Address(NamedTuple):
    """A checkout's address, and the one that it had or would have with no remote."""

    text: str = ""  # empty where nothing tells
    local: str = ""

    def is_at(self, other: str) -> bool:
        """Return whether another address leads to this checkout, or to its remote."""
        return plain(other) in (plain(self.text), plain(self.local))

    def may_publish(self, other: str) -> bool:
        """Return whether this has a remote and the other address had none, as before a repo's first push."""
        is_same_folder = folder_of(other) == folder_of(self.text)
        return is_same_folder and other.startswith(_UNPUBLISHED) and not self.text.startswith(_UNPUBLISHED)


def address_of(checkout: Checkout) -> Address:
    """Return a checkout's address. It contacts no server."""
    top = str(checkout.top) if isinstance(checkout, LocalCheckout) else ""
    folder = f"//{checkout.root}" if checkout.root else ""
    local = f"{_UNPUBLISHED}{_path(top)}{folder}" if top else ""
    if (remote := checkout.remote) is None:
        return Address(local, local)
    url = remote.url.lower()
    return Address(_path(_SERVER.sub("", url) if _SERVER.match(url) else posixpath.join(top, url)) + folder, local)


def plain(address: str) -> str:
    """Return an address without the mark of a repo that has no remote."""
    return address.removeprefix(_UNPUBLISHED)


def folder_of(address: str) -> str:
    """Return the folder in the repo that an address names."""
    return address.partition("//")[2]


def _path(path: str) -> str:
    return _PROTOCOL_PARTS.sub("", posixpath.normpath(path.lower()).strip("/"))

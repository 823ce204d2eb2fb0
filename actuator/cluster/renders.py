"""Keeps each release's render in a Secret, since it holds generated passwords and the values of other Secrets."""

import base64
import gzip
import json
import zlib
from dataclasses import replace

from actuator.cluster.api import Api
from actuator.cluster.errors import ApiError
from actuator.cluster.lease import ensure_system_namespace
from actuator.model import well_known
from actuator.model.at_apply import FilledIn, KeptRender
from actuator.model.errors import Failure
from actuator.model.objects import Body, ObjectId, dig, digest

_PATH = f"/api/v1/namespaces/{well_known.SYSTEM_NAMESPACE}/secrets"
_RENDER_OF = "actuator.dev/render-of"  # the owner
_KEY = "render.json.gz"
_VERSION = 1


async def read_renders(api: Api, owner: str) -> dict[str, KeptRender]:
    """Return an owner's renders, by app. Raises Failure for one that cannot be read, which is never taken for none."""
    secrets = await api.list(_PATH, {"labelSelector": f"{_RENDER_OF}={owner}"})
    return {render.app: render for render in map(_from_secret, secrets)}


async def write_render(api: Api, owner: str, render: KeptRender) -> KeptRender:
    """Store a render in the place of the one whose resourceVersion it has. Raises ApiError, or Failure if overtaken."""
    metadata = {
        "name": _name(owner, render.app),
        "resourceVersion": render.resource_version,
        "labels": {_RENDER_OF: owner},
        "annotations": {"actuator.dev/app": render.app},
    }
    data = {_KEY: base64.b64encode(gzip.compress(encode(render), mtime=0)).decode()}
    if not render.resource_version:
        await ensure_system_namespace(api)
    try:
        written = await api.save(_PATH, {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data})
    except ApiError as error:
        if error.status != 409:
            raise
        # The conflict may be with our own first try, whose answer was lost.
        written = await api.get(f"{_PATH}/{metadata['name']}") or {}
        if written.get("data") != data:
            raise Failure(f"another writer has rendered {render.app}; the next sync starts from that") from None
    return replace(render, resource_version=written["metadata"]["resourceVersion"])


async def delete_render(api: Api, owner: str, render: KeptRender) -> None:
    """Delete a render, unless someone has stored another since."""
    options = {"preconditions": {"resourceVersion": render.resource_version}}
    try:
        await api.request("DELETE", f"{_PATH}/{_name(owner, render.app)}", options)
    except ApiError as error:
        if error.status not in (404, 409):
            raise


def _name(owner: str, app: str) -> str:
    return f"render-{owner}-{digest(app)[:10]}"


def _from_secret(secret: Body) -> KeptRender:
    metadata = secret["metadata"]
    try:
        render = decode(gzip.decompress(base64.b64decode(dig(secret, "data", _KEY) or "")))
    except (ValueError, KeyError, TypeError, OSError, EOFError, zlib.error):
        raise Failure(
            f"a render is damaged; delete Secret {well_known.SYSTEM_NAMESPACE}/{metadata['name']}, and the next sync "
            "will render that release again, with the values that it has"
        ) from None
    return replace(render, resource_version=metadata["resourceVersion"])


def encode(render: KeptRender) -> bytes:
    """Return a render as it is stored."""
    stored = {
        "version": _VERSION,
        "app": render.app,
        "releaseVersion": render.version,
        "isInstall": render.is_install,
        "renewals": render.renewals,
        "secretsHash": render.secrets_hash,
        "objects": [{"id": key, **item._asdict()} for key, item in sorted(render.objects.items())],
        "absent": sorted(render.absent),
    }
    return json.dumps(stored).encode()


def decode(content: bytes) -> KeptRender:
    """Return a stored render. Raises Failure for one of a later version."""
    stored = json.loads(content)
    if stored["version"] > _VERSION:
        raise Failure("a later version of actuator has stored a render; upgrade this one")
    return KeptRender(
        stored["app"],
        stored["releaseVersion"],
        stored["isInstall"],
        stored["renewals"],
        stored["secretsHash"],
        {ObjectId(*item["id"]): FilledIn(item["preview"], item["rendered"]) for item in stored["objects"]},
        frozenset(ObjectId(*key) for key in stored["absent"]),
    )

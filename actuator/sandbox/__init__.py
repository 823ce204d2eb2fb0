"""Real Kubernetes clusters on this machine, for trying things out and for tests."""

import json
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, get_args

from actuator.model.errors import UsageError
from actuator.sandbox import kind, local
from actuator.sandbox.shape import ClusterShape, SimulatedNode

__all__ = ["ClusterShape", "Provider", "SimulatedNode", "down", "up"]

Provider = Literal["local", "kind"]
_STATE_FILE = "sandbox.json"


def up(folder: Path, clusters: Sequence[ClusterShape], provider: Provider = "local", tied: bool = False) -> Path:
    """Start the clusters, and return the path of their kubeconfig. If they fail to start, nothing is left behind.

    A `tied` local sandbox stops when this process ends, even if it is killed.
    """
    if _provider_of(folder):
        stop = f"actuator sandbox down --dir {shlex.quote(str(folder))}"
        raise UsageError(f"{folder} already holds a sandbox; choose another --dir, or delete it with {stop}")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is in use, and sandbox down would delete it; choose another --dir")
    folder = folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    (folder / ".gitignore").write_text("*\n")
    (folder / _STATE_FILE).write_text(json.dumps({"provider": provider}))
    try:
        if provider == "kind":
            kind.up(folder, clusters)
        else:
            local.up(folder, clusters, tied)
    except BaseException:  # Ctrl-C too
        down(folder)
        raise
    return folder / "kubeconfig"


def down(folder: Path) -> bool:
    """Stop the clusters and delete the folder. Return False if the folder holds no sandbox."""
    provider = _provider_of(folder)
    if provider is None:
        return False
    if provider == "kind":
        kind.down(folder.absolute())
    else:
        local.down(folder.absolute())
    shutil.rmtree(folder)
    return True


def _provider_of(folder: Path) -> Provider | None:
    """Return the provider of the sandbox in a folder, or None if it holds none.

    Other tools have a sandbox.json too, and `down` deletes the folder, so only exactly what `up` writes counts.
    """
    try:
        state = json.loads((folder / _STATE_FILE).read_bytes())
    except (OSError, ValueError):
        return None
    providers: tuple[Provider, ...] = get_args(Provider)
    return next((provider for provider in providers if state == {"provider": provider}), None)

"""The kind provider, for machines with Docker. Nodes get their labels; their size is the machine's."""

import secrets
import shutil
from collections.abc import Sequence
from pathlib import Path

from actuator.model.errors import Failure
from actuator.process import Process
from actuator.sandbox.shape import ClusterShape
from actuator.source.yaml.dump import dump
from actuator.source.yaml.parse import parse

_SECONDS = 3600  # the first cluster downloads a node's image
_CREATED = "kind-clusters"  # a file of cluster names, each written before its cluster is created


def up(folder: Path, clusters: Sequence[ClusterShape]) -> None:
    """Create a kind cluster for each shape, and write a kubeconfig whose contexts have the shapes' names."""
    if not shutil.which("kind"):
        raise Failure("kind is not on PATH; install it, or use --provider local")
    kubeconfig = folder / "kubeconfig"
    # A random prefix, so that `down` can never delete a cluster that someone else made.
    prefix = f"actuator-{secrets.token_hex(3)}-"
    for cluster in clusters:
        with (folder / _CREATED).open("a") as created:
            print(prefix + cluster.name, file=created)
        options = ["--name", prefix + cluster.name, "--kubeconfig", str(kubeconfig), "--wait", "3m"]
        _kind("create", "cluster", *options, "--config", "-", stdin=_config(cluster))
    content = parse(kubeconfig.read_text(), str(kubeconfig))[0].value
    for context in content["contexts"]:
        context["name"] = context["name"].removeprefix(f"kind-{prefix}")
    kubeconfig.write_text(dump({**content, "current-context": clusters[0].name}))


def down(folder: Path) -> None:
    """Delete the kind clusters that `up` created."""
    if not (folder / _CREATED).exists():
        return
    for name in (folder / _CREATED).read_text().split():
        _kind("delete", "cluster", "--name", name, "--kubeconfig", str(folder / "kubeconfig"))


def _config(cluster: ClusterShape) -> str:
    if len(cluster.nodes) == 1:  # kind lets pods onto a control plane only when it is alone
        nodes = [{"role": "control-plane", "labels": cluster.nodes[0].labels}]
    else:
        nodes = [{"role": "control-plane"}, *({"role": "worker", "labels": node.labels} for node in cluster.nodes)]
    networking = {"apiServerAddress": "127.0.0.1"}
    return dump({"apiVersion": "kind.x-k8s.io/v1alpha4", "kind": "Cluster", "networking": networking, "nodes": nodes})


def _kind(*args: str, stdin: str = "") -> None:
    result = Process(["kind", *args]).finish(_SECONDS, stdin.encode())
    if result.returncode:
        raise Failure(f"kind {args[0]} cluster failed: {result.stderr.decode(errors='replace').strip()[-500:]}")

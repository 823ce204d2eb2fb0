"""The commands sandbox up, sandbox down and demo."""

from pathlib import Path
from typing import Annotated

import typer

from actuator.cli.options import option
from actuator.sandbox import Provider
from actuator.sandbox import down as stop
from actuator.sandbox import up as start
from actuator.sandbox.shape import parse_shapes
from actuator.views.terminal import note, say

sandbox = typer.Typer(help="Real Kubernetes clusters on this machine.", no_args_is_help=True)

Dir = Annotated[Path, option("--dir", "The sandbox's own folder.")]
ProviderOption = Annotated[Provider, option("--provider", "local needs no Docker.")]
_NODE = "A node, like wlc-1:cpu=4,memory=8Gi,label:pool=spot. Can be repeated."
Nodes = Annotated[list[str] | None, option("--node", _NODE, metavar="NODE")]


@sandbox.command()
def up(
    names: Annotated[list[str] | None, typer.Argument(help="The clusters; otherwise wlc-1 and wlc-2.")] = None,
    node: Nodes = None,
    provider: ProviderOption = "local",
    folder: Dir = Path(".sandbox"),
) -> None:
    """Start clusters, and print the path of their kubeconfig."""
    shapes = parse_shapes(names or ["wlc-1", "wlc-2"], node or [])
    note(f"Starting {', '.join(shape.name for shape in shapes)}...")
    say(start(folder, shapes, provider))


@sandbox.command()
def down(folder: Dir = Path(".sandbox")) -> None:
    """Stop the clusters, and delete the sandbox's folder."""
    note("Stopped." if stop(folder) else f"There is no sandbox in {folder.absolute()}; name its folder with --dir.")


def demo(
    keep: Annotated[bool, option("--keep", "Leave the clusters and the repo in place.")] = False,
    provider: ProviderOption = "local",
) -> None:
    """Show the whole loop on real local clusters."""
    from actuator.sandbox.demo import run_demo

    run_demo(provider, keep)

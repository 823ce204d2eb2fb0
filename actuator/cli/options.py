"""Options that several commands share. Each option also reads ACTUATOR_<NAME>."""

import re
from typing import Annotated, Any, Literal

import typer

_UNITS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


def option(flag: str, text: str, *short: str, **more: Any) -> Any:
    variable = "ACTUATOR_" + flag.lstrip("-").replace("-", "_").upper()
    return typer.Option(flag, *short, help=text, envvar=variable, show_envvar=False, **more)


def duration(flag: str, text: str) -> Any:
    return option(flag, text, parser=_seconds, metavar="DURATION")


def _seconds(text: str | float) -> float:
    if match := re.fullmatch(r"(\d+(?:\.\d+)?)(|ms|s|m|h|d)", str(text)):
        return float(match[1]) * _UNITS[match[2]]
    raise typer.BadParameter(f"{text} is not a duration; write it like 30s, 5m or 2h")


Repo = Annotated[str, option("--repo", "A folder or a git URL.", metavar="PATH|URL")]
Branch = Annotated[str | None, option("--branch", "The branch to read, instead of the default one.")]
Folder = Annotated[str, option("--path", "The folder inside the repo.", show_default=False)]
Rev = Annotated[str | None, option("--rev", "Read this revision instead of the working tree.")]
Output = Annotated[Literal["text", "json"], option("--output", "The format.", "-o")]
Kubeconfig = Annotated[str | None, option("--kubeconfig", "Otherwise $KUBECONFIG, or ~/.kube/config.")]
Targets = Annotated[list[str] | None, option("--target", "Only this SyncTarget. Can be repeated.")]
RequestTimeout = Annotated[float, duration("--request-timeout", "The deadline of each request to a cluster.")]
LeaseDuration = Annotated[float, duration("--lease-duration", "How long a dead writer blocks a cluster.")]

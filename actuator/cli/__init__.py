"""The command line. Commands import what reaches clusters only when they run, so the others start fast."""

import sys
from typing import Annotated

import typer

from actuator import __version__
from actuator.cli import audit, decide, plan, run, sandbox, start, sync
from actuator.model.errors import ActuatorError, InvalidRepo, UsageError, counted
from actuator.views.terminal import note

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

_PANELS = {
    "Write a repo": (start.init, plan.validate, start.schema, plan.plan, plan.render),
    "Review and audit": (audit.diff, audit.explain, audit.history, audit.report),
    "Reach clusters": (sync.sync, run.run, sync.status, sync.approve),
    "Decide": (decide.observe, decide.decide),
    "Try it out": (sandbox.demo,),
}
for _panel, _commands in _PANELS.items():
    for _command in _commands:
        app.command(rich_help_panel=_panel)(_command)
app.add_typer(sandbox.app, name="sandbox", rich_help_panel="Try it out")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"actuator {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Place Kubernetes workloads on many clusters, with git as the only hub."""


def main(arguments: list[str] | None = None) -> None:
    """Always ends by raising SystemExit."""
    try:
        app(arguments, prog_name="actuator")
    except InvalidRepo as error:
        note(error)
        note(f"{counted(len(error.errors), 'error')}; nothing was changed", "red")
        sys.exit(2)
    except ActuatorError as error:
        note(f"error: {error}", "red")
        sys.exit(2 if isinstance(error, UsageError) else 1)

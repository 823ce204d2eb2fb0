"""vendor: the one command that contacts the servers that a repo names."""

from typing import Annotated

import typer

from actuator import vendor as vendoring
from actuator.cli.options import Branch, Folder, Output, Repo, Rev, option
from actuator.model.errors import UsageError
from actuator.snapshot import Snapshots
from actuator.source.charts.lock import CHARTS
from actuator.source.checkout import LocalCheckout, open_checkout
from actuator.vendor import ChartState
from actuator.views.as_json import say_json
from actuator.views.terminal import note
from actuator.views.vendor import chart_json, show_charts


def vendor(
    repo: Repo = ".",
    branch: Branch = None,
    path: Folder = "",
    rev: Rev = None,
    update: Annotated[bool, option("--update", "Move each chart to the newest version in its range.")] = False,
    check: Annotated[bool, option("--check", "Fetch and write nothing, and fail if charts/ is out of date.")] = False,
    output: Output = "text",
) -> None:
    """Fetch the charts that HelmReleases ask for into charts/."""
    if check and update:
        raise UsageError("--check is offline, so it cannot look for newer versions; leave out --check or --update")
    checkout = open_checkout(repo, branch, path)
    if check:
        commit = checkout.resolve(rev) if rev else None
        charts = vendoring.check(checkout.tree(commit), Snapshots(checkout).chart_refs(commit))
    elif isinstance(checkout, LocalCheckout) and not (rev or branch):
        charts = vendoring.vendor(checkout.tree(None), checkout.folder, Snapshots(checkout).chart_refs(None), update)
        if charts and checkout.is_ignored(f"{CHARTS}/chart.tgz"):
            note("Git ignores the archives; add !/charts/ and !/charts/*.tgz to .gitignore.", "yellow")
    else:
        raise UsageError("vendor writes to a working tree; leave out --rev and --branch, and give --repo a folder")
    if output == "json":
        say_json({"charts": [chart_json(chart) for chart in charts]})
    else:
        show_charts(charts)
    states = {chart.state for chart in charts} - {ChartState.CURRENT}
    if ChartState.FAILED in states:
        raise typer.Exit(1)
    if states and check:
        note("The charts are out of date; run actuator vendor, and commit charts/.", "red")
        raise typer.Exit(2)
    if states:
        note("Next: review the change with actuator diff, and commit charts/.")

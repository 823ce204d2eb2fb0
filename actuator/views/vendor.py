"""Shows how the vendored charts stand."""

from collections.abc import Sequence

from actuator.model.objects import Body
from actuator.model.words import counted
from actuator.vendor import ChartState, ChartStatus
from actuator.views.terminal import note, say


def chart_json(chart: ChartStatus) -> Body:
    """Return a chart's state as JSON. What is not known of it is null."""
    request, pin = chart.request, chart.pin
    return {
        "state": chart.state.value,
        "kind": request and request.kind,
        "url": request and request.url,
        "chart": request and request.chart,
        "requested": request and request.version,
        "version": pin and pin.version,
        "commit": pin and pin.commit,
        "archive": pin and pin.path,
        "digest": pin and pin.digest,
        "file": chart.where.file,
        "line": chart.where.line,
        "detail": chart.detail,
    }


def show_charts(charts: Sequence[ChartStatus]) -> None:
    """Print a line for each chart that is not current, and count the rest."""
    for chart in charts:
        if chart.state is ChartState.FAILED:
            note(f"{chart.where}: {_subject(chart)} was not fetched: {chart.detail}", "red")
        elif chart.state is not ChartState.CURRENT:
            say(_line(chart))
    current = sum(chart.state is ChartState.CURRENT for chart in charts)
    if current or not charts:
        say(f"{counted(current, 'chart')} up to date")


def _line(chart: ChartStatus) -> str:
    line = f"{chart.state}: {_subject(chart)}"
    if chart.state in (ChartState.MISSING, ChartState.CHANGED):
        line += f", asked for at {chart.where}"
    elif chart.pin:
        line += f", version {chart.pin.version}"
    return f"{line} ({chart.detail})" if chart.detail else line


def _subject(chart: ChartStatus) -> str:
    request = chart.request
    return f"{request.chart} {request.version} from {request.url}" if request else chart.where.file

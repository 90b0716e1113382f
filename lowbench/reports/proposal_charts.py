"""The curves of proposers."""

from collections.abc import Sequence

from lowbench.reports.charts import Chart, Line, Panel
from lowbench.store.records import Result

MOST_LINES = 12

_AXES = {"iou": "IoU, with 1,000 boxes", "boxes": "Boxes, at IoU 0.7"}


def overall(results: Sequence[Result]) -> Chart:
    return Chart("", [_panel(results, axis, None) for axis in _AXES])


def by_slice(results: Sequence[Result], names: Sequence[str]) -> list[Chart]:
    return [Chart("", [_panel(results, axis, name) for name in names], columns=4) for axis in _AXES]


def _panel(results: Sequence[Result], axis: str, slice_name: str | None) -> Panel:
    """A model keeps its colour, and what comes before it sets the dashes."""
    shown = results[:MOST_LINES]
    models = list(dict.fromkeys(result.control or result.run for result in shown))
    inputs = sorted({()} | {_before(result) for result in shown})
    lines = []
    for result in sorted(shown, key=lambda each: (models.index(each.control or each.run), _before(each))):
        columns = (result.slices[slice_name] if slice_name else result).curves[axis]
        style = (models.index(result.control or result.run), inputs.index(_before(result)))
        lines.append(Line(result.name, columns[axis], columns["detection_rate"], *style, run=result.run))
    title = f"{slice_name.partition('=')[2]} (n = {results[0].slices[slice_name].images:,})" if slice_name else ""
    ticks = [(10.0**power, f"{10**power:,}") for power in range(4)] if axis == "boxes" else []
    return Panel(title, _AXES[axis], "Detection rate (%)", lines, ticks, log_x=axis == "boxes")


def _before(result: Result) -> tuple[str, ...]:
    return tuple(stage.label for stage in result.stages[:-1])

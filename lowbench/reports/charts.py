"""Line charts, described as plain data, so that one that was drawn before need not be drawn again."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from lowbench.common import digests
from lowbench.common.memo import Memo

_DASHES = ("-", "--", ":", "-.")

Values = Sequence[float | None]


class Line(msgspec.Struct, frozen=True):
    """Values are fractions, and are drawn in percent."""

    label: str
    x: Values
    y: Values
    colour: int
    dash: int = 0
    band: tuple[Values, Values] | None = None
    run: str | None = None
    """The one that it shows, for a page to link to."""


class Panel(msgspec.Struct, frozen=True):
    title: str
    x_label: str
    y_label: str
    lines: list[Line]
    ticks: Sequence[tuple[float, str]] = ()
    log_x: bool = False


class Chart(msgspec.Struct, frozen=True):
    title: str
    panels: list[Panel]
    columns: int = 2
    name: str = ""
    """Of its file."""


def draw(chart: Chart, file_format: str) -> bytes:
    code = [digests.of_file(Path(__file__).with_name(name)) for name in ("charts.py", "canvas.py")]
    memo = Memo("charts", digests.of_value(chart, file_format, code), bytes)
    return memo.get() or memo.put(_draw(chart, file_format))


def _draw(chart: Chart, file_format: str) -> bytes:
    from matplotlib.figure import Figure

    from lowbench.reports import canvas

    columns = min(chart.columns, len(chart.panels))
    rows, width = -(-len(chart.panels) // columns), 4.2 if columns < 3 else 2.7
    keys = {}
    with canvas.settings():
        figure = Figure(figsize=(width * columns, 0.72 * width * rows + 0.9), layout="constrained")
        grid = figure.subplots(rows, columns, squeeze=False, sharey=True).ravel()
        for axes in grid[len(chart.panels) :]:
            axes.remove()
        for axes, panel in zip(grid, chart.panels, strict=False):
            for line in panel.lines:
                x, colour = np.array(line.x, float), canvas.COLOURS[line.colour % len(canvas.COLOURS)]
                [keys[line.label]] = axes.plot(
                    x,
                    100 * np.array(line.y, float),
                    color=colour,
                    linestyle=_DASHES[line.dash % len(_DASHES)],
                    marker=canvas.MARKERS[line.colour % len(canvas.MARKERS)],
                    fillstyle="none" if line.dash else "full",
                    markersize=4,
                    linewidth=1.3,
                )
                if line.band:
                    axes.fill_between(x, *100 * np.array(line.band, float), color=colour, alpha=0.12, linewidth=0)
            axes.set(title=panel.title, xlabel=panel.x_label, ylabel=panel.y_label)
            axes.set_xscale("log" if panel.log_x else "linear")
            if panel.ticks:
                axes.set_xticks([place for place, _ in panel.ticks], [label for _, label in panel.ticks])
                axes.minorticks_off()
            axes.grid(color="#eeeeee")
            axes.spines[["top", "right"]].set_visible(False)
        figure.suptitle(chart.title)
        across = max(1, min(len(keys), int(11 * width * columns / (max(map(len, keys), default=0) + 6))))
        figure.legend(keys.values(), keys, loc="outside lower center", ncols=across, frameon=False, handlelength=3)
        return canvas.content(figure, file_format)

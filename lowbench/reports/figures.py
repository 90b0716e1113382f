"""Comparisons as forest plots."""

from collections.abc import Sequence
from typing import Literal

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from lowbench.reports import canvas, comparison_tables, wording
from lowbench.results.comparisons import Comparison, Difference
from lowbench.scoring.protocols import PROTOCOLS

# Colour, marker and fill, so that the verdicts differ in grey and to colour-blind readers too.
_STYLES: dict[str, tuple[str, str, Literal["full", "none"]]] = {
    "better": ("#0072b2", "^", "full"),
    "worse": ("#d55e00", "v", "full"),
    "unclear": ("#555555", "o", "none"),
    "no verdict": ("#aaaaaa", "x", "none"),
}

Panel = tuple[str, str, list[tuple[str, Difference] | None]]
"""A title, the axis's label, and rows. None leaves a gap."""


def forest(comparisons: Sequence[Comparison], metric: str | None, is_pair: bool, file_format: str) -> bytes:
    groups = comparison_tables.by_model(comparisons)
    panels = [_panel(group, metric, is_pair) for group in groups]
    heights = [0.22 * len(rows) + 1.0 for *_, rows in panels]
    with canvas.settings():
        figure = Figure(figsize=(7, sum(heights) + 0.4), layout="constrained")
        for axes, panel in zip(
            figure.subplots(len(panels), squeeze=False, height_ratios=heights)[:, 0], panels, strict=True
        ):
            _draw(axes, *panel)
        keys = [
            Line2D([], [], color=c, marker=m, fillstyle=f, linestyle="", label=name)
            for name, (c, m, f) in _STYLES.items()
        ]
        if any(row and row[1].left_out for *_, rows in panels for row in rows):
            keys.append(Line2D([], [], color="#555555", marker="|", linestyle="", label="without thin classes"))
        figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
        return canvas.content(figure, file_format)


def _panel(group: list[Comparison], wanted: str | None, is_pair: bool) -> Panel:
    first = group[0]
    protocol = PROTOCOLS[first.board.protocol]
    metric = wanted if wanted in protocol.headline else protocol.slice_metric
    rows: list[tuple[str, Difference] | None] = []
    if is_pair:
        title = f"{first.b.name} against {first.a.name}"
        rows.append((f"All ({first.images:,} images)", first.metrics[metric]))
        for groups in filter(None, (first.slices, first.classes)):
            rows.append(None)
            found = ((f"{name} ({each.images:,})", each.metrics[metric]) for name, each in groups.items())
            rows += [row for row in found if row[1].delta is not None]
    else:
        title = first.model
        for each in group:
            label = f"{comparison_tables.variant(each, 'b')} against {comparison_tables.variant(each, 'a')}"
            rows.append((label, each.metrics[metric]))
    axis = f"Difference in {wording.METRIC_NAMES[metric]} (points), with simultaneous 95% intervals"
    lines = [title, f"{first.board.title}, {protocol.name} protocol", *comparison_tables.warnings(group)]
    return "\n".join(lines), axis, rows


def _draw(axes: Axes, title: str, axis: str, rows: list[tuple[str, Difference] | None]) -> None:
    placed = [(place, *row) for place, row in enumerate(rows) if row]
    for place, _, each in placed:
        colour, marker, fill = _STYLES[each.verdict or "no verdict"]
        if each.low is not None and each.high is not None:
            axes.hlines(place, 100 * each.low, 100 * each.high, color=colour, linewidth=1.5)
        if each.left_out and each.supported_delta is not None:
            axes.plot(100 * each.supported_delta, place, color=colour, marker="|", markersize=8)
        if each.delta is not None:
            axes.plot(100 * each.delta, place, color=colour, marker=marker, fillstyle=fill, markersize=6)
    axes.axvline(0, color="black", linewidth=0.8, zorder=1)
    axes.set_yticks([place for place, *_ in placed], [label for _, label, _ in placed])
    axes.set(ylim=(len(rows) - 0.4, -0.6), title=title, xlabel=axis)
    axes.tick_params(axis="y", length=0)
    axes.grid(color="#eeeeee")
    axes.set_axisbelow(True)
    axes.spines[["top", "right", "left"]].set_visible(False)

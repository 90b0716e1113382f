"""Lays a chart out for SVG. Drawn by the page itself, it follows the theme and the filters, and costs no time."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from lowbench.reports.charts import Chart, Line, Panel

_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 16, 10, 40
_MOST_MARKERS = 21
_MOST_KEYS = 16
_SHAPES = (
    "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "m-3.5-3.5h7v7h-7z",
    "m0-4.6l4.6 8h-9.2z",
    "m0-5l5 5l-5 5l-5-5z",
    "m0 4.6l4.6-8h-9.2z",
    "m-4.6 0l8-4.6v9.2z",
    "m4.6 0l-8-4.6v9.2z",
)
_COLOURS = 8


class Series(NamedTuple):
    label: str
    run: str | None
    look: str
    shape: str
    line: str
    band: str
    whiskers: str
    marks: list[tuple[str, str]]
    """Each one's place, and its values in words."""


class Plot(NamedTuple):
    panel: Panel
    width: int
    height: int
    frame: tuple[int, int, int, int]
    """Left, top, right and bottom."""
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    series: list[Series]


def lay_out(chart: Chart) -> tuple[list[Plot], list[Series]]:
    """The panels, which share their scale of scores, and the legend."""
    lines = [line for panel in chart.panels for line in panel.lines]
    scores = [100 * y for line in lines for ys in (line.y, *(line.band or ())) for y in ys if y is not None]
    y_ticks = _round_numbers(min(scores, default=0), max(scores, default=100))
    plots = [_plot(panel, y_ticks, *((460, 300) if chart.columns < 3 else (330, 230))) for panel in chart.panels]
    keys = {(each.label, each.look): each for plot in plots for each in plot.series}
    return plots, list(keys.values()) if len(keys) <= _MOST_KEYS else []


def _plot(panel: Panel, y_ticks: Sequence[float], width: int, height: int) -> Plot:
    xs = [x for line in panel.lines for x in line.x if x is not None] or [1.0]
    spaced = _steps_of_log if panel.log_x else _round_numbers
    x_ticks = list(panel.ticks) or [(x, f"{x:g}") for x in spaced(min(xs), max(xs))]
    frame = (_LEFT, _TOP, width - _RIGHT, height - _BOTTOM)
    across = _scale([*xs, *(x for x, _ in x_ticks)], frame[0], frame[2], math.log if panel.log_x else float)
    up = _scale(y_ticks, frame[3], frame[1], float)

    def series(line: Line) -> Series:
        def places(ys: Sequence[float | None]) -> list[str]:
            return [
                f"{across(x)} {up(100 * y)}" for x, y in zip(line.x, ys, strict=True) if x is not None and y is not None
            ]

        points = [(x, y) for x, y in zip(line.x, line.y, strict=True) if x is not None and y is not None]
        lows, highs = map(places, line.band or ([None] * len(line.x),) * 2)
        names, centres = dict(panel.ticks), places(line.y)
        told = (f"{line.label}: {100 * y:.1f}% at {names.get(x, f'{x:.3g}')}" for x, y in points)
        return Series(
            line.label,
            line.run,
            f"c{line.colour % _COLOURS} d{line.dash % 4}",
            _SHAPES[line.colour % len(_SHAPES)],
            "L".join(centres),
            "L".join(lows + highs[::-1]) if lows[1:] else "",
            f"{lows[0]}L{highs[0]}" if len(lows) == 1 else "",
            list(zip(centres, told, strict=True)) if len(points) <= _MOST_MARKERS else [],
        )

    ticks = [(across(x), label) for x, label in x_ticks], [(up(y), f"{y:g}") for y in y_ticks]
    return Plot(panel, width, height, frame, *ticks, list(map(series, panel.lines)))


def _scale(values: Sequence[float], start: int, end: int, form: Callable[[float], float]) -> Callable[[float], float]:
    least, most = form(min(values)), form(max(values))
    return lambda value: round(
        start + (end - start) * ((form(value) - least) / (most - least) if most > least else 0.5), 1
    )


def _round_numbers(least: float, most: float) -> list[float]:
    """At most seven, which enclose the range."""
    if most - least < 1e-6:
        least, most = max(least - 1, 0), 100 if 99 < most <= 100 else most + 1
    power = 10 ** math.floor(math.log10((most - least) / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * 5.001 >= most - least)
    return [round(step * at, 9) for at in range(math.floor(least / step + 1e-9), math.ceil(most / step - 1e-9) + 1)]


def _steps_of_log(least: float, most: float) -> list[float]:
    powers = range(math.floor(math.log10(least)) - 1, math.ceil(math.log10(most)) + 2)
    factors = (1,) if most > 100 * least else (1, 2, 5) if most > 3 * least else (1, 1.5, 2, 3, 4, 5, 7)
    steps = [float(f"{factor}e{power}") for power in powers for factor in factors]
    return steps[sum(step < least for step in steps) - 1 : sum(step <= most for step in steps) + 1]

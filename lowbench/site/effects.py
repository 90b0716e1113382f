"""Does enhancement help? For one model: a forest plot, a heat map, and the answer in a sentence."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from lowbench.common.errors import count, some
from lowbench.reports import comparison_tables, wording
from lowbench.reports.wording import METRIC_NAMES, points
from lowbench.results.comparisons import Comparison, Difference
from lowbench.site import places, sheets
from lowbench.site.ranking import VERDICTS, source
from lowbench.site.sheets import Bar, Cell, Column, Row, Sheet, csv_columns, text_columns
from lowbench.site.standings import Standings


class Answer(NamedTuple):
    short: str
    detail: str


def answer(standings: Standings) -> Answer | None:
    """By the metric that ranks the board."""
    ranked = {result.run for result in standings.ranked}
    found = [
        (each, each.metrics[standings.metric]) for own in standings.effects for each in own if each.b.run in ranked
    ]
    if not found:
        return None
    tally = Counter(effect.verdict for _, effect in found)
    if tally[None] == len(found):
        return Answer("Too little data to tell", f"No verdict: {found[0][1].no_verdict}.")
    models = some(list(dict.fromkeys(each.model for each, _ in found)))
    detail = (
        f"Of {count(len(found), 'pipeline')} against {models} on raw images: {tally['better']} better, "
        f"{tally['worse']} worse, {tally['unclear'] + tally[None]} unclear."
    )
    if gains := [(effect.delta or 0, each.b.name) for each, effect in found if effect.verdict == "better"]:
        return Answer(f"Yes: {max(gains)[1]} gains {100 * max(gains)[0]:.1f} points", detail)
    return Answer("No: each one hurts" if tally["worse"] == len(found) else "No clear gain", detail)


def of_model(number: int, group: Sequence[Comparison], standings: Standings) -> list[Sheet]:
    return [_forest(number, group, standings), *([_heat_map(number, group, standings)] if group[0].slices else [])]


def _forest(number: int, group: Sequence[Comparison], standings: Standings) -> Sheet:
    metrics = list(dict.fromkeys([standings.metric, standings.protocol.slice_metric]))
    ends = [end or 0 for each in group for m in metrics for d in [each.metrics[m]] for end in (d.low, d.delta, d.high)]
    least, most = min(0, *ends), max(0, *ends)

    def cells(effect: Difference) -> list[Cell]:
        delta = effect.delta or 0
        marks = (effect.low, delta, effect.high, 0)
        bar = Bar(*(100 * ((delta if at is None else at) - least) / (most - least or 1) for at in marks))
        cell = Cell(points(effect.delta), wording.quoted("", effect.delta), _interval(effect), bar=bar)
        return [
            cell._replace(look=f"forest {effect.verdict or 'unclear'}"),
            Cell(VERDICTS[effect.verdict], look=effect.verdict or "unclear"),
            *_bounds(effect),
        ]

    columns = text_columns("Input")
    for name in (METRIC_NAMES[metric] for metric in metrics):
        columns += [Column(f"{name} against raw", "points"), Column("Verdict", name, is_text=True)]
        columns += csv_columns(f"{name} low", f"{name} high")
    rows = [Row([_name(each), *(c for m in metrics for c in cells(each.metrics[m]))], each.b.run) for each in group]
    note = (
        f"The upright line is {group[0].model} on raw images. The 95% intervals hold all at once for this model, "
        "overall and by slice (paired bootstrap over images). They do not cover retraining."
    )
    if group[0].a.run in {result.run for result in standings.superseded}:
        note += f" That raw run, {group[0].a.run}, is not the ranked one of its name."
    notes = [note, *comparison_tables.warnings(group)]
    return Sheet(
        f"forest{number}", f"{group[0].model}: the difference from raw", columns, rows, notes, source(standings.board)
    )


def _heat_map(number: int, group: Sequence[Comparison], standings: Standings) -> Sheet:
    metric, first = standings.protocol.slice_metric, group[0]
    table = [[part.metrics[metric] for part in each.slices.values()] for each in group]
    largest = max((abs(e.delta or 0) for row in table for e in row if e.verdict in ("better", "worse")), default=0)

    def cells(effect: Difference) -> list[Cell]:
        is_clear = effect.verdict in ("better", "worse")
        cell = Cell(
            points(effect.delta),
            wording.quoted("", effect.delta),
            VERDICTS[effect.verdict] if effect.verdict else "too few",
            look=f"heat {effect.verdict or 'thin'}",
            strength=abs(effect.delta or 0) / largest if is_clear else None,
        )
        return [cell, *_bounds(effect), Cell(effect.verdict or "")]

    columns = text_columns("Input")
    for name, part in first.slices.items():
        value = name.partition("=")[2]
        columns += [Column(value, count(part.images, "image"))]
        columns += csv_columns(f"{value} low", f"{value} high", f"{value} verdict")
    rows = [
        Row([_name(each), *(c for e in row for c in cells(e))], each.b.run)
        for each, row in zip(group, table, strict=True)
    ]
    title = (
        f"{first.model}: points of {METRIC_NAMES[metric]} against raw, by {next(iter(first.slices)).partition('=')[0]}"
    )
    note = (
        "Only a coloured cell differs by more than noise. A hatched one is unclear. "
        "One with too few images gets no verdict, however large its difference."
    )
    return Sheet(f"heat{number}", title, columns, rows, [note], source(standings.board))


def _name(comparison: Comparison) -> Cell:
    return Cell(comparison_tables.variant(comparison, "b"), link=places.of_run(comparison.b.run))


def _interval(effect: Difference) -> str:
    return f"{points(effect.low)} to {points(effect.high)}" if effect.verdict else ""


def _bounds(effect: Difference) -> list[Cell]:
    return [sheets.percent(effect.low), sheets.percent(effect.high)]

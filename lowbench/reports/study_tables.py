"""The tables and lines that every study has."""

from collections.abc import Sequence

from lowbench.reports.charts import Line
from lowbench.reports.tables import Table
from lowbench.reports.wording import METRIC_NAMES, percent, points
from lowbench.studies.findings import Row, Score, Study, TrainerFindings


def scores(study: Study, found: TrainerFindings, metric: str, conditions: Sequence[str], explained: bool) -> Table:
    rows = [
        [row.mix, str(len(row.seeds)), *(cell(row.scores[metric].get(name)) for name in conditions)]
        for row in found.rows
    ]
    headers = ["Mix", "Seeds", *(f"{name} ({study.conditions[name]:,})" for name in conditions)]
    method = (
        f"On {study.board.title}, with each condition's images in its heading. "
        f"Classes: {', '.join(study.board.classes)}. Means over the seeds, with 95% intervals over images and seeds, "
        "or over images alone for one seed. A condition with too few images has none."
    )
    return Table(
        f"{METRIC_NAMES[metric]} of {found.trainer}, in %", headers, rows, notes=[method, *study.notes] * explained
    )


def cell(score: Score | None) -> str:
    if score is None:
        return "n/a"
    return percent(score.value) + ("" if score.low is None else f" [{percent(score.low)}, {percent(score.high)}]")


def line(
    label: str, rows: Sequence[Row], metric: str, condition: str, colour: int, dash: int = 0, band: bool = True
) -> Line:
    found = [
        (100.0 - row.share, row.scores[metric][condition]) for row in rows if condition in row.scores.get(metric, {})
    ]
    bounds = ([score.low for _, score in found], [score.high for _, score in found])
    return Line(
        label, [x for x, _ in found], [score.value for _, score in found], colour, dash, bounds if band else None
    )


def difference(score: Score) -> list[str]:
    bounds = "" if score.low is None else f"[{points(score.low)}, {points(score.high)}]"
    return [points(score.value), bounds, score.verdict or "none"]


def advice(study: Study, found: TrainerFindings) -> Table:
    goals = found.recommendations
    return Table(
        f"Which mix for {found.trainer}, by {METRIC_NAMES[study.metric]} in %",
        ["Mix", *(f"For {each.goal}" for each in goals)],
        [[row.mix, *(cell(each.scores.get(row.mix)) for each in goals)] for row in found.rows if not row.shuffled],
        notes=[f"For {each.goal}: {each.mix or 'no recommendation'} ({each.reason})." for each in goals],
    )

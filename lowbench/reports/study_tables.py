"""A study as tables and charts."""

from collections.abc import Sequence

from lowbench.common.errors import count
from lowbench.reports.charts import Chart, Line, Panel
from lowbench.reports.tables import Table
from lowbench.reports.wording import METRIC_NAMES, percent, points
from lowbench.studies.findings import Row, Score, Study, TrainerFindings

_SHOWN = ("ap50", "ap", "ap_small", "ap_medium", "ap_large")


def of_study(study: Study) -> list[Table]:
    tables = []
    for found in study.trainers:
        metrics = [metric for metric in dict.fromkeys([study.metric, *_SHOWN]) if metric in found.rows[0].scores]
        tables += [scores(study, found, metric, list(study.conditions), metric == metrics[0]) for metric in metrics]
        if found.added_effect:
            tables.append(_effects(study, found))
        tables.append(_advice(study, found))
    return tables


def scores(study: Study, found: TrainerFindings, metric: str, conditions: Sequence[str], explained: bool) -> Table:
    rows = [
        [row.mix, str(len(row.seeds)), *(cell(row.scores[metric].get(name)) for name in conditions)]
        for row in found.rows
    ]
    headers = ["Mix", "Seeds", *(f"{name} ({study.conditions[name]:,})" for name in conditions)]
    method = (
        f"On {study.board.title}, with each condition's images in its heading. "
        f"Classes: {', '.join(study.board.classes)}. Means over the seeds, with 95% intervals over images and seeds, "
        "or over images alone for one seed. A condition of under 30 images has none."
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


def curves(study: Study) -> list[Chart]:
    """The paper's: a score against the ratio, on each condition."""
    ticks = sorted(
        {(100.0 - row.share, f"{row.share}:{100 - row.share}") for each in study.trainers for row in each.rows}
    )
    axis, charts = f"Training images, {':'.join(study.values[:2])}", []
    for metric in dict.fromkeys([study.metric, "ap50", "ap"]):
        panels = []
        for condition, images in study.conditions.items():
            lines = [
                line(found.trainer + f", with {study.values[-1]}" * dash, rows, metric, condition, colour, dash)
                for colour, found in enumerate(study.trainers)
                for dash in (0, 1)
                if (rows := [row for row in found.rows if bool(row.added) == dash])
            ]
            panels.append(
                Panel(
                    f"Scored on {condition} ({count(images, 'image')})",
                    axis,
                    f"{METRIC_NAMES[metric]} (%)",
                    lines,
                    ticks,
                )
            )
        title = f"{METRIC_NAMES[metric]} by training mix on {study.board.title}, with 95% intervals"
        charts.append(Chart("\n".join([title, *study.notes]), panels, name=f"curves-{metric}"))
    return charts


def _effects(study: Study, found: TrainerFindings) -> Table:
    rows = [
        [
            mix,
            name,
            points(each.value),
            "" if each.low is None else f"[{points(each.low)}, {points(each.high)}]",
            each.verdict or "none",
        ]
        for mix, own in found.added_effect.items()
        for name, each in own.items()
    ]
    images = count(max(row.added for row in found.rows), f"added {study.values[-1]} image")
    return Table(
        f"The effect of {images} on the {METRIC_NAMES[study.metric]} of {found.trainer}",
        ["Mix", "Scored on", "Points", "95% interval", "Verdict"],
        rows,
        (0, 1, 4),
        ["The intervals hold all at once. The effect includes that of training on more images, and for more steps."],
    )


def _advice(study: Study, found: TrainerFindings) -> Table:
    goals = found.recommendations
    return Table(
        f"Which mix for {found.trainer}, by {METRIC_NAMES[study.metric]} in %",
        ["Mix", *(f"For {each.goal}" for each in goals)],
        [[row.mix, *(cell(each.scores.get(row.mix)) for each in goals)] for row in found.rows],
        notes=[f"For {each.goal}: {each.mix or 'no recommendation'} ({each.reason})." for each in goals],
    )

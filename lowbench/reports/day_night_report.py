"""The day/night study as tables and charts."""

from lowbench.common.errors import count
from lowbench.reports import study_files, study_tables
from lowbench.reports.charts import Chart, Panel
from lowbench.reports.study_tables import line, scores
from lowbench.reports.tables import Table
from lowbench.reports.wording import METRIC_NAMES
from lowbench.studies.findings import Study, TrainerFindings

_SHOWN = ("ap50", "ap", "ap_small", "ap_medium", "ap_large")


def files(study: Study) -> dict[str, bytes]:
    return study_files.report(of_study(study), curves(study)) | study_files.scores_csv(study)


def of_study(study: Study) -> list[Table]:
    tables = []
    for found in study.trainers:
        metrics = [metric for metric in dict.fromkeys([study.metric, *_SHOWN]) if metric in found.rows[0].scores]
        tables += [scores(study, found, metric, list(study.conditions), metric == metrics[0]) for metric in metrics]
        if found.added_effect:
            tables.append(_effects(study, found))
        tables.append(study_tables.advice(study, found))
    return tables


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
        [mix, name, *study_tables.difference(each)]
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

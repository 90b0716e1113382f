"""One run's tables and charts."""

from collections.abc import Iterable, Mapping

from lowbench.plugin.parameters import spell
from lowbench.reports import proposal_charts, wording
from lowbench.reports.charts import Chart, Line, Panel
from lowbench.reports.wording import METRIC_NAMES
from lowbench.scoring.protocols import PROTOCOLS
from lowbench.site import sheets
from lowbench.site.ranking import source
from lowbench.site.sheets import Cell, Column, Row, Sheet, csv_columns, text_columns
from lowbench.store.records import ClassResult, Interval, Result, SliceResult

_ERRORS = {
    "missed": "An object that no box points at",
    "mislocated": "The right class, at IoU 0.1 to 0.5",
    "misclassified": "On an object of another class",
    "duplicate": "On an object that a better box has taken",
    "background": "On no object",
}


def tables(result: Result, raw: Result | None) -> dict[str, Sheet]:
    """Those that have rows, by name."""
    protocol = PROTOCOLS[result.board.protocol]
    interval = [Column("95% interval"), *csv_columns("Low", "High")]

    def sheet(name: str, title: str, columns: list[Column], rows: Iterable[list[Cell]], *notes: str) -> Sheet:
        return Sheet(name, title, columns, list(map(Row, rows)), notes, f"{result.name} on {source(result.board)}")

    def against(metric: str, value: float | None, before: float | None) -> list[Cell]:
        change = None if value is None or before is None else value - before
        return [Cell(wording.difference(metric, value, before), wording.quoted(metric, change))] * bool(raw)

    def scores(
        own: SliceResult | ClassResult, before: Mapping[str, SliceResult | ClassResult], name: str
    ) -> list[Cell]:
        metric = protocol.slice_metric
        return [
            *(sheets.score(each, own.metrics[each]) for each in protocol.headline),
            *_interval(own.intervals.get(metric)),
            *against(metric, own.metrics[metric], before[name].metrics[metric] if name in before else None),
        ]

    main = METRIC_NAMES[protocol.slice_metric]
    columns = [
        *(Column(METRIC_NAMES[each]) for each in protocol.headline),
        interval[0]._replace(note=main),
        *interval[1:],
    ]
    columns += [Column("Against raw", main)] * bool(raw)
    at_threshold = (
        f"Precision, recall, F1 and false boxes are at IoU 0.5 and a score of at least {result.score_threshold:g}."
    )
    found = [
        sheet(
            "overall",
            "Overall",
            [*text_columns("Metric"), Column("Score"), *interval, *[Column("Against raw")] * bool(raw)],
            (
                [
                    Cell(METRIC_NAMES[name]),
                    sheets.score(name, value),
                    *_interval(result.intervals.get(name)),
                    *against(name, value, raw.metrics.get(name) if raw else None),
                ]
                for name, value in result.metrics.items()
                if value is not None
            ),
            *[at_threshold] * bool(result.classes),
        ),
        sheet(
            "classes",
            "By class",
            [
                *text_columns("Class"),
                Column("Objects"),
                Column("Boxes"),
                *columns,
                Column("Precision"),
                Column("Recall"),
                Column("False boxes"),
            ],
            (
                [
                    Cell(name),
                    *map(sheets.number, (own.objects, own.detections)),
                    *scores(own, raw.classes if raw else {}, name),
                    *(sheets.score(each, own.metrics[each]) for each in ("precision", "recall")),
                    sheets.number(own.false_positives),
                ]
                for name, own in result.classes.items()
            ),
            *filter(None, [wording.unnamed_notice(result)]),
        ),
        sheet(
            "slices",
            "By slice",
            [*text_columns("Slice"), Column("Images"), Column("Objects"), *columns],
            (
                [
                    Cell(name),
                    *map(sheets.number, (own.images, own.objects)),
                    *scores(own, raw.slices if raw else {}, name),
                ]
                for name, own in result.slices.items()
            ),
            "A slice of under 30 images has no interval.",
        ),
        sheet(
            "errors",
            "Kinds of error",
            [
                *text_columns("Kind"),
                Column("Count"),
                Column("Cost", "points of AP50"),
                *[Column("Count on raw")] * bool(raw),
            ],
            (
                [
                    Cell(kind, note=_ERRORS.get(kind, "")),
                    sheets.number(number),
                    sheets.score("", cost),
                    *([sheets.number(raw.diagnosis.errors[kind][0])] if raw else []),
                ]
                for kind, (number, cost) in result.diagnosis.errors.items()
            ),
            f"Counts are at a score of at least {result.score_threshold:g}. The cost is what the run would gain "
            "without those errors, at any score. Costs do not add up.",
        ),
        sheet(
            "times",
            "Time",
            [*text_columns("Stage", "Hardware"), Column("Images"), Column("ms / image")],
            (
                [Cell(t.stage), Cell(t.hardware), sheets.number(t.images), Cell(f"{ms:,.1f}", round(ms, 3))]
                for t in result.timings
                for ms in [1000 * t.seconds]
            ),
        ),
    ]
    return {each.name: each for each in found if each.rows}


def curves(result: Result, raw: Result | None) -> Chart | None:
    shown = [result, *filter(None, [raw])]
    if result.curves:
        return proposal_charts.overall(shown)
    panels = []
    for name, precision in result.diagnosis.precision.items():
        recall = [100 * step / (len(precision) - 1) for step in range(len(precision))]
        lines = [Line(each.name, recall, each.diagnosis.precision[name], at, at) for at, each in enumerate(shown)]
        panels.append(Panel(name, "Recall (%)", "Precision (%)", lines))
    return Chart("", panels, columns=3) if panels else None


def provenance(result: Result) -> list[tuple[str, str | None, dict[str, str]]]:
    """For each stage: its title, its home page and its facts."""
    found = []
    for stage, identity in zip(result.stages, result.definition.stages, strict=True):
        listed = {
            "Parameters": [f"{name}={spell(value)}" for name, value in identity.parameters.items()],
            "Settings": [f"{name}={spell(value)}" for name, value in identity.settings.items()],
            "Trained on": stage.training_data,
            "Files": [f"{name} {digest[:12]}" for name, digest in identity.files],
            "Code": [f"{name} {digest[:12]}" for name, digest in identity.code.items()],
            "Libraries": [f"{name} {version}" for name, version in identity.libraries.items()],
        }
        facts = {"Licence": stage.licence or "not stated"} | {key: ", ".join(own) for key, own in listed.items() if own}
        found.append((f"{identity.kind.capitalize()} {stage.label}", stage.source, facts))
    return found


def _interval(own: Interval | None) -> list[Cell]:
    return [
        Cell(wording.interval(own), look="quiet"),
        sheets.percent(own.low if own else None),
        sheets.percent(own.high if own else None),
    ]

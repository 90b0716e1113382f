"""Comparisons as tables for reading, and as one long table for spreadsheets."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec

from lowbench.common.errors import count
from lowbench.reports import tables as spelling, wording
from lowbench.reports.tables import Table
from lowbench.reports.wording import METRIC_NAMES, percent, points
from lowbench.results.comparisons import Change, Comparison, Difference, Explanation, Group
from lowbench.scoring.protocols import PROTOCOLS

Row = tuple[Sequence[str], Difference]
"""The cells that say what a difference is of, and the difference."""

_CSV_FIELDS = ("a", "b", "delta", "low", "high", "verdict", "se", "supported_delta", "left_out", "no_verdict")


def of_pair(comparison: Comparison, metrics: Sequence[str]) -> list[Table]:
    """`metrics` are those to show by slice and by class."""
    overall = [([METRIC_NAMES[name]], each) for name, each in comparison.metrics.items()]
    title = f"B = {comparison.b.name} against A = {comparison.a.name}, on {_data(comparison)}"
    tables = [_table(title, ["Metric"], overall, _method([comparison]))]
    sections: dict[tuple[bool, str], dict[str, Group]] = defaultdict(dict)
    for name, group in comparison.slices.items():
        attribute, _, value = name.partition("=")
        sections[False, attribute][value] = group
    sections[True, "class"] = comparison.classes
    for metric, ((_, heading), groups) in itertools.product(metrics, sections.items()):
        rows = [([name, f"{group.images:,}"], group.metrics[metric]) for name, group in groups.items()]
        if rows := [row for row in rows if row[1].delta is not None]:
            tables.append(_table(f"{METRIC_NAMES[metric]} by {heading}", [heading.capitalize(), "Images"], rows))
    return tables + (_why(comparison.explanation, comparison.board.task) if comparison.explanation else [])


def of_baselines(comparisons: Sequence[Comparison], metrics: Sequence[str]) -> list[Table]:
    tables = []
    for group in by_model(comparisons):
        first, protocol = group[0], PROTOCOLS[group[0].board.protocol]
        for number, metric in enumerate([name for name in metrics if name in first.metrics] or [protocol.slice_metric]):
            rows = [([variant(each, "b"), variant(each, "a")], each.metrics[metric]) for each in group]
            title = f"{METRIC_NAMES[metric]} of {first.model} on {_data(first)}"
            table = _table(title, ["Input B", "Input A"], rows, [] if number else _method(group))
            tables.append(replace(table, text_columns=(1, *table.text_columns)))
        rows = [
            ([variant(each, "b"), name.partition("=")[2], f"{part.images:,}"], part.metrics[protocol.slice_metric])
            for each in group
            if each.a == first.a
            for name, part in each.slices.items()
            if part.metrics[protocol.slice_metric].verdict or first.board.demo
        ]
        if rows:
            attribute, judged = next(iter(first.slices)).partition("=")[0], {cells[1] for cells, _ in rows}
            unjudged = [value for name in first.slices if (value := name.partition("=")[2]) not in judged]
            notes = [f"Too few images for a verdict: {', '.join(unjudged)}."] if unjudged else []
            title = f"{METRIC_NAMES[protocol.slice_metric]} of {first.model} by {attribute}, against A = raw"
            table = _table(title, ["Input B", attribute.capitalize(), "Images"], rows, notes)
            tables.append(replace(table, text_columns=(1, *table.text_columns)))
    return tables


def by_model(comparisons: Sequence[Comparison]) -> list[list[Comparison]]:
    return [list(group) for _, group in itertools.groupby(comparisons, lambda each: id(each.family))]


def variant(comparison: Comparison, side: str) -> str:
    """A run's name without the model that both sides share."""
    name: str = getattr(comparison, side).name
    before, shared, after = name.rpartition(f"+{comparison.model}")
    return before + after * after.startswith(" ") if shared else "raw" if side == "a" else name


def as_csv(comparisons: Sequence[Comparison]) -> str:
    """Every difference, as fractions at full precision."""
    place = ["dataset", "split", "protocol", "run_a", "run_b", "scope", "name", "images", "metric"]
    rows: list[list[object]] = [[*place, *_CSV_FIELDS, "warnings"]]
    for each in comparisons:
        shared = [each.board.dataset, each.board.split, each.board.protocol, each.a.name, each.b.name]
        for scope, name, images, metrics in _groups(each):
            for metric, difference in metrics.items():
                values = [getattr(difference, field) for field in _CSV_FIELDS]
                rows.append([*shared, scope, name, images, metric, *values, each.warnings])
    return spelling.as_csv(rows)


def _groups(comparison: Comparison) -> Iterator[tuple[str, str, int, dict[str, Difference]]]:
    yield "overall", "", comparison.images, comparison.metrics
    for scope, groups in (("slice", comparison.slices), ("class", comparison.classes)):
        yield from ((scope, name, group.images, group.metrics) for name, group in groups.items())


def _table(title: str, headings: list[str], rows: Sequence[Row], notes: Sequence[str] = ()) -> Table:
    footnotes = list(dict.fromkeys(", ".join(each.left_out) for _, each in rows if each.left_out))
    cells = []
    for labels, each in rows:
        note = footnotes.index(", ".join(each.left_out)) + 1 if each.left_out else None
        kept = [f"{points(each.supported_delta)} ({note})" if note else ""] * bool(footnotes)
        interval = f"[{points(each.low)}, {points(each.high)}]" if each.verdict else ""
        verdict = each.verdict or "none"
        cells.append([*labels, percent(each.a), percent(each.b), points(each.delta), *kept, interval, verdict])
    if footnotes:
        left_out = " ".join(f"({number}) {names}." for number, names in enumerate(footnotes, 1))
        notes = [f"Verdicts rest on Kept, the difference without classes in too few images: {left_out}", *notes]
    if reasons := dict.fromkeys(each.no_verdict for _, each in rows if each.no_verdict):
        notes = [f"No verdict: {'; '.join(reasons)}.", *notes]
    headers = [*headings, "A", "B", "B − A", *["Kept"] * bool(footnotes), "95% interval", "Verdict"]
    return Table(title, headers, cells, (0, len(headers) - 1), notes)


def warnings(comparisons: Sequence[Comparison]) -> list[str]:
    return list(dict.fromkeys(warning for each in comparisons for warning in each.warnings))


def _method(comparisons: Sequence[Comparison]) -> list[str]:
    family, board = comparisons[0].family, comparisons[0].board
    if board.demo:
        return [wording.DEMO_NOTICE]
    return [
        *warnings(comparisons),
        f"{PROTOCOLS[board.protocol].description}. Scores are in %. The intervals hold at once for {family.description}"
        f" ({family.size} of them; paired Bayesian bootstrap, {family.resamples:,} resamples, max-T).",
    ]


def _data(comparison: Comparison) -> str:
    return f"{comparison.board.title}, {count(comparison.images, 'image')}"


def _why(explanation: Explanation, task: str) -> list[Table]:
    def counts(change: Change) -> list[str]:
        return [f"{number:,}" for number in msgspec.structs.astuple(change) if number is not None]

    threshold = explanation.score_threshold
    at = (
        ("at IoU 0.7" if task == "proposal" else "in right answers")
        if threshold is None
        else f"at IoU 0.5 and score ≥ {threshold:g}"
    )
    errors = [
        [kind, f"{each.count_a:,}", f"{each.count_b:,}", percent(each.cost_a), percent(each.cost_b)]
        for kind, each in explanation.errors.items()
    ]
    images = [["all images", *counts(explanation.total)]]
    for effect, found in (("helped", explanation.most_helped), ("hurt", explanation.most_hurt)):
        images += [[f"{effect}: {name}", *counts(change)] for name, change in found.items()]
    headers = ["Images", "Objects gained", "Objects lost", "False added", "False removed"][: len(images[0])]
    changes = Table(f"From A to B {at}, and the images that changed most", headers, images)
    cost = "The cost is the points of AP50 that a run would gain without those errors, at any score."
    kinds = Table(f"Errors {at}", ["Kind", "In A", "In B", "Cost to A", "Cost to B"], errors, notes=[cost])
    return [kinds, changes] if errors else [changes]

"""A board's runs as tables: overall, by slice and by class."""

from collections import Counter
from collections.abc import Mapping, Sequence

from lowbench.common.errors import count, some
from lowbench.reports import wording
from lowbench.reports.wording import METRIC_NAMES
from lowbench.site import places, sheets
from lowbench.site.content import Submitted
from lowbench.site.facets import Facets
from lowbench.site.sheets import Bar, Cell, Column, Row, Sheet, csv_columns, text_columns
from lowbench.site.standings import Standings
from lowbench.store.records import Board, ClassResult, Result, SliceResult

VERDICTS = {"better": "▲ better", "worse": "▼ worse", "unclear": "unclear", None: "no verdict"}


def source(board: Board) -> str:
    classes = ", ".join(board.classes)
    return f"{board.title}, {count(board.images, 'image')}, {board.protocol} protocol, in %. Classes: {classes}."


class Ranking:
    def __init__(self, standings: Standings, facets: Facets, submitted: Mapping[str, Submitted]) -> None:
        self._standings, self._facets, self._submitted = standings, facets, submitted
        self._by_id = {result.run: result for result in standings.runs}
        self._machines = sorted({timing.hardware for result in standings.ranked for timing in result.timings})
        pixels = {run: own.manifest.data.pixels for run, own in submitted.items() if run in self._by_id}
        usual = next(iter(Counter(filter(None, pixels.values())).most_common()), [None])[0]
        self._on_other_pixels = {run for run, digest in pixels.items() if digest not in (None, usual)}
        self._effects = {each.b.run: each.metrics[standings.metric] for group in standings.effects for each in group}

    def ranked(self) -> Sheet:
        standings = self._standings
        notes = [notice for each in standings.ranked if not each.control and (notice := wording.unnamed_notice(each))]
        if others := [
            each.name for each in standings.ranked if (raw := self._raw(each)) and raw.status == "superseded"
        ]:
            notes.append(f"Against a raw run that is not the ranked one, but matches their own: {some(others)}.")
        if self._machines:
            notes.append(
                f"Timed on {'; '.join(self._machines)}."
                + " Compare times only within one of these." * bool(self._machines[1:])
            )
        if standings.ranked and not standings.board.demo:
            notes.append(
                "Each 95% interval is for one score alone. Ties and verdicts come from paired differences, which are "
                "sharper: two intervals may overlap although the runs differ."
                if standings.ranked[0].intervals
                else "There are too few images for intervals, so no two runs can be told apart."
            )
        return self._overall("ranking", f"Ranked by {METRIC_NAMES[standings.metric]}", standings.ranked, notes)

    def unranked(self) -> list[Sheet]:
        flagged, earlier = self._standings.flagged, self._standings.superseded
        why = "These were made with other code, weights, libraries, devices or pixels than the runs that replaced them."
        found = [
            ("flagged", "Not ranked: trained on this split", flagged, map(wording.training_notice, flagged)),
            ("earlier", "Earlier versions", earlier, [why]),
        ]
        return [
            self._overall(name, title, runs, list(filter(None, notes))) for name, title, runs, notes in found if runs
        ]

    def breakdowns(self) -> list[Sheet]:
        standings, found = self._standings, []
        for number, (attribute, names) in enumerate(standings.slices.items()):
            sizes = [standings.ranked[0].slices[name].images for name in names]
            columns = [Column(n.partition("=")[2], count(size, "image")) for n, size in zip(names, sizes, strict=True)]
            note = "Slices hold different classes, so compare pipelines within a column, and not columns."
            found.append(self._breakdown(f"slices{number}", attribute, "slices", names, columns, note))
        if standings.ranked and (classes := standings.ranked[0].classes):
            columns = [Column(name, count(each.objects, "object")) for name, each in classes.items()]
            note = "A class without objects is n/a and stays out of every mean."
            found.append(self._breakdown("classes", "class", "classes", list(classes), columns, note))
        return found

    def _overall(self, name: str, title: str, results: Sequence[Result], notes: list[str]) -> Sheet:
        standings, metric = self._standings, self._standings.metric
        others = [*standings.protocol.headline[1:], *wording.PROPOSAL_COUNTS[:2], *wording.FIDELITY]
        others = [each for each in others if any(result.metrics.get(each) is not None for result in results)]
        bounds = [bound for each in results if (own := each.intervals.get(metric)) for bound in (own.low, own.high)]
        least, span = min(bounds, default=0), max(bounds, default=0) - min(bounds, default=0) or 1

        def cells(place: int, result: Result) -> list[tuple[Column, Cell | None]]:
            own, value, facets = result.intervals.get(metric), result.metrics[metric], self._facets[result.run]
            bar = Bar(*(100 * (each - least) / span for each in (own.low, value or 0, own.high))) if own else None
            seconds, submitted = result.seconds, self._submitted.get(result.run)
            is_tied = result.run in standings.tied
            tags = [*["leader"] * (place == 1 and name == "ranking"), *["tied"] * is_tied]
            tags += [each for each in facets["training"] if each == "fine-tuned"]
            tags += ["other image files"] * (result.run in self._on_other_pixels)
            hardware = "; ".join(dict.fromkeys(timing.hardware for timing in result.timings))
            low, high, machine, standing, run = csv_columns("Low", "High", "Hardware", "Marks", "Run")
            mix, licence, checked = text_columns("Mix", "Licence", "Checked")
            return [
                (Column("Pipeline", is_text=True), self._name(result)._replace(tags=tags)),
                (Column(METRIC_NAMES[metric]), sheets.score(metric, value)._replace(look="main")),
                (Column("95% interval"), Cell(wording.interval(own), bar=bar) if own else None),
                (low, sheets.percent(own.low) if own else None),
                (high, sheets.percent(own.high) if own else None),
                *self._against_raw(result),
                *((Column(METRIC_NAMES[each]), self._score(each, result, self._raw(result))) for each in others),
                (
                    Column("s / image"),
                    None
                    if seconds is None
                    else Cell(wording.seconds(seconds), round(seconds, 6), hardware * bool(self._machines[1:])),
                ),
                (machine, Cell(hardware) if hardware else None),
                (mix, None if facets["mix"] == ["none"] else Cell(facets["mix"][0])),
                (licence, Cell(", ".join(facets["licence"]), look="quiet")),
                (checked, Cell(submitted.mark, look="quiet") if submitted else None),
                (standing, Cell("; ".join(tags))),
                (run, Cell(result.run)),
            ]

        table = [cells(place, result) for place, result in enumerate(results, 1)]
        used = [at for at, column in enumerate(zip(*table, strict=True)) if any(cell for _, cell in column)]
        rows = [
            Row([row[at][1] or Cell("") for at in used], each.run) for row, each in zip(table, results, strict=True)
        ]
        return Sheet(name, title, [table[0][at][0] for at in used], rows, notes, source(standings.board))

    def _against_raw(self, result: Result) -> list[tuple[Column, Cell | None]]:
        metric, raw, effect = self._standings.metric, self._raw(result), self._effects.get(result.run)
        value, before = result.metrics[metric], raw.metrics[metric] if raw else None
        verdict = effect.verdict if effect else None
        cell = None
        if value is not None and before is not None:
            cell = Cell(
                wording.points(value - before),
                wording.quoted(metric, value - before),
                VERDICTS[verdict] if effect else "",
                look=verdict or "",
            )
        return [(Column("Against raw"), cell), (csv_columns("Verdict")[0], Cell(verdict) if verdict else None)]

    def _breakdown(self, name: str, by: str, group: str, names: list[str], columns: list[Column], note: str) -> Sheet:
        metric, rows = self._standings.protocol.slice_metric, []
        for result in self._standings.ranked:
            own, raw = getattr(result, group), getattr(self._raw(result), group, {})
            rows.append(
                Row([self._name(result), *(self._score(metric, own[n], raw.get(n)) for n in names)], result.run)
            )
        notes = [note, "A small figure is the difference from the same model on raw images, in points."]
        title, columns = f"{METRIC_NAMES[metric]} by {by}", [*text_columns("Pipeline"), *columns]
        return Sheet(
            name,
            title,
            columns,
            rows,
            notes[: 1 + any(map(self._raw, self._by_id.values()))],
            source(self._standings.board),
        )

    def _raw(self, result: Result) -> Result | None:
        return self._by_id.get(result.control or "")

    def _name(self, result: Result) -> Cell:
        return Cell(wording.run_name(result), link=places.of_run(result.run))

    @staticmethod
    def _score(
        metric: str, own: Result | SliceResult | ClassResult, raw: Result | SliceResult | ClassResult | None
    ) -> Cell:
        value = own.metrics.get(metric)
        return sheets.score(metric, value, wording.difference(metric, value, raw.metrics.get(metric)) if raw else "")

"""A table as a page shows it, and as it is downloaded."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lowbench.reports import tables, wording


class Bar(NamedTuple):
    """Places in percent of a cell's width."""

    low: float
    at: float
    high: float
    zero: float | None = None


class Cell(NamedTuple):
    text: str
    value: float | None = None
    """For sorting, and for CSV."""
    note: str = ""
    link: str | None = None
    look: str = ""
    tags: Sequence[str] = ()
    bar: Bar | None = None
    strength: float | None = None
    """Of its colour, from 0 to 1."""


class Column(NamedTuple):
    heading: str
    note: str = ""
    is_text: bool = False
    only_in_csv: bool = False
    """For what the page shows as a note, a tag or a bar."""


class Row(NamedTuple):
    cells: Sequence[Cell]
    run: str | None = None
    """Filters hide it with that run."""


@dataclass(frozen=True)
class Sheet:
    name: str
    """Of its files, and of its order in the URL."""
    title: str
    columns: Sequence[Column]
    rows: Sequence[Row]
    notes: Sequence[str] = field(default_factory=list)
    source: str = ""
    """What a download must say that the page says elsewhere."""

    @classmethod
    def of(cls, name: str, table: tables.Table) -> "Sheet":
        columns = [Column(heading, is_text=at in table.text_columns) for at, heading in enumerate(table.headers)]
        rows = [
            Row([Cell(text) if at in table.text_columns else _read(text) for at, text in enumerate(row)])
            for row in table.rows
        ]
        return cls(name, table.title, columns, rows, table.notes)

    @property
    def shown(self) -> list[int]:
        return [at for at, column in enumerate(self.columns) if not column.only_in_csv]

    def downloads(self) -> dict[str, str]:
        def with_note(text: str, *notes: str) -> str:
            return text + "".join(f" ({note})" for note in notes if note)

        shown = self.shown
        printed = tables.Table(
            self.title,
            [with_note(self.columns[at].heading, self.columns[at].note) for at in shown],
            [[with_note(c.text, c.note, *c.tags) for c in (row.cells[at] for at in shown)] for row in self.rows],
            [place for place, at in enumerate(shown) if self.columns[at].is_text],
            [*filter(None, [self.source]), *self.notes],
        )
        rows = ([cell.text if cell.value is None else cell.value for cell in row.cells] for row in self.rows)
        return {
            # With the mark by which Excel knows UTF-8.
            f"{self.name}.csv": "\ufeff" + tables.as_csv([[column.heading for column in self.columns], *rows]),
            f"{self.name}.tex": tables.latex([printed]),
        }


def text_columns(*headings: str) -> list[Column]:
    return [Column(heading, is_text=True) for heading in headings]


def csv_columns(*headings: str) -> list[Column]:
    return [Column(heading, only_in_csv=True) for heading in headings]


def score(metric: str, value: float | None, note: str = "") -> Cell:
    return Cell(wording.shown(metric, value), wording.quoted(metric, value), note)


def percent(value: float | None) -> Cell:
    """For a CSV column, where nothing is an empty cell."""
    return Cell("", wording.quoted("", value))


def number(value: int) -> Cell:
    return Cell(f"{value:,}", value)


def _read(text: str) -> Cell:
    try:
        return Cell(
            text, float(text.replace("−", "-").replace("±", "").replace(",", "")) if text[-1:].isdigit() else None
        )
    except ValueError:
        return Cell(text)

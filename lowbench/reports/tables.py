"""A table of text, and its spelling as Markdown, LaTeX and CSV. Users' text stays text in each."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # At the start of a row, these two would be read as arguments of the line break before it.
    "[": "{[}",
    "*": "{*}",
    "−": "$-$",
    "±": r"$\pm$",
    "Δ": r"$\Delta$",
    "≥": r"$\geq$",
}


@dataclass(frozen=True)
class Table:
    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: Sequence[int] = (0,)
    """These are set left, and the others, which hold numbers, right."""
    notes: Sequence[str] = field(default_factory=list)


def markdown(tables: Sequence[Table]) -> str:
    def text(cell: str) -> str:
        return re.sub(r"([\\`*_|<>&$~!#]|\](?=[(\[:]))", r"\\\1", " ".join(cell.split()))

    blocks = []
    for table in tables:
        rule = [":--" if column in table.text_columns else "--:" for column in range(len(table.headers))]
        lines = [map(text, table.headers), rule, *(map(text, row) for row in table.rows)]
        blocks += [f"### {text(table.title)}", "\n".join(f"| {' | '.join(line)} |" for line in lines)]
        blocks += map(text, table.notes)
    return "\n\n".join(blocks) + "\n"


def latex(tables: Sequence[Table]) -> str:
    def text(cell: str) -> str:
        return " ".join(cell.split()).translate(str.maketrans(_LATEX))

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(text, cells)) + r" \\"

    lines = [r"% Needs \usepackage{booktabs}."]
    for table in tables:
        columns = "".join("l" if column in table.text_columns else "r" for column in range(len(table.headers)))
        caption = text(" ".join([f"{table.title}.", *table.notes]))
        lines += [
            "",
            r"\begin{table}[htbp]",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{caption}}}\smallskip",
        ]
        lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", line(table.headers), r"\midrule"]
        lines += [*map(line, table.rows), r"\bottomrule", r"\end{tabular}", r"\end{table}"]
    return "\n".join(lines) + "\n"


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    csv.writer(buffer := io.StringIO(), lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return buffer.getvalue()


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    value = "; ".join(value) if isinstance(value, list) else value
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value

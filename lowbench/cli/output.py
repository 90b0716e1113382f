"""Printing to stdout. Users' text is never read as markup."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lowbench.reports.tables import Table


def say(text: str, aside: bool = False) -> None:
    """Wrapped at words on a terminal. An `aside` goes to stderr."""
    stream = sys.stderr if aside else sys.stdout
    width = shutil.get_terminal_size().columns if stream.isatty() else sys.maxsize
    lines = (textwrap.fill(line, width, break_long_words=False, break_on_hyphens=False) for line in text.split("\n"))
    print(*lines, sep="\n", file=stream)


def print_json(value: object) -> None:
    import msgspec

    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n")


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[str]], title: str | None = None, text_columns: Sequence[int] = (0,)
) -> None:
    """The `text_columns` are set left, and the rest, which hold numbers, right."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table as Layout

    # In a pipe or a file nothing is wrapped, so that each row can be searched as one line.
    console = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 10_000)
    columns = [
        Column(header, justify="left" if index in text_columns else "right", overflow="fold")
        for index, header in enumerate(headers)
    ]
    table = Layout(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*row)
    if title:
        console.print(f"\n{title}", style="bold")
    console.print(table)


def print_tables(tables: Iterable["Table"]) -> None:
    for table in tables:
        print_table(table.headers, table.rows, table.title, table.text_columns)
        for note in table.notes:
            say(note)

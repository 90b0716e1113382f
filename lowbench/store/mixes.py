"""Mixes stay as they were first drawn, since a solver's answer can change with its version."""

from collections.abc import Iterable

import msgspec
from sqlite_utils import Database

from lowbench.store.database import as_json, writing
from lowbench.store.records import Mix


def add(db: Database, mixes: Iterable[Mix]) -> None:
    with writing(db):
        db.conn.executemany(
            "INSERT OR IGNORE INTO mixes (dataset, family, name, added, id, record) VALUES (?, ?, ?, ?, ?, ?)",
            [(mix.dataset, mix.family, mix.name, mix.added, mix.id, as_json(mix)) for mix in mixes],
        )


def load(db: Database, dataset: str, family: str | None = None, name: str | None = None) -> list[Mix]:
    """The newest comes last."""
    rows = db.execute(
        "SELECT record FROM mixes WHERE dataset = ? AND family = coalesce(?, family)"
        " AND name = coalesce(?, name) COLLATE NOCASE ORDER BY rowid",
        [dataset, family, name],
    )
    return [msgspec.json.decode(record, type=Mix) for (record,) in rows]

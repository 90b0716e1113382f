"""Opening the database, and writing to it safely beside other processes."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

import msgspec
from sqlite_utils import Database

from lowbench.common import folders
from lowbench.common.errors import LowbenchError
from lowbench.store import migrations

_SECONDS_TO_WAIT_FOR_A_LOCK = 120


def path() -> Path:
    return folders.home() / "lowbench.db"


@contextlib.contextmanager
def opened() -> Iterator[Database]:
    # The journal stays SQLite's default: WAL does not work on the network file systems of clusters.
    try:
        folders.home().mkdir(parents=True, exist_ok=True)
        with contextlib.closing(sqlite3.connect(path(), timeout=_SECONDS_TO_WAIT_FOR_A_LOCK)) as connection:
            db = Database(connection, execute_plugins=False)
            db.execute("PRAGMA foreign_keys = ON")
            if migrations.are_pending(db):
                db.execute("PRAGMA page_size = 32768")  # an image's boxes then fit in a page; only a new file heeds it
                with writing(db):
                    migrations.apply(db)
            yield db
    except sqlite3.DatabaseError as error:
        raise LowbenchError(f"Cannot use the database {path()}: {error}.") from error


@contextlib.contextmanager
def writing(db: Database) -> Iterator[None]:
    """A transaction that takes the write lock first, so that what it reads cannot go stale."""
    db.conn.execute("BEGIN IMMEDIATE")
    try:
        yield
        db.commit()
    finally:
        db.rollback()


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()

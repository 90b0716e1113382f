"""Opening the database, and writing to it safely beside other processes."""

import contextlib
import errno
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

import msgspec
from sqlite_utils import Database

from lowbench.common import folders
from lowbench.common.errors import LowbenchError
from lowbench.store import migrations

_SECONDS_TO_WAIT_FOR_A_LOCK = 120
_ELSEWHERE = " Set $LOWBENCH_HOME to a folder that you may write to."
_HINTS = {
    **dict.fromkeys([sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN], _ELSEWHERE),
    **dict.fromkeys(
        [sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR],
        " If the disk is full, make room and repeat the command: finished work is kept.",
    ),
    sqlite3.SQLITE_BUSY: " Another process has held it for two minutes.",
}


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
        hint = _HINTS.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, "")
        raise LowbenchError(f"Cannot use the database {path()}: {error}.{hint}") from error
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EROFS) or os.access(folders.home(), os.W_OK):
            raise
        raise LowbenchError(f"Cannot write {error.filename}: {error.strerror}.{_ELSEWHERE}") from error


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

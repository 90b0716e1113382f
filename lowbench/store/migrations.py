"""The schema's history: the numbered SQL files beside this module. A released one never changes."""

from collections.abc import Callable
from pathlib import Path

from sqlite_utils import Database, Migrations

from lowbench.common.errors import LowbenchError

_SCRIPTS = sorted(Path(__file__).parent.glob("*.sql"))


def _running(script: Path) -> Callable[[Database], None]:
    def migrate(db: Database) -> None:
        db.executescript(script.read_text(encoding="utf-8"))

    return migrate


_migrations = Migrations("lowbench")
for _script in _SCRIPTS:
    _migrations(name=_script.stem)(_running(_script))


def are_pending(db: Database) -> bool:
    if {each.name for each in _migrations.applied(db)} - {script.stem for script in _SCRIPTS}:
        raise LowbenchError("The database was written by a newer lowbench. Upgrade lowbench to open it.")
    return bool(_migrations.pending(db))


def apply(db: Database) -> None:
    _migrations.apply(db)

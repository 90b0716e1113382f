"""Where each added dataset lies."""

import os
from pathlib import Path
from typing import NamedTuple

from sqlite_utils import Database

from lowbench.common import folders


class Location(NamedTuple):
    path: Path
    partial: bool


def add(db: Database, name: str, location: Location) -> None:
    path, home = location.path, folders.home()
    from_home = os.path.relpath(path, home) if path.anchor == home.anchor else str(path)
    row = {"name": name, "path": str(path), "path_from_home": from_home, "partial": location.partial}
    db.table("datasets").insert(row, replace=True)


def locations(db: Database) -> dict[str, Location]:
    found = {}
    for row in db.query("SELECT * FROM datasets ORDER BY name"):
        places = Path(row["path"]), folders.absolute(folders.home() / row["path_from_home"])
        found[row["name"]] = Location(next(filter(Path.exists, places), places[0]), bool(row["partial"]))
    return found

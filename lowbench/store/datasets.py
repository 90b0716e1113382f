"""What the user has said about data: where it lies, how to split it, and what models were trained on."""

import os
from pathlib import Path
from typing import NamedTuple

import msgspec
from sqlite_utils import Database

from lowbench.common import folders
from lowbench.store.database import as_json


class Location(NamedTuple):
    path: Path
    partial: bool
    slices: Path | None = None


def add(db: Database, name: str, location: Location) -> None:
    paths = {
        "path": str(location.path),
        "slices": location.slices and str(location.slices),
        "home": str(folders.home()),
    }
    db.table("datasets").insert({"name": name, "partial": location.partial} | paths, replace=True)


def locations(db: Database) -> dict[str, Location]:
    return {
        row["name"]: Location(
            _now(row["path"], row["home"]), bool(row["partial"]), row["slices"] and _now(row["slices"], row["home"])
        )
        for row in db.query("SELECT * FROM datasets ORDER BY name")
    }


def splits(db: Database, dataset: str) -> dict[str, list[str]]:
    rows = db.execute("SELECT name, images FROM splits WHERE dataset = ? ORDER BY rowid", [dataset])
    return {name: msgspec.json.decode(images) for name, images in rows}


def add_split(db: Database, dataset: str, name: str, images: list[str]) -> None:
    db.table("splits").insert({"dataset": dataset, "name": name, "images": as_json(images)}, ignore=True)


def declarations(db: Database) -> dict[str, list[str]]:
    return {
        model: msgspec.json.decode(data) for model, data in db.execute("SELECT model, trained_on FROM declarations")
    }


def declare(db: Database, model: str, trained_on: list[str]) -> None:
    db.table("declarations").insert({"model": model, "trained_on": as_json(trained_on)}, replace=True)


def _now(recorded: str, home_then: str) -> Path:
    """Data inside a project goes along when the project is moved or copied."""
    path, home = Path(recorded), Path(home_then)
    moved = folders.absolute(os.path.relpath(path, home), folders.home()) if path.anchor == home.anchor else path
    places = (moved, path) if path.is_relative_to(home.parent) else (path, moved)
    return next(filter(Path.exists, places), path)

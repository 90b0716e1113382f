"""The models that were trained here."""

import msgspec
from sqlite_utils import Database

from lowbench.store.database import as_json
from lowbench.store.records import TrainedModel


def add(db: Database, model: TrainedModel) -> TrainedModel:
    db.table("trained").insert({"key": model.key, "name": model.name, "record": as_json(model)}, replace=True)
    return model


def load(db: Database, where: str = "1", *arguments: str) -> list[TrainedModel]:
    rows = db.execute(f"SELECT record FROM trained WHERE {where} ORDER BY rowid", arguments)
    return [msgspec.json.decode(record, type=TrainedModel) for (record,) in rows]


def with_key(db: Database, key: str) -> TrainedModel | None:
    return next(reversed(load(db, "key = ?", key)), None)


def named(db: Database, name: str) -> TrainedModel | None:
    return next(iter(load(db, "name = ?", name)), None)

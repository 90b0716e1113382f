"""Runs, their scores, and the failures that kept others from finishing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec
from sqlite_utils import Database

from lowbench.common import digests
from lowbench.common.errors import LowbenchError, unknown
from lowbench.store.database import as_json, writing
from lowbench.store.records import Failure, Result, SliceResult

ImageSet = list[tuple[str, str]]
"""Each image's name and sha256."""

_WHOLE = "all"
_NEXT_IN_SEQUENCE = "(SELECT coalesce(max(sequence), 0) + 1 FROM runs)"
_JSON_COLUMNS = ("stages", "mapping", "unnamed_classes", "timings", "definition", "classes", "metrics")


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def save(db: Database, result: Result, pipeline: int, entry: str, images: ImageSet) -> None:
    whole = SliceResult(result.images, result.objects, result.metrics, result.classes)
    fields = msgspec.to_builtins(result)
    row = {name: fields[name] for name in db.table("runs").columns_dict if name in fields} | {
        "id": result.run,
        "board": result.board.id,
        "pipeline": pipeline,
        "image_set": digests.of_value(images),
        "entry": entry,
        "limited": result.status == "limited",
        "sequence": 0,
    }
    with writing(db):
        db.table("boards").insert(fields["board"], ignore=True)
        db.table("image_sets").insert({"digest": row["image_set"], "images": as_json(images)}, ignore=True)
        db.table("runs").insert(row, ignore=True)
        scores = {_WHOLE: whole} | result.slices
        db.table("scores").insert_all(
            [{"run": result.run, "slice": name, **msgspec.to_builtins(each)} for name, each in scores.items()],
            ignore=True,
        )
        renew(db, result.run, result.name, entry, result.stages)


def renew(db: Database, run: str, name: str, entry: str, stages: object) -> bool:
    """Make a stored run the newest of its entry, as it was last written. False if there is no such run."""
    update = f"UPDATE runs SET name = ?, entry = ?, stages = ?, sequence = {_NEXT_IN_SEQUENCE} WHERE id = ?"
    return db.execute(update, [name, entry, as_json(stages), run]).rowcount > 0


def load(db: Database, ids: Sequence[str] | None = None) -> list[Result]:
    """These runs in this order, or all runs, the newest last."""
    chosen, arguments = ("1", []) if ids is None else ("run IN (SELECT value FROM json_each(?))", [as_json(ids)])
    with db.atomic():
        boards = {row["id"]: row for row in _rows(db, "SELECT * FROM boards")}
        scores: dict[str, dict[str, Any]] = defaultdict(dict)
        for row in _rows(db, f"SELECT * FROM scores WHERE {chosen} ORDER BY rowid", arguments):
            scores[row.pop("run")][row.pop("slice")] = row
        rows = _rows(
            db,
            "SELECT runs.*, run, status, definition FROM runs JOIN run_status ON run = runs.id"
            f" JOIN pipelines ON pipelines.id = pipeline WHERE {chosen} ORDER BY sequence",
            arguments,
        )
    found = {}
    for row in rows:
        slices = scores[row["run"]]
        fields = row | slices.pop(_WHOLE) | {"slices": slices, "board": boards[row["board"]]}
        found[row["run"]] = msgspec.convert(fields, Result, strict=False)
    return list(found.values()) if ids is None else [found[run] for run in ids if run in found]


def resolve(db: Database, reference: str) -> str:
    """The id of the run with this id, name or prefix of an id. Of namesakes, a ranked one comes first."""
    rows = list(
        db.query("SELECT run, name, status, board, dataset, split, images FROM slice_scores WHERE slice = ?", [_WHOLE])
    )
    named = [row for row in rows if reference in (row["run"], row["name"])]
    candidates = (
        [row for row in named if row["status"] == "ranked"]
        or named
        or [row for row in rows if reference and row["run"].startswith(reference)]
    )
    if not candidates:
        raise LowbenchError(unknown("run", reference, (row["name"] for row in rows)))
    if len(candidates) > 1:
        line = "  {run}  {name} on {dataset} / {split}, {images} images, {status}"
        listed = "\n".join(line.format_map(row) for row in candidates[:20])
        raise LowbenchError(f"'{reference}' fits {len(candidates)} runs. Give one's id:\n{listed}")
    return str(candidates[0]["run"])


def inputs(db: Database, run: str) -> tuple[int, ImageSet]:
    """A run's pipeline and images."""
    pipeline, images = db.execute(
        "SELECT pipeline, images FROM runs JOIN image_sets ON digest = image_set WHERE id = ?", [run]
    ).fetchone()
    return pipeline, msgspec.json.decode(images, type=ImageSet)


def remove(db: Database, run: str) -> None:
    """Delete a run, with those of its predictions that no other run rests on."""
    with writing(db):
        pipeline, images = inputs(db, run)
        db.execute("DELETE FROM runs WHERE id = ?", [run])
        unused = {sha256 for _, sha256 in images}
        for (other,) in db.execute("SELECT id FROM runs WHERE pipeline = ?", [pipeline]).fetchall():
            unused -= {sha256 for _, sha256 in inputs(db, other)[1]}
        db.conn.executemany(
            "DELETE FROM predictions WHERE pipeline = ? AND image = ?", [(pipeline, each) for each in unused]
        )
        db.execute("DELETE FROM boards WHERE id NOT IN (SELECT board FROM runs)")
        db.execute("DELETE FROM image_sets WHERE digest NOT IN (SELECT image_set FROM runs)")


def record_failures(db: Database, failures: Iterable[Failure]) -> None:
    db.table("failures").insert_all([{"time": now(), **msgspec.to_builtins(each)} for each in failures])


def _rows(db: Database, sql: str, arguments: Sequence[str] = ()) -> list[dict[str, Any]]:
    return [
        {name: msgspec.json.decode(value) if name in _JSON_COLUMNS else value for name, value in row.items()}
        for row in db.query(sql, arguments)
    ]

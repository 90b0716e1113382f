"""Runs, their scores, and the failures that kept others from finishing."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import msgspec
from sqlite_utils import Database

from lowbench.common import digests
from lowbench.common.errors import LowbenchError, unknown
from lowbench.store import predictions
from lowbench.store.database import as_json, writing
from lowbench.store.records import Board, Definition, Failure, Origin, Result, Scored, Stage

ImageSet = list[tuple[str, str]]
"""Each image's name, and the key of its prediction."""

_WHOLE = "all"
_NEXT_IN_SEQUENCE = "(SELECT coalesce(max(sequence), 0) + 1 FROM runs)"
_JSON_COLUMNS = {"stages", "mapping", "unnamed_classes", "timings", "definition", "trained_on"}
_JSON_COLUMNS |= {"classes", "metrics", "intervals", "curves", "origin", "diagnosis"}


@dataclass(frozen=True)
class Entrant:
    """A pipeline that has a prediction for each of some images."""

    name: str
    entry: str
    pipeline: int
    definition: Definition
    stages: list[Stage]
    images: ImageSet
    pixels: str | None
    origin: Origin | None = None


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def add(db: Database, run: str, entrant: Entrant, board: Board, control: str | None, scored: Scored) -> None:
    names = {stage.kind: stage.name for stage in entrant.definition.stages}
    row = {
        "id": run,
        "name": entrant.name,
        "board": board.id,
        "pipeline": entrant.pipeline,
        "image_set": digests.of_value(entrant.images),
        "pixels": entrant.pixels,
        "entry": entrant.entry,
        "control": control,
        "origin": as_json(entrant.origin),
        "limited": len(entrant.images) < board.images,
        "enhancer": names.get("enhancer"),
        "denoiser": names.get("denoiser"),
        "model": entrant.definition.stages[-1].name,
        "stages": as_json(entrant.stages),
        "trained_on": "[]",
        "trained_on_images": 0,
        "created": now(),
        "sequence": 0,
    }
    with writing(db):
        db.table("boards").insert(msgspec.to_builtins(board), ignore=True)
        db.table("image_sets").insert({"digest": row["image_set"], "images": as_json(entrant.images)}, ignore=True)
        db.table("runs").insert(row | _columns(scored), ignore=True)
        _replace_scores(db, run, scored)
        renew(db, run, entrant, control)


def renew(db: Database, run: str, entrant: Entrant, control: str | None) -> bool:
    """Make a stored run the newest of its entry, as it was last written. False if there is no such run."""
    changes = f"name = ?, entry = ?, stages = ?, control = coalesce(?, control), sequence = {_NEXT_IN_SEQUENCE}"
    values = [entrant.name, entrant.entry, as_json(entrant.stages), control, run]
    return db.execute(f"UPDATE runs SET {changes} WHERE id = ?", values).rowcount > 0


def last_control(db: Database, board: str, entry: str) -> str | None:
    query = "SELECT control FROM runs WHERE board = ? AND entry = ? ORDER BY sequence DESC"
    control: str | None = next(db.execute(query, [board, entry]), [None])[0]
    return control


def take_over_as_control(db: Database, run: str) -> None:
    """For predictions made elsewhere: a corrected control replaces the earlier one of its name."""
    versions = "SELECT other.id FROM runs AS other JOIN runs AS own USING (board, entry) WHERE own.id = :run"
    db.execute(f"UPDATE runs SET control = :run WHERE control IN ({versions})", {"run": run})


def rescore(db: Database, run: str, scored: Scored) -> None:
    with writing(db):
        db.table("runs").update(run, _columns(scored))
        _replace_scores(db, run, scored)


def set_training(db: Database, run: str, trained_on: list[str], images: int) -> None:
    db.table("runs").update(run, {"trained_on": as_json(trained_on), "trained_on_images": images})


def scored_with(db: Database, dataset: str) -> dict[str, str]:
    """For each of a dataset's runs."""
    query = "SELECT runs.id, scored_with FROM runs JOIN boards ON boards.id = board WHERE dataset = ?"
    return dict(db.execute(query, [dataset]).fetchall())


def _columns(scored: Scored) -> dict[str, Any]:
    fields = msgspec.structs.asdict(scored)
    return {name: msgspec.to_builtins(fields[name]) for name in fields.keys() - {"whole", "slices", "resamples"}}


def _replace_scores(db: Database, run: str, scored: Scored) -> None:
    db.execute("DELETE FROM scores WHERE run = ?", [run])
    db.execute("INSERT OR REPLACE INTO resamples (run, packed) VALUES (?, ?)", [run, scored.resamples])
    scores = {_WHOLE: scored.whole} | scored.slices
    db.table("scores").insert_all([{"run": run, "slice": key, **msgspec.to_builtins(s)} for key, s in scores.items()])


def load(db: Database, ids: Sequence[str] | None = None, brief: bool = False) -> list[Result]:
    """These runs in this order, or all runs, the newest last. `brief` leaves out the slices' classes, their bulk."""
    classes = f"CASE slice WHEN '{_WHOLE}' THEN classes ELSE '{{}}' END AS classes" if brief else "classes"
    columns = f"run, slice, images, objects, metrics, intervals, curves, {classes}"
    chosen, arguments = ("1", []) if ids is None else ("run IN (SELECT value FROM json_each(?))", [as_json(ids)])
    with db.atomic():
        boards = {row["id"]: row for row in _rows(db, "SELECT * FROM boards")}
        scores: dict[str, dict[str, Any]] = defaultdict(dict)
        for row in _rows(db, f"SELECT {columns} FROM scores WHERE {chosen} ORDER BY rowid", arguments):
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


def resamples(db: Database, run: str) -> bytes:
    packed: bytes = db.execute("SELECT packed FROM resamples WHERE run = ?", [run]).fetchone()[0]
    return packed


def resolve(db: Database, reference: str, boards: Collection[str] = ()) -> str:
    """The id of the run with this id, name or prefix of an id. Of namesakes, those on `boards` come first."""
    candidates = fitting(db, reference)
    candidates = [row for row in candidates if row["board"] in boards] or candidates
    if len(candidates) > 1:
        line = "  {run}  {name} on {dataset} / {split}, {images} images, {protocol}, {status}"
        listed = "\n".join(line.format_map(row) for row in candidates[:20])
        raise LowbenchError(f"'{reference}' fits {len(candidates)} runs. Give one's id:\n{listed}")
    return str(candidates[0]["run"])


def fitting(db: Database, reference: str) -> list[dict[str, Any]]:
    """The runs that a reference may mean. A name means the current version, where there is one."""
    rows = list(
        db.query(
            "SELECT run, name, status, board, protocol, dataset, split, images FROM slice_scores WHERE slice = ?",
            [_WHOLE],
        )
    )
    named = [row for row in rows if reference in (row["run"], row["name"])]
    candidates = (
        [row for row in named if row["status"] in ("ranked", "trained-on-split")]
        or named
        or [row for row in rows if reference and row["run"].startswith(reference)]
    )
    if not candidates:
        raise LowbenchError(unknown("run", reference, (row["name"] for row in rows)))
    return candidates


def pixels(db: Database, run: str) -> str | None:
    digest: str | None = db.execute("SELECT pixels FROM runs WHERE id = ?", [run]).fetchone()[0]
    return digest


def inputs(db: Database, run: str) -> tuple[int, ImageSet]:
    """A run's pipeline and images."""
    pipeline, images = db.execute(
        "SELECT pipeline, images FROM runs JOIN image_sets ON digest = image_set WHERE id = ?", [run]
    ).fetchone()
    return pipeline, msgspec.json.decode(images, type=ImageSet)


def predictions_of(db: Database, run: str) -> predictions.Stored:
    pipeline, images = inputs(db, run)
    return predictions.load(db, pipeline, [key for _, key in images])


def remove(db: Database, run: str) -> None:
    """Delete a run, with those of its predictions that no other run rests on."""
    with writing(db):
        pipeline, images = inputs(db, run)
        db.execute("DELETE FROM runs WHERE id = ?", [run])
        unused = {key for _, key in images}
        for (other,) in db.execute("SELECT id FROM runs WHERE pipeline = ?", [pipeline]).fetchall():
            unused -= {key for _, key in inputs(db, other)[1]}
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

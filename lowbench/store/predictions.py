"""Each pipeline's boxes for each image."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from sqlite_utils import Database

from lowbench.common.errors import LowbenchError
from lowbench.plugin.outputs import Detections, Proposals
from lowbench.store.database import as_json, writing
from lowbench.store.records import Definition


class Prediction(NamedTuple):
    pipeline: int
    image: str
    output: Proposals
    seconds: list[float]


@dataclass(frozen=True)
class Stored:
    """A pipeline's predictions for a list of images, as columns."""

    image: NDArray[np.int32]
    xywh: NDArray[np.float64]
    score: NDArray[np.float64]
    label: NDArray[np.int32]
    names: list[str]
    seconds: dict[str, list[list[float]]]
    """By hardware, a row for each image."""


def pipeline_id(db: Database, definition: Definition) -> int:
    find = "SELECT id FROM pipelines WHERE key = ?"
    if not db.execute(find, [definition.key]).fetchone():
        db.table("pipelines").insert({"key": definition.key, "definition": as_json(definition)}, ignore=True)
    return int(db.execute(find, [definition.key]).fetchone()[0])


def images_done(db: Database, pipeline: int) -> set[str]:
    return {image for (image,) in db.execute("SELECT image FROM predictions WHERE pipeline = ?", [pipeline])}


def save(db: Database, predictions: Iterable[Prediction], hardware: str) -> None:
    with writing(db):
        db.execute("INSERT OR IGNORE INTO hardware (description) VALUES (?)", [hardware])
        [machine] = db.execute("SELECT id FROM hardware WHERE description = ?", [hardware]).fetchone()
        db.conn.executemany(
            "INSERT OR IGNORE INTO predictions (pipeline, image, hardware, seconds, count, names, labels, boxes)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [(p.pipeline, p.image, machine, as_json(p.seconds), *_encode(p.output)) for p in predictions],
        )


def load(db: Database, pipeline: int, images: Sequence[str]) -> Stored:
    rows = db.execute(
        "SELECT description, seconds, count, names, labels, boxes FROM json_each(?) AS wanted"
        " CROSS JOIN predictions ON pipeline = ? AND image = wanted.value"
        " JOIN hardware ON hardware.id = predictions.hardware ORDER BY wanted.key",
        [as_json(images), pipeline],
    ).fetchall()
    if len(rows) < len(images):
        raise LowbenchError("Another process removed some of the predictions. Run the command again.")
    codes: dict[str, int] = {}
    seconds: dict[str, list[list[float]]] = {}
    boxes, labels = [np.empty(0)], [np.empty(0, np.int32)]
    for hardware, times, count, names, packed_labels, packed_boxes in rows:
        seconds.setdefault(hardware, []).append(msgspec.json.decode(times))
        if count:
            own_codes = [codes.setdefault(name, len(codes)) for name in msgspec.json.decode(names)]
            labels.append(np.array(own_codes, np.int32)[np.frombuffer(packed_labels, "<u4")])
            boxes.append(np.frombuffer(packed_boxes, f"<f{len(packed_boxes) // (5 * count)}"))
    table = np.concatenate(boxes).reshape(-1, 5)
    table[:, 2:4] -= table[:, :2]
    image = np.repeat(np.arange(len(rows), dtype=np.int32), [row[2] for row in rows])
    return Stored(image, table[:, :4], table[:, 4], np.concatenate(labels), list(codes), seconds)


def _encode(output: Proposals) -> tuple[int, str, bytes, bytes]:
    labels = output.labels if isinstance(output, Detections) else ["object"] * len(output)
    codes = {name: code for code, name in enumerate(dict.fromkeys(labels))}
    wide = np.column_stack([output.xyxy, output.scores]).astype("<f8")
    with np.errstate(over="ignore"):
        narrow = wide.astype("<f4")
    boxes = narrow if np.array_equal(narrow, wide) else wide
    return (len(output), as_json(list(codes)), np.array([codes[n] for n in labels], "<u4").tobytes(), boxes.tobytes())

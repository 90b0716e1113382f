"""Each pipeline's boxes for each image."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from sqlite_utils import Database

from lowbench.common.errors import LowbenchError
from lowbench.plugin.outputs import Detections, Proposals
from lowbench.store.database import as_json, writing
from lowbench.store.records import Definition

NO_CLASS = "object"
"""The label of a proposal."""
WHOLE_IMAGE = (0.0, 0.0, 1.0, 1.0)
"""The box of a classifier's answer."""


class Boxes(NamedTuple):
    xywh: NDArray[np.float64]
    scores: NDArray[np.float64]
    labels: NDArray[np.int64]
    names: list[str]

    @classmethod
    def of(cls, output: Proposals) -> "Boxes":
        labels = output.labels if isinstance(output, Detections) else [NO_CLASS] * len(output)
        codes = {name: code for code, name in enumerate(dict.fromkeys(labels))}
        xywh = output.xyxy.copy()
        xywh[:, 2:] -= xywh[:, :2]
        return cls(xywh, output.scores, np.array([codes[name] for name in labels], np.int64), list(codes))


class Prediction(NamedTuple):
    pipeline: int
    image: str
    boxes: Boxes
    seconds: list[float]
    fidelity: tuple[float, float] | None = None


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
    fidelity: NDArray[np.float64]
    """Each image's PSNR and SSIM, or NaN."""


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
            "INSERT OR IGNORE INTO predictions"
            " (pipeline, image, hardware, seconds, psnr, ssim, count, names, labels, boxes, scores)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                (p.pipeline, p.image, machine, as_json(p.seconds), *(p.fidelity or (None, None)), *_encode(p.boxes))
                for p in predictions
            ),
        )


def load(db: Database, pipeline: int, images: Sequence[str]) -> Stored:
    rows = db.execute(
        "SELECT wanted.key, description, seconds, count, names, labels, boxes, scores, psnr, ssim"
        " FROM json_each(?) AS wanted CROSS JOIN predictions ON pipeline = ? AND image = wanted.value"
        " JOIN hardware ON hardware.id = predictions.hardware",
        [as_json(images), pipeline],
    ).fetchall()
    if len(rows) < len(images):
        raise LowbenchError("Another process removed some of the predictions. Run the command again.")
    # Sorted here, since ORDER BY would copy every blob.
    _, hardware, times, counts, names, labels, boxes, scores, psnr, ssim = zip(*sorted(rows), strict=True)
    seconds: dict[str, list[list[float]]] = {}
    for machine, row in zip(hardware, _decode_all(times), strict=True):
        seconds.setdefault(machine, []).append(row)
    names_by_image = _decode_all(names)
    listed = list(itertools.chain.from_iterable(names_by_image))
    codes = {name: code for code, name in enumerate(dict.fromkeys(listed))}
    own_codes = np.fromiter(map(codes.__getitem__, listed), np.int32)
    first_codes = np.cumsum([0, *map(len, names_by_image)])[:-1]
    label = own_codes[np.frombuffer(b"".join(labels), "<u4") + np.repeat(first_codes, counts)]
    xywh, score = (np.frombuffer(b"".join(blobs), "<f8") for blobs in (boxes, scores))
    image = np.repeat(np.arange(len(rows), dtype=np.int32), counts)
    return Stored(image, xywh.reshape(-1, 4), score, label, list(codes), seconds, np.array([psnr, ssim], float).T)


def _decode_all(texts: Sequence[str]) -> Any:
    return msgspec.json.decode(f"[{','.join(texts)}]")


def _encode(boxes: Boxes) -> tuple[int | str | bytes, ...]:
    arrays = (boxes.labels.astype("<u4"), boxes.xywh.astype("<f8"), boxes.scores.astype("<f8"))
    return len(boxes.scores), as_json(boxes.names), *(array.tobytes() for array in arrays)

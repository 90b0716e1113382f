"""Parses predictions that other programs wrote: COCO results, Scalabel JSON and YOLO text."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from lowbench.common.errors import LowbenchError
from lowbench.data import files, yolo
from lowbench.data.coco import Category, Id, plain_id
from lowbench.data.files import File
from lowbench.data.scalabel import Corners
from lowbench.plugin.outputs import MAX_BOXES

_NOT_PREDICTIONS = ("classes.txt", "labels.txt", "readme.txt")


@dataclass(frozen=True)
class Parsed:
    """Boxes as the file has them, with images and classes not yet looked up."""

    images: list[Id]
    """Each image that the file speaks of, once."""
    by_name: bool
    """Whether those are certain to be names, and not ids."""
    image: NDArray[np.int64]
    xywh: NDArray[np.float64]
    score: NDArray[np.float64]
    label: list[Id]
    is_yolo: bool = False
    """The boxes are then fractions of the image's size, and classes count from 0."""
    own_classes: dict[int, str] | None = None


class _Result(msgspec.Struct, gc=False):
    bbox: tuple[float, float, float, float]
    score: float
    image_id: Id | None = None
    file_name: str | None = None
    category_id: int | None = None
    category_name: str | None = None


class _Image(msgspec.Struct):
    id: Id
    file_name: str


class _Results(msgspec.Struct):
    annotations: list[_Result]
    images: list[_Image] = []
    categories: list[Category] = []


class _Label(msgspec.Struct, gc=False):
    category: str
    score: float
    box2d: Corners | None = None


class _Frame(msgspec.Struct):
    name: str
    labels: list[_Label] | None = None


class _Frames(msgspec.Struct):
    frames: list[_Frame]


def parse(path: Path) -> Parsed:
    tree = files.open_zips(path, files.on_disk(path))
    texts = [f for f in tree.files if f.name.lower().endswith(".txt") and f.name.lower() not in _NOT_PREDICTIONS]
    documents = [
        file
        for file in tree.files
        if file.name.lower().endswith(".json") or (file.path == str(path) and not file.member)
    ]
    if texts:
        return _yolo(texts)
    if len(documents) != 1:
        wanted = f"{path} must be a JSON file of COCO results or Scalabel frames, or a folder of YOLO text files."
        raise LowbenchError(" ".join([*tree.unreadable, wanted]))
    [file] = documents
    content = file.read()
    is_scalabel = b'"bbox"' not in content and b'"name"' in content and b'"annotations"' not in content
    del content
    if is_scalabel:
        frames = file.json(list[_Frame] | _Frames)
        return _scalabel(file, frames if isinstance(frames, list) else frames.frames)
    results = file.json(list[_Result] | _Results)
    return _coco(file, _Results(results) if isinstance(results, list) else results)


def _coco(file: File, document: _Results) -> Parsed:
    rows = document.annotations
    names = {plain_id(image.id): image.file_name for image in document.images}
    by_name = bool(names) or all(row.file_name for row in rows)
    references = [
        (row.file_name or names.get(plain_id(row.image_id or 0))) if by_name else row.image_id for row in rows
    ]
    labels = [row.category_name or row.category_id for row in rows]
    for column, lacking in ((references, "image_id of a known image"), (labels, "category_name or category_id")):
        if None in column:
            raise LowbenchError(f"{file}: result {column.index(None)} has no {lacking}.")
    classes = {category.id: category.name for category in document.categories}
    boxes = ((*row.bbox, row.score) for row in rows)
    return _assemble(
        file, list(names.values()), references, boxes, labels, by_name=by_name, own_classes=classes or None
    )


def _scalabel(file: File, frames: list[_Frame]) -> Parsed:
    rows = [(frame.name, label, label.box2d) for frame in frames for label in frame.labels or () if label.box2d]
    boxes = [(*box.xywh(), label.score) for _, label, box in rows]
    labels = [label.category for _, label, _ in rows]
    return _assemble(file, [frame.name for frame in frames], [row[0] for row in rows], boxes, labels, by_name=True)


def _yolo(texts: list[File]) -> Parsed:
    references, boxes, labels = [], [], []
    for file in texts:
        for number, line, label, numbers in yolo.rows(file):
            if len(numbers) != 5:
                hint = " (save them with save_conf=True)" if len(numbers) == 4 else ""
                raise file.bad_line(number, line, f"expected a class, the centre, width, height and a confidence{hint}")
            references.append(str(file)[:-4])
            boxes.append((*yolo.to_pixels(file, number, line, numbers[:4], (1, 1)), numbers[4]))
            labels.append(label)
    return _assemble(
        texts[0], [str(file)[:-4] for file in texts], references, boxes, labels, by_name=True, is_yolo=True
    )


def _assemble(
    file: File, listed: list[Any], references: list[Any], boxes: Iterable[Any], labels: list[Any], **traits: Any
) -> Parsed:
    images = {image: index for index, image in enumerate(dict.fromkeys([*listed, *references]))}
    table = np.fromiter(itertools.chain.from_iterable(boxes), np.float64).reshape(-1, 5)
    sound = np.isfinite(table).all(axis=1) & (table[:, 2:4] >= 0).all(axis=1) & (np.abs(table[:, :4]) < 1e9).all(axis=1)
    if not sound.all():
        row = int(sound.argmin())
        raise LowbenchError(
            f"{file}: a box of {references[row]} has x, y, width, height and score {table[row].tolist()}. "
            "They must be finite, and the sizes not negative."
        )
    image = np.fromiter(map(images.__getitem__, references), np.int64)
    if (counts := np.bincount(image, minlength=1)).max() > MAX_BOXES:
        crowded = list(images)[counts.argmax()]
        raise LowbenchError(
            f"{file}: {crowded} has {counts.max():,} boxes, over the limit of {MAX_BOXES:,} for one image."
        )
    return Parsed(list(images), image=image, xywh=table[:, :4], score=table[:, 4], label=labels, **traits)

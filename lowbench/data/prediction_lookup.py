"""Ties parsed predictions to a split's images."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lowbench.common.errors import LowbenchError, count, some
from lowbench.data import class_numbers
from lowbench.data.coco import Id, plain_id
from lowbench.data.dataset import Sample, Split
from lowbench.data.names import NameIndex, last_part, stem
from lowbench.data.prediction_files import Parsed

_OUTSIDE = -1
_ENOUGH_BOXES_TO_JUDGE = 50

Fits = list[list[Sample]]
"""For each image that a file speaks of, the samples that it may mean."""


@dataclass(frozen=True)
class Hints:
    """What the user has said about the file."""

    classes: str | None
    images_by: str | None
    split_is_named: bool


@dataclass(frozen=True)
class Placed:
    """Boxes in pixels, each with its index in the split, in the order of the split and then of the file."""

    image: NDArray[np.int64]
    xywh: NDArray[np.float64]
    score: NDArray[np.float64]
    label: NDArray[np.int64]
    names: list[str]
    vocabulary: list[str] | None
    """Every class of the numbering, where one was used."""
    images_outside: int


def place(parsed: Parsed, split: Split, hints: Hints) -> Placed:
    positions = np.array(_positions(parsed, split, hints), np.int64)
    image = positions[parsed.image]
    if len(image) and (image == _OUTSIDE).all():
        others = ", ".join(name for name in split.dataset.splits if name != split.name)
        raise LowbenchError(f"None of the predictions is for an image of {split.title}. Choose --split: {others}.")
    order = np.argsort(image, kind="stable")[(image == _OUTSIDE).sum() :]
    image, xywh = image[order], parsed.xywh[order]
    if parsed.is_yolo:
        xywh = xywh * np.tile(_sizes(image, split), 2)
    else:
        _refuse_other_box_forms(xywh, split.objects["xywh"])

    codes = {label: code for code, label in enumerate(dict.fromkeys(parsed.label))}
    by_number = {}
    if numbers := {label for label in codes if isinstance(label, int)}:
        if parsed.own_classes and hints.classes is None:
            by_number = class_numbers.covering(parsed.own_classes, numbers)
        else:
            by_number = class_numbers.names_of(numbers, split.dataset, hints.classes, parsed.is_yolo)
    names = [by_number[label] if isinstance(label, int) else label for label in codes]
    label = np.fromiter(map(codes.__getitem__, parsed.label), np.int64)[order]
    vocabulary = sorted(set(by_number.values())) or None
    return Placed(image, xywh, parsed.score[order], label, names, vocabulary, int((positions == _OUTSIDE).sum()))


def exported_ids(split: Split) -> list[Id]:
    own = [sample.own_id for sample in split.samples if sample.own_id is not None]
    return own if len(set(own)) == len(split.samples) else [sample.serial for sample in split.samples]


def _positions(parsed: Parsed, split: Split, hints: Hints) -> list[int]:
    """Each image's index in the split."""
    inside = {sample.serial: index for index, sample in enumerate(split.samples)}

    def within(fits: Fits) -> list[set[int]]:
        return [{inside[each.serial] for each in samples if each.serial in inside} for samples in fits]

    fits = _reading(parsed, split, hints, within)
    if unknown := [last_part(str(image)) for image, samples in zip(parsed.images, fits, strict=True) if not samples]:
        raise LowbenchError(
            f"The predictions name {count(len(unknown), 'image')} that {split.dataset.name} does not have: "
            f"{some(unknown)}. Name images by file name, by stem, or by the ids of `lowbench data export`."
        )
    positions = []
    for image, samples, found in zip(parsed.images, fits, within(fits), strict=True):
        if len(found) > 1:
            namesakes = some([split.samples[index].name for index in sorted(found)])
            raise LowbenchError(f"'{last_part(str(image))}' fits several images of {split.title}: {namesakes}.")
        if len({each.photograph for each in samples}) > 1 and not hints.split_is_named:
            raise LowbenchError(
                f"Several splits have an image '{last_part(str(image))}'. Say which is meant with --split."
            )
        positions.append(found.pop() if found else _OUTSIDE)
    for position, times in Counter(positions).items():
        if times > 1 and position != _OUTSIDE:
            twins = some([str(image) for image, at in zip(parsed.images, positions, strict=True) if at == position])
            raise LowbenchError(f"{twins} all name {split.samples[position].name}. Keep one run's predictions only.")
    return positions


def _reading(parsed: Parsed, split: Split, hints: Hints, within: Callable[[Fits], list[set[int]]]) -> Fits:
    """The whole file is read by ids, or else by names."""
    samples = split.dataset.listed
    by_id: dict[Id | None, list[Sample]] = defaultdict(list)
    by_number: dict[Id, list[Sample]] = defaultdict(list)
    for sample in samples:
        for key in {sample.serial, sample.own_id}:
            by_id[key].append(sample)
        # Tools that need a number make one of the stem.
        by_number[plain_id(stem(sample.name).rpartition("/")[2].replace("_", ""))].append(sample)
    names = NameIndex((sample.name, sample) for sample in samples)
    as_names = [by_number[image] if isinstance(image, int) else names.find(image) for image in parsed.images]
    if parsed.by_name or hints.images_by == "name":
        return as_names
    as_ids = [by_id[plain_id(image)] for image in parsed.images]
    if hints.images_by is None and all(as_ids) and all(as_names) and within(as_ids) != within(as_names):
        raise LowbenchError(
            "Each image_id is both one image's id and another's name. Say which is meant with --images-by id or name."
        )
    return as_ids if hints.images_by else max(as_ids, as_names, key=lambda fits: sum(map(bool, fits)))


def _sizes(image: NDArray[np.int64], split: Split) -> NDArray[np.float64]:
    sizes = np.array([split.dataset.size_of(sample) or (0, 0) for sample in split.samples], np.float64)[image]
    if unsized := sorted({split.samples[index].name for index in image[sizes[:, 0] == 0]}):
        raise LowbenchError(
            f"YOLO boxes are fractions of the image, whose size is unknown without the file: {some(unsized)}."
        )
    return sizes


def _refuse_other_box_forms(xywh: NDArray[np.float64], truth: NDArray[np.float64]) -> None:
    """They would score near 0, and look like a bad model."""
    if len(xywh) and 0 < xywh.max() <= 1.5 and (len(xywh) >= _ENOUGH_BOXES_TO_JUDGE or xywh.max() < 1):
        raise LowbenchError("The boxes look normalised. They must be x, y, width, height in pixels.")

    def could_be_corners(boxes: NDArray[np.float64]) -> NDArray[np.bool_]:
        return np.asarray((boxes[:, 2:] >= boxes[:, :2]).all(axis=1))

    is_suspect = could_be_corners(xywh).all() and could_be_corners(truth).mean() < 0.8
    if is_suspect and len(np.unique(xywh[:, 0])) >= _ENOUGH_BOXES_TO_JUDGE:
        raise LowbenchError("The boxes look like x1, y1, x2, y2. They must be x, y, width, height in pixels.")

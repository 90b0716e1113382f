"""Reads ExDark (Loh and Chan, CVIU 2019): its list of images, its annotation files and its pictures."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from lowbench.common import digests, downloads
from lowbench.common.errors import LowbenchError, NotReady, count, some
from lowbench.common.reporter import Reporter
from lowbench.data import classes, files
from lowbench.data.dataset import ALL, Dataset, LabelledBox, Sample, pack
from lowbench.data.files import File, Tree
from lowbench.data.images import Pictures
from lowbench.data.names import IMAGE_SUFFIXES, stem

FORMAT = "exdark"
CLASSES = ["Bicycle", "Boat", "Bottle", "Bus", "Car", "Cat", "Chair", "Cup", "Dog", "Motorbike", "People", "Table"]
LIGHTS = ["Low", "Ambient", "Object", "Single", "Weak", "Strong", "Screen", "Window", "Shadow", "Twilight"]
PLACES = ["indoor", "outdoor"]
SPLITS = ["train", "val", "test"]

LIST_NAME = "imageclasslist.txt"
LIST_URL = (
    "https://raw.githubusercontent.com/cs-chan/Exclusively-Dark-Image-Dataset/"
    f"810e4a0c5d6eddebd7d2280d371a090decc719bb/Groundtruth/{LIST_NAME}"
)
LIST_SHA256 = "57eb0a9a7f567f6edbff14d6bb7b65106c55edcde51c02515d4a43f83945a1ad"
# Of the names, splits, attributes and 23,710 boxes.
OFFICIAL_DIGESTS = {
    "train": "7c73e9b5fa8fee275fa71bdfd83d600378059cbac2c44fa00914687c48938882",
    "val": "e1de883d74293d243e6d09f4becaf1cd36c8f5a71a79e688449ad3fda4a4310a",
    "test": "aa38d16014083b410db0aabe4dc1c816d7c01138068fe1e7de951246ef866dec",
}

_OFFICIAL_NAME = re.compile(r"201[5-7]_\d{5}\.")
_OFFICIAL_ANNOTATION = re.compile(r"201[5-7]_\d{5}\.\w+\.txt")
_SEPARATORS = re.compile(r"[\s,;|]+")
_LIST_COLUMNS = {"class": CLASSES, "light": LIGHTS, "place": PLACES, "split": SPLITS}
_LABELS = {name: index for index, name in enumerate(CLASSES)}


class Row(NamedTuple):
    name: str
    label: str
    light: str
    place: str
    split: str


def has_own_labels(tree: Tree) -> bool:
    return any(file.name.lower() == LIST_NAME or _OFFICIAL_ANNOTATION.fullmatch(file.name) for file in tree.files)


def has_own_names(tree: Tree) -> bool:
    return any(_OFFICIAL_NAME.match(file.name) for file in tree.files)


def read(name: str, tree: Tree, partial: bool, pictures: Pictures) -> Dataset:
    texts, copies = defaultdict(list), defaultdict(list)
    for file in tree.files:
        lowered = file.name.casefold()
        if lowered.endswith(".txt"):
            texts[lowered.partition(".")[0]].append(file)
        elif lowered.endswith(IMAGE_SUFFIXES):
            copies[stem(lowered)].append(file)
    lists = texts.pop(LIST_NAME.removesuffix(".txt"), [])
    if not texts or not (
        lists or any(_annotation(own) is not None for key, own in texts.items() if _OFFICIAL_NAME.match(f"{key}."))
    ):
        raise LowbenchError(
            f"{tree.root} holds no ExDark annotations. Give the folder that holds both the images and "
            "ExDark_Annno, zipped or not."
        )
    lists = lists or [_official_list(pictures.reporter)]
    rows = files.the_one([(file, parse_list(file)) for file in lists])

    boxes = {row.name: _annotation(texts[stem(row.name)]) for row in rows}
    unlabelled = [row.name for row in rows if boxes[row.name] is None]
    if len(unlabelled) == len(rows) or (unlabelled and not partial):
        raise LowbenchError(
            f"{tree.root} has no annotation in ExDark's own format for {count(len(unlabelled), 'listed image')}"
            f": {some(unlabelled)}."
            + (" Add it with --partial to leave them out." if len(unlabelled) < len(rows) else "")
        )
    rows = [row for row in rows if boxes[row.name] is not None]
    pictures.measure([file for row in rows for file in copies[stem(row.name)]])
    samples = [
        Sample(
            row.name,
            f"{FORMAT}/{stem(row.name)}",
            {"light": row.light, "place": row.place},
            pack(boxes[row.name] or []),
            pictures.the_one(copies[stem(row.name)]),
            label=row.label,
        )
        for row in rows
    ]
    splits = {split: [index for index, row in enumerate(rows) if row.split == split] for split in SPLITS}
    dataset = Dataset(
        name=name,
        format=FORMAT,
        classes=CLASSES,
        class_ids=list(range(1, len(CLASSES) + 1)),
        attributes={"light": LIGHTS, "place": PLACES},
        samples=samples,
        splits=splits | {ALL: list(range(len(rows)))},
        exif=False,  # the boxes of 2015_05337 fit only its unrotated pixels
        partial=bool(unlabelled),
    )
    notes = [f"Images without an annotation were left out: {some(unlabelled)}."] if unlabelled else []
    if changed := changed_splits(dataset):
        notes.append(f"The list or the boxes differ from ExDark's official ones in: {', '.join(changed)}.")
    return msgspec.structs.replace(dataset, notes=notes)


def changed_splits(dataset: Dataset) -> list[str]:
    return [split for split in SPLITS if _digest(dataset, split) != OFFICIAL_DIGESTS[split]]


def parse_list(file: File) -> list[Row]:
    """Sorted by name. Each line is a name, then class, light, place and split, counted from 1."""
    rows: dict[str, Row] = {}
    for number, line in file.lines():
        fields = _fields(line)
        if not fields or not (rows or _looks_like_row(fields)):  # headings come before the first row
            continue
        if len(fields) != 1 + len(_LIST_COLUMNS):
            raise file.bad_line(number, line, "expected a name, then class, light, place and split")
        values = []
        for text, (column, choices) in zip(fields[1:], _LIST_COLUMNS.items(), strict=True):
            if not (text.isdecimal() and len(text) < 9 and 1 <= int(text) <= len(choices)):
                raise file.bad_line(number, line, f"the {column} must be a number from 1 to {len(choices)}")
            values.append(choices[int(text) - 1])
        row = Row(fields[0], *values)
        if rows.setdefault(stem(row.name), row) != row:
            raise file.bad_line(number, line, "this image is listed earlier with other values")
    if not rows:
        raise LowbenchError(f"{file} lists no image.")
    return [rows[key] for key in sorted(rows)]


def parse_annotation(file: File) -> list[LabelledBox] | None:
    """None for YOLO's labels, which copies of ExDark often hold under the same names."""
    boxes: list[LabelledBox] = []
    lines = list(file.lines())
    if not lines:  # even the image without a box has its header
        return None
    if re.fullmatch(r"\d+( +[\d.e-]+){4,}", lines[0][1]):
        return None
    for number, line in lines:
        fields = _fields(line)
        if not fields or fields[0].startswith(("%", "#")):
            continue
        label = _LABELS.get(fields[0])
        if label is None:
            name = classes.map_labels(fields[:1], CLASSES).get(fields[0])
            if name is None:
                raise file.bad_line(number, line, f"'{fields[0][:40]}' is not one of ExDark's classes")
            label = _LABELS[name]
        try:
            left, top, width, height = map(float, fields[1:5])
        except ValueError:
            raise file.bad_line(number, line, "expected a class, then left, top, width and height") from None
        if len(fields) not in (5, 12):
            raise file.bad_line(number, line, "expected 4 numbers after the class, or 11")
        if not math.isfinite(left + top + width + height) or min(width, height) <= 0:
            raise file.bad_line(number, line, "a box needs finite numbers, and a width and height above 0")
        boxes.append((label, left - 1, top - 1, width, height))  # MATLAB counts from 1
    return boxes


def _digest(dataset: Dataset, name: str) -> str:
    split = dataset.split(name)
    return digests.of_value(
        split.digest, [{name: sample.attributes.get(name) for name in ("light", "place")} for sample in split.samples]
    )


def _annotation(candidates: Iterable[File]) -> list[LabelledBox] | None:
    parsed = [(file, boxes) for file in candidates if (boxes := parse_annotation(file)) is not None]
    return files.the_one(parsed) if parsed else None


def _official_list(reporter: Reporter) -> File:
    try:
        return files.one(downloads.fetch(LIST_URL, LIST_SHA256, reporter.bytes))
    except NotReady as error:
        raise NotReady(f"The dataset lacks {LIST_NAME}, which holds its splits. {error}") from error


def _looks_like_row(fields: list[str]) -> bool:
    names_an_image = any(field.lower().endswith(IMAGE_SUFFIXES) for field in fields)
    return names_an_image or sum(field.isdecimal() for field in fields) >= len(_LIST_COLUMNS)


def _fields(line: str) -> list[str]:
    return [field for field in _SEPARATORS.split(line.replace('"', " ")) if field]

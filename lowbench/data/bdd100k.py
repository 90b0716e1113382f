"""Reads BDD100K (Yu et al., CVPR 2020): the 2018 lists, the 2020 `det_20` lists, or one JSON file for each image."""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

import msgspec

from lowbench.common.errors import LowbenchError, some
from lowbench.data import slicing
from lowbench.data.dataset import ALL, USUAL_SPLITS, Dataset, Sample, role_of
from lowbench.data.files import File
from lowbench.data.images import Pictures
from lowbench.data.names import IMAGE_SUFFIXES, stem
from lowbench.data.scalabel import Corners

FORMAT = "bdd100k"
CLASSES = [
    "pedestrian",
    "rider",
    "car",
    "truck",
    "bus",
    "train",
    "motorcycle",
    "bicycle",
    "traffic light",
    "traffic sign",
]
TIMES = ["daytime", "night", "dawn/dusk"]

_NAMES_OF_2018 = {"person": "pedestrian", "bike": "bicycle", "motor": "motorcycle"}
_RENAMED = _NAMES_OF_2018 | {"van": "car", "caravan": "car"}
_CROWDS = {"other person": "pedestrian", "other vehicle": "car", "trailer": "truck"}
_LABELS = {name: CLASSES.index(own) for name, own in ({name: name for name in CLASSES} | _RENAMED | _CROWDS).items()}
_OBJECT = struct.Struct("<i5d?")
_SIZE = (1280, 720)
_HEAD_BYTES = 1 << 16
# The download of labels also holds these, for other tasks, in the same format.
_TASKS = "lane|drivable|pose|ins_seg|sem_seg|pan_seg|box_track|seg_track"
_OTHER_TASKS = re.compile(rf"/({_TASKS})(_train|_val)\.json$|/({_TASKS})(_2\d)?/([^/]+/)?[^/]+$")
_OFFICIAL = (re.compile(r"det_(train|val)\.json"), re.compile(r"bdd100k_labels_images_(train|val)\.json"))
_PER_IMAGE, _RENAMED_LIST = len(_OFFICIAL), len(_OFFICIAL) + 1
_A_SCORE_BUT_ONE = re.compile(rb'"score"\s*:\s*(?!\s|null|1(\.0*)?\s*[,}])')


class _Marks(msgspec.Struct, gc=False):
    crowd: bool | None = False
    ignored: bool | None = False


class _Label(msgspec.Struct, gc=False):
    category: str | None = None
    box2d: Corners | None = None
    attributes: _Marks | None = None


class _Conditions(msgspec.Struct, gc=False):
    timeofday: str | None = None
    weather: str | None = None
    scene: str | None = None


class _Moment(msgspec.Struct, gc=False):
    objects: list[_Label] | None = None


class _Size(msgspec.Struct, gc=False):
    width: int
    height: int


class _Frame(msgspec.Struct, gc=False):
    name: str
    attributes: _Conditions | None = None
    labels: list[_Label] | None = None
    frames: list[_Moment] = []
    size: _Size | None = None


class _Wrapped(msgspec.Struct):
    frames: list[msgspec.Raw]


class LabelFiles(NamedTuple):
    chosen: list[File]
    are_per_image: bool
    passed_over: list[File]


_FRAME = msgspec.json.Decoder(_Frame, strict=False)


def label_files(files: Sequence[File]) -> LabelFiles:
    """Of several editions: `det_20`, else the 2018 lists, else the files for single images, else other lists."""
    by_rank = defaultdict(list)
    ranks: dict[str, int] = {}
    for file in files:
        if file.name.lower().endswith(".json") and not _OTHER_TASKS.search("/".join(_parts(file))):
            # One look stands for all of a folder's files that are named after a video.
            group = str(file)[:-22] if re.fullmatch(r"[0-9a-f]{8}-[0-9a-f]{8}\.json", file.name) else str(file)
            if (rank := ranks[group] if group in ranks else _rank(file)) is not None:
                by_rank[ranks.setdefault(group, rank)].append(file)
    best = min(by_rank, default=0)
    return LabelFiles(by_rank.pop(best, []), best == _PER_IMAGE, [file for own in by_rank.values() for file in own])


def read(name: str, files: LabelFiles, pictures: Pictures) -> Dataset:
    labels = files.chosen
    by_split: dict[str, dict[str, Sample]] = defaultdict(dict)
    categories: set[str] = set()
    for split, file, frame in _frames(labels, files.are_per_image, pictures):
        sample = _sample(file, frame, categories)
        if by_split[split].setdefault(sample.photograph, sample) != sample:
            raise LowbenchError(f"{file}: {sample.name} is labelled twice, in different ways.")
    if not by_split:
        raise LowbenchError(f"{labels[0]} lists no image.")
    copies = defaultdict(list)
    for file in pictures.files:
        copies[f"{FORMAT}/{stem(file.name)}"].append(file)
    samples, splits = list[Sample](), {}
    for split in sorted(by_split, key=lambda each: (*USUAL_SPLITS, each).index(each)):
        splits[split] = list(range(len(samples), len(samples) + len(by_split[split])))
        samples += sorted(by_split[split].values(), key=lambda sample: sample.name)  # as the evaluator breaks ties
    # The 10k images of the segmentation tasks repeat some names.
    found = [[f for f in own if "100k" in _parts(f)] or own for own in (copies[each.photograph] for each in samples)]
    pictures.measure([file for own in found for file in own])
    samples = [
        msgspec.structs.replace(sample, image=pictures.the_one(own)) for sample, own in zip(samples, found, strict=True)
    ]
    distinct = {sample.photograph: index for index, sample in enumerate(samples)}
    dataset = Dataset(
        name=name,
        format=FORMAT,
        classes=CLASSES,
        class_ids=list(range(1, len(CLASSES) + 1)),
        attributes={},
        samples=samples,
        splits=splits | {ALL: sorted(distinct.values())},
        default_split="val" if "val" in splits else list(splits)[-1],
        protocol=FORMAT,
        release=_release(labels[0], categories),
        notes=[f"Other labels were passed over: {some([each.name for each in files.passed_over])}."]
        * bool(files.passed_over),
        aliases=_RENAMED,
        coco_classes=[each for each in CLASSES if each not in ("rider", "traffic sign")],
        blend=("time", TIMES[0], TIMES[1]),
    )
    dataset = slicing.with_attributes(dataset, [sample.attributes for sample in samples])
    if times := dataset.attributes.get("time"):
        return msgspec.structs.replace(
            dataset, attributes={"time": []} | dataset.attributes | {"time": list(dict.fromkeys(TIMES + times))}
        )
    return dataset


def _parts(file: File) -> list[str]:
    return str(file).replace("\\", "/").split("/")


def _rank(file: File) -> int | None:
    """None for other JSON. A file with an official name counts whatever its state, so that damage is reported."""
    head = file.read(_HEAD_BYTES)
    if re.search(rb'"(bbox|file_name)"', head) or _A_SCORE_BUT_ONE.search(head):  # COCO's format, or predictions
        return None
    if official := [rank for rank, pattern in enumerate(_OFFICIAL) if pattern.fullmatch(file.name.lower())]:
        return official[0]
    if b'"name"' in head and b'"frames"' in head and b'"objects"' in head:
        return _PER_IMAGE
    return _RENAMED_LIST if b'"name"' in head and b'"box2d"' in head else None


def _frames(labels: list[File], are_per_image: bool, pictures: Pictures) -> Iterator[tuple[str, File, _Frame]]:
    sources: dict[str, File] = {}
    loose = {file.name for file in labels if not file.member}
    for number, file in enumerate(labels, 1):
        folder, own = PurePath(*_parts(file)[-2:]).parent.name, PurePath(file.name).stem
        if file.member and file.name in loose:  # a zip beside its content
            continue
        if are_per_image:
            pictures.reporter.advance("Reading labels", number, len(labels))
            split = next(filter(None, map(role_of, _parts(file)[-2:-5:-1])), "")
            if not split and _parts(sources.setdefault("", file))[:-1] != _parts(file)[:-1]:
                raise LowbenchError(
                    f"Cannot tell the splits of {sources['']} and {file}. Name their folders train and val."
                )
            yield split or "val", file, file.json(_Frame)
            continue
        split = role_of(own) or role_of(folder) or ("val" if len(labels) == 1 else f"{own}-file" if own == ALL else own)
        if sources.setdefault(split, file) != file:
            raise LowbenchError(f"Both {sources[split]} and {file} label the split {split}. Give one of them.")
        pictures.reporter.status(f"Reading {file.name}")
        yield from ((split, file, frame) for frame in _listed(file))


def _listed(file: File) -> Iterator[_Frame]:
    """One frame at a time: as objects all at once, they would need several times the file's gigabyte."""
    document = file.json(list[msgspec.Raw] | _Wrapped)
    for number, raw in enumerate(document if isinstance(document, list) else document.frames):
        try:
            yield _FRAME.decode(raw)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise LowbenchError(f"{file}, image {number + 1}: {error}.") from error


def _sample(file: File, frame: _Frame, categories: set[str]) -> Sample:
    name = frame.name if frame.name.lower().endswith(IMAGE_SUFFIXES) else f"{frame.name}.jpg"
    objects = []
    for label in frame.labels or (frame.frames and frame.frames[0].objects) or ():
        if label.box2d is None:  # a lane or an area
            continue
        category = label.category or ""
        if (
            category not in _LABELS
            and (category := " ".join(category.lower().replace("_", " ").split())) not in _LABELS
        ):
            raise LowbenchError(f"{file}: {name} has a box of '{label.category}', which is no class of BDD100K.")
        x, y, width, height = label.box2d.xywh()
        if not (0 <= width < 1e9 and 0 <= height < 1e9 and abs(x + y) < 1e9):
            raise LowbenchError(f"{file}: {name} has a box that ends before it starts, or is not finite.")
        marks = label.attributes
        is_crowd = category in _CROWDS or bool(marks and (marks.crowd or marks.ignored))
        objects.append(_OBJECT.pack(_LABELS[category], x, y, width, height, width * height, is_crowd))
        categories.add(category)
    stated = zip(("time", "weather", "scene"), msgspec.structs.astuple(frame.attributes or _Conditions()), strict=True)
    return Sample(
        name,
        f"{FORMAT}/{stem(name).rpartition('/')[2]}",
        {attribute: value.lower() for attribute, value in stated if value and value != "undefined"},
        b"".join(objects),
        stated_size=(frame.size.width, frame.size.height) if frame.size else _SIZE,
    )


def _release(file: File, categories: set[str]) -> str | None:
    """The two releases name three classes differently. File names say less, since users rename files."""
    is_old, is_new = (bool(categories & set(names)) for names in (_NAMES_OF_2018, _NAMES_OF_2018.values()))
    if is_old != is_new:
        return "2018" if is_old else "2020"
    return "2020" if file.name.startswith("det_") else "2018" if "bdd100k_labels" in str(file) else None

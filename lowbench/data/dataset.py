"""Datasets and their splits, whatever format they were read from."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from lowbench.common import digests
from lowbench.common.errors import LowbenchError, unknown
from lowbench.data import classes
from lowbench.data.files import File
from lowbench.data.names import stem

OBJECT = np.dtype([("label", "<i4"), ("xywh", "<f8", (4,)), ("area", "<f8"), ("crowd", "?")])
ALL = "all"
MIXED = "mixed"
ORIGIN = "origin"
"""The attribute that says which DATASET/SPLIT an image was taken from."""
USUAL_SPLITS = ("train", "val", "test")
# Each level of brightness, with the mean luma (0 to 255) below which an image has it.
BRIGHTNESS = {"very-dark": 16, "dark": 32, "dim": 64, "bright": 256}

LabelledBox = tuple[int, float, float, float, float]
Size = tuple[int, int]


class ImageFile(msgspec.Struct, frozen=True, array_like=True, gc=False):
    file: File
    sha256: str
    width: int
    """0, like the height, where the file cannot be decoded."""
    height: int
    orientation: int = 1
    """As EXIF numbers it."""
    luma: float = 0.0
    fingerprint: bytes = b""
    """Nearly the same for a resized, recompressed or darkened copy. Empty for a plain image."""
    is_plain_jpeg: bool = False
    """Whole, and RGB or grey."""

    def size(self, exif: bool) -> Size:
        return (self.height, self.width) if exif and self.orientation >= 5 else (self.width, self.height)


class Sample(msgspec.Struct, frozen=True, array_like=True, gc=False):
    name: str
    photograph: str
    """Shared by every version of one photograph, in this dataset and in those made from it."""
    attributes: dict[str, str]
    objects: bytes
    """An array of `OBJECT`, packed so that a large dataset opens quickly."""
    image: ImageFile | None = None
    stated_size: Size | None = None
    """The width and height that the labels give."""
    own_id: int | str | None = None
    """The id that the labels give."""
    serial: int = 0
    """The id that an export gives where there is none."""
    original: ImageFile | None = None
    """The picture that the image was darkened from."""
    label: str | None = None
    """The class of the whole image, for classification."""

    @property
    def marks(self) -> tuple[str, ...]:
        """Samples that share one of these are versions of one photograph, or identical files."""
        picture = self.original or self.image
        return (self.photograph, picture.sha256) if picture else (self.photograph,)


class Dataset(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    format: str
    classes: list[str]
    class_ids: list[int]
    """Each class's number in COCO JSON."""
    attributes: dict[str, list[str]]
    """Each attribute that slices the images, with its values in the order that tables show them."""
    samples: list[Sample]
    splits: dict[str, list[int]]
    listed_splits: list[str] = []
    """Those that came from the user's lists."""
    default_split: str = "test"
    protocol: str = "coco"
    release: str | None = None
    """Of the labels, where a dataset has several."""
    aliases: dict[str, str] = {}
    """Labels that mean one of the classes in this dataset alone."""
    coco_classes: list[str] | None = None
    """A second fixed class set, for detectors that know only COCO's classes."""
    blend: tuple[str, str, str] | None = None
    """An attribute and two of its values, of which the slice `mixed` holds equally many images."""
    exif: bool = False
    """Whether the boxes fit the pixels after EXIF rotation."""
    demo: bool = False
    partial: bool = False
    absent: list[Sample] = []
    """Those that `--partial` left out."""
    training_instances: list[int] | None = None
    """Of each class, before that."""
    notes: list[str] = []

    def split(self, name: str | None = None) -> "Split":
        name = name or self.default_split
        if name not in self.splits and split_name(name) in self.splits:
            name = split_name(name)
        if name not in self.splits:
            raise LowbenchError(f"{self.name}: {unknown('split', name, self.splits)}")
        return Split(self, name, [self.samples[index] for index in self.splits[name]])

    @property
    def listed(self) -> list[Sample]:
        """Every sample that the labels have: those present, then the absent ones."""
        return [*self.samples, *self.absent]

    def map_labels(self, labels: Iterable[str]) -> dict[str, str]:
        return classes.map_labels(labels, self.classes, self.aliases)

    def size_of(self, sample: Sample) -> Size | None:
        return sample.stated_size or (sample.image.size(self.exif) if sample.image and sample.image.width else None)


@dataclass(frozen=True)
class Split:
    dataset: Dataset
    name: str
    samples: list[Sample]

    @property
    def title(self) -> str:
        return f"{self.dataset.name} / {self.name}"

    @cached_property
    def digest(self) -> str:
        """Of the names and boxes. The pixels are left out, since labels alone are enough for scoring."""
        return digests.of_value(self.dataset.classes, [(stem(each.name), each.objects) for each in self.samples])

    @cached_property
    def pixels(self) -> str:
        return digests.of_value([sample.image.sha256 for sample in self.samples if sample.image])

    @cached_property
    def objects(self) -> NDArray[Any]:
        return np.frombuffer(b"".join(sample.objects for sample in self.samples), OBJECT)

    @cached_property
    def object_images(self) -> NDArray[np.int32]:
        """Each object's index in `samples`."""
        counts = [len(sample.objects) // OBJECT.itemsize for sample in self.samples]
        return np.repeat(np.arange(len(self.samples), dtype=np.int32), counts)

    @cached_property
    def slices(self) -> dict[str, NDArray[np.bool_]]:
        """The images of each slice that has any, under names such as `light=Low`."""
        found: dict[str, NDArray[np.bool_]] = {}
        for attribute, values in self.dataset.attributes.items():
            column = np.array([sample.attributes.get(attribute, "") for sample in self.samples], dtype=str)
            found |= {f"{attribute}={value}": column == value for value in values}
            if (blend := self.dataset.blend) and blend[0] == attribute:
                found.setdefault(f"{attribute}={MIXED}", self.half_and_half(column == blend[1], column == blend[2]))
        lumas = [sample.image.luma for sample in self.samples if sample.image]
        if len(lumas) == len(self.samples) and "brightness" not in self.dataset.attributes:
            level = np.digitize(lumas, list(BRIGHTNESS.values()))
            found |= {f"brightness={name}": level == index for index, name in enumerate(BRIGHTNESS)}
        return {name: members for name, members in found.items() if members.any()}

    @cached_property
    def photographs(self) -> NDArray[np.int64]:
        """A number from 0 for each sample, which versions of one photograph and identical files share."""
        numbers: dict[str, int] = {}
        found = []
        for sample in self.samples:
            marks = sample.marks
            found.append(next((numbers[mark] for mark in marks if mark in numbers), len(numbers)))
            numbers |= dict.fromkeys(marks, found[-1])
        return np.unique(np.array(found, np.int64), return_inverse=True)[1]

    def limited(self, images: int) -> "Split":
        """A fixed scatter of the images, since the first ones share a class. A larger limit extends it."""
        if images >= len(self.samples):
            return self
        return replace(self, samples=[self.samples[index] for index in np.sort(self.scattered()[:images])])

    def scattered(self, *salt: object) -> NDArray[np.int64]:
        """The samples in an order that looks random, and depends on nothing but their names and the salt."""
        keys = [digests.of_value(stem(sample.name), *salt) for sample in self.samples]
        return np.array(sorted(range(len(keys)), key=keys.__getitem__), np.int64)

    def scattered_photographs(self, *salt: object) -> NDArray[np.int64]:
        """The same, with only the first sample of each photograph."""
        order = self.scattered(*salt)
        return order[np.sort(np.unique(self.photographs[order], return_index=True)[1])]

    def half_and_half(self, first: NDArray[np.bool_], second: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """All of the smaller set, and a fixed scatter of as many from the larger."""
        order, chosen = self.scattered(), np.zeros(len(self.samples), bool)
        for members in (first, second):
            chosen[order[members[order]][: min(first.sum(), second.sum())]] = True
        return chosen

    def instances(self) -> NDArray[np.int64]:
        """Images × classes, without crowd regions."""
        real, width = ~self.objects["crowd"], len(self.dataset.classes)
        cells = self.object_images[real].astype(np.int64) * width + self.objects["label"][real]
        return np.bincount(cells, minlength=len(self.samples) * width).reshape(-1, width)


def pack(boxes: Sequence[LabelledBox]) -> bytes:
    """`Sample.objects` from each box's class index, left, top, width and height."""
    return np.array([(label, xywh, xywh[2] * xywh[3], False) for label, *xywh in boxes], OBJECT).tobytes()


def split_name(text: str) -> str:
    """`val` for val2017, valid or validation, and likewise for the others."""
    usual = re.fullmatch(r"(train|val|test)(?:id|idation|ing)?(?:\d{4})?", text.lower())
    return usual[1] if usual else text


def role_of(name: str) -> str | None:
    """Which of the usual splits a name such as instances_val2017 or paper-test.txt speaks of."""
    return next((role for word in re.split(r"[\W_]+", name) if (role := split_name(word)) in USUAL_SPLITS), None)


def default_split(splits: dict[str, list[int]], samples: Sequence[Sample]) -> str:
    """Published test splits often come without labels."""
    held_out: list[str] = [name for name in ("test", "val") if name in splits]
    preferred = held_out or sorted(splits, key=lambda name: name == "train")
    return next((name for name in preferred if any(samples[i].objects for i in splits[name])), preferred[0])


def numbered(dataset: Dataset) -> Dataset:
    """With serials that start at a number of the dataset's own, so that ids from elsewhere fit no image."""
    first = 10_000_000 * (1 + int(digests.of_value([stem(each.name) for each in dataset.samples])[:8], 16) % 199) + 1
    samples = [msgspec.structs.replace(each, serial=serial) for serial, each in enumerate(dataset.samples, first)]
    return msgspec.structs.replace(dataset, samples=samples)


def only_present(dataset: Dataset) -> Dataset:
    """The dataset cut down to the images that are on disk."""
    kept = {old: new for new, old in enumerate(i for i, each in enumerate(dataset.samples) if each.image)}
    return msgspec.structs.replace(
        dataset,
        samples=[dataset.samples[index] for index in kept],
        absent=[sample for sample in dataset.samples if not sample.image],
        splits={name: [kept[i] for i in members if i in kept] for name, members in dataset.splits.items()},
        training_instances=dataset.split("train").instances().sum(axis=0).tolist()
        if "train" in dataset.splits
        else None,
        partial=dataset.partial or len(kept) < len(dataset.samples),
    )


def leading_slices(names: Iterable[str]) -> list[str]:
    """Those of the first attribute, which is the light where a dataset knows it."""
    found = list(names)
    return [name for name in found if name.partition("=")[0] == found[0].partition("=")[0]]

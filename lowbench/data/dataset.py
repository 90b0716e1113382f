"""Datasets and their splits, whatever format they were read from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from lowbench.common import digests
from lowbench.common.errors import LowbenchError, unknown
from lowbench.data.files import File

OBJECT = np.dtype([("label", "<i4"), ("xywh", "<f8", (4,)), ("area", "<f8"), ("crowd", "?")])

LabelledBox = tuple[int, float, float, float, float]


class ImageFile(msgspec.Struct, frozen=True, array_like=True):
    file: File
    sha256: str
    width: int
    """0, like the height, where the file's header cannot be read."""
    height: int


class Sample(msgspec.Struct, frozen=True, array_like=True):
    name: str
    attributes: dict[str, str]
    objects: bytes
    """An array of `OBJECT`, packed so that a large dataset opens quickly."""
    image: ImageFile | None = None


class Dataset(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    format: str
    classes: list[str]
    attributes: dict[str, list[str]]
    """Each attribute that slices the images, with its values in the order that tables show them."""
    samples: list[Sample]
    splits: dict[str, list[int]]
    default_split: str = "test"
    exif: bool = False
    """Whether the boxes fit the pixels after EXIF rotation."""
    demo: bool = False
    partial: bool = False
    notes: list[str] = []

    def split(self, name: str | None = None) -> "Split":
        name = name or self.default_split
        if name not in self.splits:
            raise LowbenchError(f"{self.name}: {unknown('split', name, self.splits)}")
        return Split(self, name, [self.samples[index] for index in self.splits[name]])


@dataclass(frozen=True)
class Split:
    dataset: Dataset
    name: str
    samples: list[Sample]

    @cached_property
    def digest(self) -> str:
        """Of the names and labels. The pixels are left out, since labels alone are enough for scoring."""
        rows = [(stem(sample.name), sample.attributes, sample.objects) for sample in self.samples]
        return digests.of_value(self.dataset.classes, rows)

    @cached_property
    def objects(self) -> NDArray[Any]:
        return np.frombuffer(b"".join(sample.objects for sample in self.samples), OBJECT)

    @cached_property
    def object_images(self) -> NDArray[np.int32]:
        """Each object's index in `samples`."""
        counts = [len(sample.objects) // OBJECT.itemsize for sample in self.samples]
        return np.repeat(np.arange(len(self.samples), dtype=np.int32), counts)

    def slices(self) -> dict[str, NDArray[np.bool_]]:
        """The images of each slice that has any, under names such as `light=Low`."""
        found: dict[str, NDArray[np.bool_]] = {}
        for attribute, values in self.dataset.attributes.items():
            column = np.array([sample.attributes.get(attribute, "") for sample in self.samples], dtype=str)
            found |= {f"{attribute}={value}": column == value for value in values}
        return {name: members for name, members in found.items() if members.any()}

    def limited(self, images: int) -> "Split":
        """A fixed scatter of the images, since the first ones share a class. A larger limit extends it."""
        scattered = sorted(self.samples, key=lambda sample: digests.of_value(stem(sample.name)))
        chosen = {sample.name for sample in scattered[:images]}
        return Split(self.dataset, self.name, [sample for sample in self.samples if sample.name in chosen])


def pack(boxes: Sequence[LabelledBox]) -> bytes:
    """`Sample.objects` from each box's class index, left, top, width and height."""
    return np.array([(label, xywh, xywh[2] * xywh[3], False) for label, *xywh in boxes], OBJECT).tobytes()


def stem(name: str) -> str:
    """What identifies an image across copies of a dataset that change its extension."""
    return name.rsplit(".", 1)[0].casefold()


def only_present(dataset: Dataset) -> Dataset:
    """The dataset cut down to the images that are on disk."""
    kept = {old: new for new, old in enumerate(i for i, each in enumerate(dataset.samples) if each.image)}
    return msgspec.structs.replace(
        dataset,
        samples=[dataset.samples[index] for index in kept],
        splits={name: [kept[i] for i in members if i in kept] for name, members in dataset.splits.items()},
        partial=dataset.partial or len(kept) < len(dataset.samples),
    )

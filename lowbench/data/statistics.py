"""Counts of a dataset's images and objects."""

import msgspec
import numpy as np

from lowbench.data.dataset import Split


class SplitStatistics(msgspec.Struct, frozen=True):
    digest: str
    images: int
    images_present: int
    objects: int
    classes: dict[str, int]
    """Objects of each class."""
    slices: dict[str, int]
    """Images of each slice."""


def of_split(split: Split) -> SplitStatistics:
    classes = split.dataset.classes
    by_class = np.bincount(split.objects["label"], minlength=len(classes))
    return SplitStatistics(
        split.digest,
        len(split.samples),
        sum(sample.image is not None for sample in split.samples),
        len(split.objects),
        dict(zip(classes, by_class.tolist(), strict=True)),
        {name: int(members.sum()) for name, members in split.slices.items()},
    )

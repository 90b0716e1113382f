"""Counts of a dataset's images and objects."""

from collections import Counter

import msgspec
import numpy as np

from lowbench.data.dataset import Split

_BINS = {str(n): (n, n) for n in range(6)} | {
    "6–10": (6, 10),
    "11–20": (11, 20),
    "21–50": (21, 50),
    "over 50": (51, np.inf),
}


class SplitStatistics(msgspec.Struct, frozen=True):
    digest: str
    images: int
    images_present: int
    objects: int
    classes: dict[str, int]
    """Objects of each class."""
    slices: dict[str, int]
    """Images of each slice."""
    class_shares: dict[str, float]
    """Of the objects."""
    objects_per_image: dict[int, int]
    """How many images hold each number of objects."""
    image_classes: dict[str, int]
    """Images of each class, where an image has one."""

    def by_number_of_objects(self) -> dict[str, int]:
        """`objects_per_image`, in bins that widen."""
        return {
            name: sum(images for objects, images in self.objects_per_image.items() if least <= objects <= most)
            for name, (least, most) in _BINS.items()
        }


def of_split(split: Split) -> SplitStatistics:
    classes = split.dataset.classes
    by_class = np.bincount(split.objects["label"], minlength=len(classes))
    labels = Counter(sample.label for sample in split.samples if sample.label)
    return SplitStatistics(
        split.digest,
        len(split.samples),
        sum(sample.image is not None for sample in split.samples),
        len(split.objects),
        dict(zip(classes, by_class.tolist(), strict=True)),
        {name: int(members.sum()) for name, members in split.slices.items()},
        dict(zip(classes, (by_class / max(by_class.sum(), 1)).tolist(), strict=True)),
        dict(sorted(Counter(np.bincount(split.object_images, minlength=len(split.samples)).tolist()).items())),
        {name: labels[name] for name in classes if labels},
    )

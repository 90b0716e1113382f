"""A bright and a dark dataset as one, which is named BRIGHT+DARK."""

import msgspec

from lowbench.common.errors import LowbenchError
from lowbench.data.dataset import Dataset, numbered

SOURCE = "source"
SOURCES = ["bright", "dark"]


def join(bright: Dataset, dark: Dataset) -> Dataset:
    if bright.classes != dark.classes or bright.name == dark.name:
        raise LowbenchError(
            f"{bright.name} is not a bright set with the classes of {dark.name}. "
            f"Make one with: lowbench data bright COCO_DATASET --dark {dark.name}"
        )
    if bright.exif != dark.exif and any(each.image and each.image.orientation > 1 for each in bright.samples):
        raise LowbenchError(f"{bright.name} has rotated images, and treats EXIF in another way than {dark.name}.")
    sides = list(zip(SOURCES, (bright, dark), strict=True))
    # A COCO dataset repeats an image for each split that lists it.
    by_name = {f"{source}/{each.name}": (source, each) for source, dataset in sides for each in dataset.samples}
    rows = {name: row for row, name in enumerate(by_name)}
    samples = [
        msgspec.structs.replace(sample, name=name, attributes=sample.attributes | {SOURCE: source})
        for name, (source, sample) in by_name.items()
    ]
    splits = {
        name: sorted(
            {rows[f"{source}/{each.name}"] for source, dataset in sides for each in dataset.split(name).samples}
        )
        for name in bright.splits
        if name in dark.splits and name not in dark.listed_splits
    }
    joined = Dataset(
        name=f"{bright.name}+{dark.name}",
        format="joined",
        classes=dark.classes,
        class_ids=dark.class_ids,
        attributes={SOURCE: SOURCES} | {name: values for name, values in dark.attributes.items() if name != SOURCE},
        samples=samples,
        splits=splits,
        default_split=dark.default_split,
        exif=dark.exif,
        demo=bright.demo or dark.demo,
        partial=bright.partial or dark.partial,
    )
    return numbered(joined)

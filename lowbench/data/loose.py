"""Images without labels, as a split that workers can take."""

from collections.abc import Sequence
from pathlib import Path

from lowbench.common.reporter import Reporter
from lowbench.data import files, images
from lowbench.data.dataset import ALL, Dataset, Sample, Split


def as_split(paths: Sequence[Path], root: Path, reporter: Reporter) -> Split:
    """They are turned upright, as a viewer shows them."""
    measured = reporter.each("Indexing images", lambda path: images.measure(files.one(path)), paths)
    samples = [
        Sample(path.relative_to(root).as_posix(), image.sha256, {}, b"", image, serial=serial)
        for serial, (path, image) in enumerate(zip(paths, measured, strict=True))
    ]
    return Dataset(
        name=root.name,
        format="images",
        classes=[],
        class_ids=[],
        attributes={},
        samples=samples,
        splits={ALL: list(range(len(samples)))},
        exif=True,
    ).split(ALL)

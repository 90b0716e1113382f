"""Checks a dataset for what would stop a run, and for what a careful user should know."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

import msgspec
import numpy as np

from lowbench.common.errors import LowbenchError
from lowbench.common.reporter import Reporter
from lowbench.data import images, likeness
from lowbench.data.dataset import ALL, OBJECT, USUAL_SPLITS, Dataset, Sample


class Remark(msgspec.Struct, frozen=True):
    what: str
    error: bool
    """Whether it stops a run or spoils its scores."""
    images: list[str]


class Audit(msgspec.Struct, frozen=True):
    dataset: str
    demo: bool
    images: int
    passed: bool
    remarks: list[Remark]
    notes: list[str]


_MISSING = "missing"
_UNREADABLE = "unreadable"
_OUTSIDE = "with a box wholly outside the picture (was it resized or rotated?)"
_RESIZED = "of another size than the labels state"
_ERRORS = (_MISSING, _UNREADABLE, _OUTSIDE, _RESIZED)


def audit(dataset: Dataset, reporter: Reporter) -> Audit:
    found = defaultdict(list)
    for remarks in reporter.each("Decoding images", lambda sample: _examine(sample, dataset.exif), dataset.samples):
        for what, image in remarks:
            found[what].append(image)
    for what, pair in _copies_across_splits(dataset):
        found[what].append(pair)
    remarks_found = [Remark(what, what in _ERRORS, names) for what, names in found.items()]
    remarks_found.sort(key=lambda remark: (not remark.error, remark.what))
    passed = not any(remark.error for remark in remarks_found)
    return Audit(dataset.name, dataset.demo, len(dataset.samples), passed, remarks_found, dataset.notes)


def _examine(sample: Sample, exif: bool) -> list[tuple[str, str]]:
    boxes = np.frombuffer(sample.objects, OBJECT)["xywh"]
    found = [] if len(boxes) else [("without a box (scored: any detection there is false)", sample.name)]
    if sample.image is None:
        return [*found, (_MISSING, sample.name)]
    try:
        size = images.load(sample.image, exif).shape[1::-1]
    except LowbenchError as error:
        return [*found, (_UNREADABLE, f"{sample.name} ({error})")]
    starts, ends = boxes[:, :2], boxes[:, :2] + boxes[:, 2:]
    if sample.stated_size not in (None, size):
        found.append((_RESIZED, sample.name))
    elif ((starts >= size) | (ends <= 0)).any():
        found.append((_OUTSIDE, sample.name))
    elif ((starts < 0) | (ends > size)).any():
        found.append(("with a box across the border (scored as given)", sample.name))
    return found


def _copies_across_splits(dataset: Dataset) -> Iterator[tuple[str, str]]:
    usual = [name for name in USUAL_SPLITS if name in dataset.splits]
    names = (
        usual if usual[1:] else [name for name in dataset.splits if name != ALL and name not in dataset.listed_splits]
    )
    for a, b in itertools.combinations(map(dataset.split, names), 2):
        by_content = {sample.image.sha256: row for row, sample in enumerate(b.samples) if sample.image}
        same = {
            (row, by_content[s.image.sha256])
            for row, s in enumerate(a.samples)
            if s.image and s.image.sha256 in by_content
        }
        for i, j in sorted(same | set(likeness.pairs(a.samples, b.samples))):
            pair = " = ".join(sorted([f"{a.samples[i].name} ({a.name})", f"{b.samples[j].name} ({b.name})"]))
            yield f"{'identical' if (i, j) in same else 'nearly identical'} to an image of another split", pair

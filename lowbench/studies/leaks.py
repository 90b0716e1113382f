"""Keeps the images that a model learns from apart from those that it is scored on."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from lowbench.common.errors import LowbenchError, count, some
from lowbench.data import likeness
from lowbench.data.dataset import Dataset, Sample, Split


def training_split(dataset: Dataset) -> Split:
    if not dataset.splits.get("train") or dataset.default_split == "train":
        raise LowbenchError(f"{dataset.name} needs a split called train, and another to be scored on.")
    return dataset.split("train")


def shared(samples: Sequence[Sample], others: Iterable[Sample]) -> list[bool]:
    """Which samples are versions of the others' photographs, or identical files."""
    marks = {mark for sample in others for mark in sample.marks}
    return [not marks.isdisjoint(sample.marks) for sample in samples]


def without(split: Split, others: Iterable[Sample]) -> Split:
    copies = shared(split.samples, others)
    return replace(split, samples=[each for each, is_copy in zip(split.samples, copies, strict=True) if not is_copy])


def unlike(split: Split, others: list[Sample]) -> Split:
    """Also without near-duplicates."""
    return without(split, others + [split.samples[row] for row, _ in likeness.pairs(split.samples, others)])


def require_apart(what: str, samples: Sequence[Sample], other: str, others: Iterable[Sample], hint: str = "") -> None:
    if names := [each.name for each, is_copy in zip(samples, shared(samples, others), strict=True) if is_copy]:
        raise LowbenchError(f"{what} shares {count(len(names), 'image')} with {other}: {some(names)}. {hint}".strip())

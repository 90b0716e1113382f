"""Chooses a bright counterpart to a dark dataset from one such as COCO."""

from dataclasses import dataclass

import msgspec
import numpy as np

from lowbench.data import coco_names, likeness
from lowbench.data.dataset import ALL, BRIGHTNESS, OBJECT, ORIGIN, USUAL_SPLITS, Dataset, Sample

PER_CLASS = (250, 150, 250)
"""For training, validation and testing, as in ExDark."""


@dataclass(frozen=True)
class Choice:
    splits: dict[str, list[Sample]]
    too_dark: int
    copies_of_dark: int


def choose(source: Dataset, dark: Dataset, per_class: tuple[int, int, int], seed: int) -> Choice:
    """The rarest class chooses first, and prefers images in which its boxes cover more than any other class's.

    Detectors have been trained on the source's `train`, so testing takes the other images first.
    """
    whole, mapping = source.split(ALL), dark.map_labels(source.classes)
    codes = np.array([dark.classes.index(mapping[name]) if name in mapping else -1 for name in source.classes])
    label, real = codes[whole.objects["label"]], ~whole.objects["crowd"]
    areas = np.zeros((len(whole.samples), len(dark.classes)))
    counted = real & (label >= 0)
    np.add.at(
        areas, (whole.object_images[counted], label[counted]), whole.objects["xywh"][counted, 2:].prod(axis=1) + 1e-9
    )

    lumas = np.array([sample.image.luma if sample.image and sample.image.width else np.nan for sample in whole.samples])
    too_dark = areas.any(axis=1) & (lumas < BRIGHTNESS["dim"])
    copies = sorted({row for row, _ in likeness.pairs(whole.samples, dark.samples)})
    free = lumas >= BRIGHTNESS["dim"]
    free[copies] = False
    order, splits = whole.scattered_photographs("bright", seed), {name: list[Sample]() for name in USUAL_SPLITS}
    is_train = np.isin(
        [each.serial for each in whole.samples], [source.samples[i].serial for i in source.splits.get("train", ())]
    )
    name = "coco" if source.classes == coco_names.NAMES else source.name  # as plugins declare their training data
    origins = np.where(is_train, f"{name}/train", f"{name}/held-out").tolist()
    share = areas / np.maximum(areas.max(axis=1, keepdims=True), 1e-12)
    for code in np.argsort((areas[free] > 0).sum(axis=0), kind="stable"):
        rows = order[free[order] & (areas[order, code] > 0)]
        rows = rows[np.argsort(-share[rows, code], kind="stable")]
        for_testing = np.isin(rows, rows[~is_train[rows]][: per_class[2]])
        rows = np.r_[rows[for_testing], rows[~for_testing]][: 2 * sum(per_class)]
        candidates = [whole.samples[row] for row in rows]
        repeats = [max(pair) for pair in likeness.pairs(candidates, candidates) if pair[0] != pair[1]]
        rows = order[np.isin(order, np.delete(rows, repeats)[: sum(per_class)])]  # in the seeded order again
        rows = rows[np.argsort(~is_train[rows], kind="stable")]
        taken = [whole.samples[row] for row in rows]
        free[[*rows, *(row for _, row in likeness.pairs(taken, whole.samples))]] = False
        ends = np.rint(np.cumsum([0, *per_class]) * len(rows) / sum(per_class)).astype(int)
        for role, start, end in zip(USUAL_SPLITS, ends, ends[1:], strict=False):
            splits[role] += [
                _relabelled(whole.samples[row], codes, dark.classes[code], origins[row]) for row in rows[start:end]
            ]
    return Choice(
        {name: sorted(own, key=lambda each: each.name) for name, own in splits.items()},
        int(too_dark.sum()),
        len(copies),
    )


def _relabelled(sample: Sample, codes: np.ndarray, label: str, origin: str) -> Sample:
    objects = np.frombuffer(sample.objects, OBJECT).copy()
    objects["label"] = codes[objects["label"]]
    return msgspec.structs.replace(
        sample, objects=objects[objects["label"] >= 0].tobytes(), label=label, attributes={ORIGIN: origin}
    )

"""The one matcher. Slices, protocols and resampling all reuse its per-detection result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from lowbench.common import machine
from lowbench.scoring.protocols import ANY_AREA, Rule

Floats = NDArray[np.float64]
Integers = NDArray[np.int32]
Flags = NDArray[np.bool_]
Bits = NDArray[np.uint16]


@dataclass(frozen=True)
class Truth:
    """Labelled objects. Boxes are xywh, as in COCO's files, so that each IoU is the very same float."""

    image: Integers
    label: Integers
    xywh: Floats
    area: Floats
    crowd: Flags


@dataclass(frozen=True)
class Predicted:
    image: Integers
    label: Integers
    xywh: Floats
    score: Floats


@dataclass(frozen=True)
class Matches:
    """One row for each detection within the cap: by class, then falling score, then image."""

    class_starts: NDArray[np.int64]
    """The rows of class `c` run from `class_starts[c]` to `class_starts[c + 1]`."""
    detection: NDArray[np.int64]
    """The row's index in `Predicted`."""
    image: Integers
    label: Integers
    score: Floats
    rank: Integers
    """The detection's place among those of its image and class, from 0."""
    hits: Bits
    """Area ranges × rows. Bit `t` is set where the detection found an object at IoU threshold `t`."""
    ignored: Bits
    """Likewise, where it is neither a hit nor a false positive."""
    object: Integers
    """At the first area range and threshold, the index in `Truth` that the row matched, or -1."""
    counted: Flags
    """Area ranges × objects: whether missing the object lowers recall."""


def match(
    truth: Truth,
    predicted: Predicted,
    classes: int,
    thresholds: Sequence[float],
    area_ranges: Sequence[tuple[float, float]] = (ANY_AREA,),
    cap: int | None = None,
    rule: Rule = Rule.BEST_FREE,
) -> Matches:
    """Match within each image and class, taking its `cap` best detections in order of score."""
    if len(thresholds) > 16:
        raise ValueError("one matching holds at most 16 thresholds")
    predicted = replace(predicted, xywh=np.ascontiguousarray(predicted.xywh))  # or each `take` copies it whole
    ranges = np.array(area_ranges, dtype=np.float64)
    counted = ~truth.crowd & (truth.area >= ranges[:, :1]) & (truth.area <= ranges[:, 1:])
    images = int(max(truth.image.max(initial=-1), predicted.image.max(initial=-1))) + 1
    objects, object_starts = group(truth.label.astype(np.int64) * images + truth.image, images * classes)

    by_class, starts = group(predicted.label.astype(np.int64) * images + predicted.image, classes * images)
    boxes, crowd = np.array(truth.xywh, np.float64, order="C"), np.array(truth.crowd)
    limits = np.minimum(thresholds, 1 - 1e-10)

    def match_class(label: int) -> tuple[NDArray[Any], ...]:
        rows = _by_score(by_class[starts[label * images] : starts[(label + 1) * images]], predicted.score)
        rank = _ranks(predicted.image[rows], images)
        if cap is not None and rank.max(initial=0) >= cap:
            rows, rank = rows[rank < cap], rank[rank < cap]
        image, own = predicted.image[rows], object_starts[label * images : (label + 1) * images + 1]
        found = np.take(predicted.xywh, rows, axis=0)
        outcome = _match(boxes, crowd, counted, objects, own, found, image, limits, ranges, rule is Rule.BEST_ONLY)
        return rows, image, np.full(len(rows), label, np.int32), predicted.score[rows], rank, *outcome

    parts = machine.in_threads(match_class, range(classes))
    class_starts = np.cumsum([0, *(len(part[0]) for part in parts)])
    rows, image, label, score, rank, hits, ignored, matched = (np.hstack(each) for each in zip(*parts, strict=True))
    return Matches(class_starts, rows, image, label, score, rank, hits, ignored, matched, counted)


def _by_score(rows: NDArray[np.int64], score: Floats) -> NDArray[np.int64]:
    falling = -score[rows]
    places = np.argsort(falling)
    # NumPy's unstable sort is several times faster, so ties are put back in order afterwards.
    steps = np.diff(falling[places], prepend=np.inf) != 0
    if not steps.all():
        places = np.sort(np.cumsum(steps) << 32 | places) & 0xFFFFFFFF
    return rows[places]


@njit(cache=True, nogil=True)
def group(keys: NDArray[np.int64], groups: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """A stable counting sort: the order, and where each group starts in it."""
    starts = np.zeros(groups + 1, np.int64)
    for key in keys:
        starts[key + 1] += 1
    for group in range(groups):
        starts[group + 1] += starts[group]
    free, order = starts.copy(), np.empty(len(keys), np.int64)
    for index, key in enumerate(keys):
        order[free[key]] = index
        free[key] += 1
    return order, starts


@njit(cache=True, nogil=True)
def _ranks(image: Integers, images: int) -> Integers:
    seen, rank = np.zeros(images, np.int32), np.empty(len(image), np.int32)
    for row, key in enumerate(image):
        rank[row] = seen[key]
        seen[key] += 1
    return rank


@njit(cache=True, nogil=True)
def overlap(a: Floats, i: int, b: Floats, j: int, crowd: bool) -> float:
    """Against a crowd region, the share of the detection `a[i]` that lies inside it."""
    width = min(a[i, 0] + a[i, 2], b[j, 0] + b[j, 2]) - max(a[i, 0], b[j, 0])
    height = min(a[i, 1] + a[i, 3], b[j, 1] + b[j, 3]) - max(a[i, 1], b[j, 1])
    if width <= 0 or height <= 0:
        return 0.0
    shared, own = width * height, a[i, 2] * a[i, 3]
    return float(shared / (own if crowd else own + b[j, 2] * b[j, 3] - shared))


@njit(cache=True, nogil=True)
def _match(
    truth: Floats,
    crowd: Flags,
    counted: Flags,
    objects: NDArray[np.int64],
    object_starts: NDArray[np.int64],
    boxes: Floats,
    image: Integers,
    thresholds: Floats,
    ranges: Floats,
    best_only: bool,
) -> tuple[Bits, Bits, Integers]:
    """The boxes of one class, best first. That class's objects in image `i` start at `object_starts[i]`."""
    hits = np.zeros((len(ranges), len(boxes)), np.uint16)
    ignored = np.zeros((len(ranges), len(boxes)), np.uint16)
    matched = np.full(len(boxes), -1, np.int32)
    taken = np.zeros((len(truth), len(ranges)), np.uint16)
    near, near_iou = np.empty(len(truth), np.int64), np.empty(len(truth), np.float64)
    lowest = thresholds.min()
    for row in range(len(boxes)):
        candidates, highest = 0, -1.0
        for place in range(object_starts[image[row]], object_starts[image[row] + 1]):
            iou = overlap(boxes, row, truth, objects[place], crowd[objects[place]])
            if iou >= lowest:
                near[candidates], near_iou[candidates] = objects[place], iou
                candidates, highest = candidates + 1, max(highest, iou)
        area = boxes[row, 2] * boxes[row, 3]
        for a in range(len(ranges)):
            unmatched = (1 << len(thresholds)) - 1
            for t in range(len(thresholds) if candidates else 0):
                if thresholds[t] > highest:
                    continue
                bit, best, best_iou = 1 << t, -1, 0.0
                for candidate in range(candidates):
                    index, iou = near[candidate], near_iou[candidate]
                    if iou < thresholds[t]:
                        continue
                    if best_only:
                        better = best < 0 or iou > best_iou
                    elif taken[index, a] & bit:
                        better = False
                    elif best >= 0 and counted[a, index] != counted[a, best]:
                        better = counted[a, index]
                    else:
                        better = iou >= best_iou  # of equals, COCO takes the last
                    if better:
                        best, best_iou = index, iou
                if best < 0 or taken[best, a] & bit:
                    continue
                unmatched ^= bit
                if counted[a, best]:
                    hits[a, row] |= bit
                else:
                    ignored[a, row] |= bit
                if not crowd[best]:
                    taken[best, a] |= bit
                if a == t == 0:
                    matched[row] = best
            if not ranges[a, 0] <= area <= ranges[a, 1]:
                ignored[a, row] |= unmatched
    return hits, ignored, matched

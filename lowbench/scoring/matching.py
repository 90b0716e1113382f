"""The one matcher. Slices, protocols and resampling all reuse its per-detection result."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int32]
Flags = NDArray[np.bool_]

FALSE_POSITIVE, HIT, IGNORED = 0, 1, 2
ANY_AREA = (0.0, 1e10)


class Rule(IntEnum):
    BEST_FREE = 0
    """COCO: a detection takes the object it overlaps most among those not yet taken."""
    BEST_ONLY = 1
    """PASCAL VOC: it may take only the object it overlaps most, and is a duplicate if that is taken."""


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
    rank: Integers
    """The detection's place among those of its image and class, from 0."""
    outcome: NDArray[np.uint8]
    """Rows × area ranges × IoU thresholds."""
    object: Integers
    """Rows × IoU thresholds, for the first area range: the index in `Truth` that was matched, or -1."""
    counted: Flags
    """Objects × area ranges: whether missing the object lowers recall."""


def match(
    truth: Truth,
    predicted: Predicted,
    classes: int,
    thresholds: Sequence[float] | Floats,
    area_ranges: Sequence[tuple[float, float]] = (ANY_AREA,),
    cap: int = 100,
    rule: Rule = Rule.BEST_FREE,
) -> Matches:
    """Match within each image and class, taking its `cap` best detections in order of score."""
    ranges = np.array(area_ranges, dtype=np.float64)
    counted = ~truth.crowd[:, None] & (truth.area[:, None] >= ranges[:, 0]) & (truth.area[:, None] <= ranges[:, 1])
    images = int(max(truth.image.max(initial=-1), predicted.image.max(initial=-1))) + 1
    objects, object_starts = _group(truth.image.astype(np.int64) * classes + truth.label, images * classes)

    by_image, _ = _group(predicted.image.astype(np.int64), images)
    by_class, class_starts = _group(predicted.label[by_image].astype(np.int64), classes)
    order = by_image[by_class]
    for rows in np.split(order, class_starts[1:-1]):
        rows[:] = rows[np.argsort(-predicted.score[rows], kind="stable")]
    cell = predicted.image[order].astype(np.int64) * classes + predicted.label[order]
    rank = _ranks(cell, images * classes)
    within_cap = rank < cap
    order, cell = order[within_cap], cell[within_cap]

    outcome, matched = _match(
        np.ascontiguousarray(truth.xywh, np.float64),
        np.ascontiguousarray(truth.crowd),
        counted,
        objects,
        object_starts,
        np.ascontiguousarray(predicted.xywh[order], np.float64),
        cell,
        np.minimum(np.asarray(thresholds, np.float64), 1 - 1e-10),
        ranges,
        rule is Rule.BEST_ONLY,
    )
    class_starts = np.searchsorted(predicted.label[order], np.arange(classes + 1))
    image = predicted.image[order].astype(np.int32)
    return Matches(class_starts, order, image, rank[within_cap], outcome, matched, counted)


@njit(cache=True)
def _group(keys: NDArray[np.int64], groups: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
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


@njit(cache=True)
def _ranks(cell: NDArray[np.int64], cells: int) -> Integers:
    seen, rank = np.zeros(cells, np.int32), np.empty(len(cell), np.int32)
    for row, key in enumerate(cell):
        rank[row] = seen[key]
        seen[key] += 1
    return rank


@njit(cache=True)
def _iou(a: Floats, i: int, b: Floats, j: int, crowd: bool) -> float:
    """Against a crowd region, the share of the detection `a[i]` that lies inside it."""
    width = min(a[i, 0] + a[i, 2], b[j, 0] + b[j, 2]) - max(a[i, 0], b[j, 0])
    height = min(a[i, 1] + a[i, 3], b[j, 1] + b[j, 3]) - max(a[i, 1], b[j, 1])
    if width <= 0 or height <= 0:
        return 0.0
    shared, own = width * height, a[i, 2] * a[i, 3]
    return float(shared / (own if crowd else own + b[j, 2] * b[j, 3] - shared))


@njit(cache=True)
def _match(
    truth: Floats,
    crowd: Flags,
    counted: Flags,
    objects: NDArray[np.int64],
    object_starts: NDArray[np.int64],
    boxes: Floats,
    cell: NDArray[np.int64],
    thresholds: Floats,
    ranges: Floats,
    best_only: bool,
) -> tuple[NDArray[np.uint8], Integers]:
    outcome = np.zeros((len(boxes), len(ranges), len(thresholds)), np.uint8)
    matched = np.full((len(boxes), len(thresholds)), -1, np.int32)
    taken = np.zeros((len(truth), len(ranges), len(thresholds)), np.bool_)
    near, near_iou = np.empty(len(truth), np.int64), np.empty(len(truth), np.float64)
    lowest = thresholds.min()
    for row in range(len(boxes)):
        candidates = 0
        for place in range(object_starts[cell[row]], object_starts[cell[row] + 1]):
            iou = _iou(boxes, row, truth, objects[place], crowd[objects[place]])
            if iou >= lowest:
                near[candidates], near_iou[candidates] = objects[place], iou
                candidates += 1
        area = boxes[row, 2] * boxes[row, 3]
        for a in range(len(ranges)):
            unmatched = FALSE_POSITIVE if ranges[a, 0] <= area <= ranges[a, 1] else IGNORED
            for t in range(len(thresholds)):
                best, best_iou = -1, 0.0
                for candidate in range(candidates):
                    index, iou = near[candidate], near_iou[candidate]
                    if iou < thresholds[t]:
                        continue
                    if best_only:
                        better = best < 0 or iou > best_iou
                    elif taken[index, a, t]:
                        better = False
                    elif best >= 0 and counted[index, a] != counted[best, a]:
                        better = counted[index, a]
                    else:
                        better = iou >= best_iou  # of equals, COCO takes the last
                    if better:
                        best, best_iou = index, iou
                if best < 0 or taken[best, a, t]:
                    outcome[row, a, t] = unmatched
                    continue
                outcome[row, a, t] = HIT if counted[best, a] else IGNORED
                taken[best, a, t] = not crowd[best]
                if a == 0:
                    matched[row, t] = best
    return outcome, matched

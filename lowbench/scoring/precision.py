"""Average precision with a weight for each image, under many sets of weights at once.

A plain score is the case of one set of ones. A resample is another set, over the same matching.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from lowbench.scoring.matching import Bits, Flags, Floats, Integers

# Blocks × images × lanes, one set of weights in each lane. Whole numbers keep every sum exact, so that a
# recall of 1 is reached exactly. A block is small enough to stay in the processor's cache.
Weights = NDArray[np.uint16]


@njit(cache=True, nogil=True)
def weighted_counts(image: Integers, label: Integers, classes: int, weights: Weights) -> Floats:
    """Classes × sets of weights: how much the listed items of each class weigh."""
    blocks, _, lanes = weights.shape
    totals = np.zeros((classes, blocks, lanes))
    for block in range(blocks):
        for item in range(len(image)):
            row, index = np.uint64(label[item]), np.uint64(image[item])
            for lane in range(lanes):
                totals[row, block, lane] += weights[block, index, lane]
    return totals.reshape(classes, blocks * lanes)


@njit(cache=True, nogil=True, error_model="numpy")
def average_precision(
    class_starts: NDArray[np.int64],
    image: Integers,
    hits: Bits,
    ignored: Bits,
    members: Flags,
    weights: Weights,
    objects: Floats,
    thresholds: int,
    levels: int,
) -> Floats:
    """Classes × thresholds × sets of weights, over the `members`; NaN where a class's `objects` weigh nothing."""
    blocks, images, lanes = weights.shape
    result = np.full((len(objects), thresholds, blocks * lanes), np.nan)
    for label in range(len(objects)):
        if not objects[label].any():
            continue
        own = _rows_that_count(class_starts[label], class_starts[label + 1], image, hits, ignored, members, thresholds)
        own_images, own_hits, own_ignored = image[own], hits[own], ignored[own]
        boxes = np.zeros(images)
        for index in own_images:
            boxes[index] += 1
        for block in range(blocks):
            span = slice(block * lanes, (block + 1) * lanes)
            total = objects[label, span].copy()
            area = _area(own_images, own_hits, own_ignored, boxes, weights[block], total, thresholds, levels)
            for t in range(thresholds):
                for lane in range(lanes):
                    if total[lane] > 0:
                        result[label, t, block * lanes + lane] = area[t, lane]
    return result


@njit(cache=True, nogil=True)
def _rows_that_count(
    start: int, end: int, image: Integers, hits: Bits, ignored: Bits, members: Flags, thresholds: int
) -> NDArray[np.uint32]:
    """Up to the members' last hit, since what follows it cannot change the area."""
    while end > start and not (hits[end - 1] and members[image[end - 1]]):
        end -= 1
    rows, count, everywhere = np.empty(end - start + 1, np.uint32), np.uint64(0), (1 << thresholds) - 1
    for row in range(np.uint64(start), np.uint64(end)):
        rows[count] = row  # written and then kept or not, since a branch here could not be predicted
        count += np.uint64(members[np.uint32(image[row])] & (ignored[row] != everywhere))
    return rows[:count]


@njit(cache=True, nogil=True, error_model="numpy")
def _area(
    image: Integers,
    hits: Bits,
    ignored: Bits,
    boxes: Floats,
    weights: NDArray[np.uint16],
    objects: Floats,
    thresholds: int,
    levels: int,
) -> Floats:
    """Walks one class's curve from its end, where `best` is the highest precision at this recall or beyond."""
    lanes = weights.shape[1]
    seen = np.zeros(lanes)
    found, skipped = np.zeros((thresholds, lanes)), np.zeros((thresholds, lanes))
    best, area, reached = np.zeros((thresholds, lanes)), np.zeros((thresholds, lanes)), np.zeros((thresholds, lanes))
    for picture in range(len(boxes)):
        if boxes[picture]:
            for lane in range(lanes):
                seen[lane] += boxes[picture] * weights[picture, lane]
    for row in range(len(image)):
        index = np.uint64(image[row])  # unsigned, so that Numba leaves out its test for negative indexes
        for t in range(thresholds if hits[row] | ignored[row] else 0):
            if hits[row] >> t & 1:
                for lane in range(lanes):
                    found[t, lane] += weights[index, lane]
            elif ignored[row] >> t & 1:
                for lane in range(lanes):
                    skipped[t, lane] += weights[index, lane]
    for t in range(thresholds):
        for lane in range(lanes):
            reached[t, lane] = _covered(found[t, lane] / objects[lane], levels)

    for row in range(len(image) - 1, -1, -1):
        index = np.uint64(image[row])
        for t in range(thresholds if hits[row] | ignored[row] else 0):
            if hits[row] >> t & 1:
                for lane in range(lanes):
                    precision = found[t, lane] / max(seen[lane] - skipped[t, lane], 1.0)
                    highest = max(best[t, lane], precision)
                    earlier = found[t, lane] - weights[index, lane]
                    covered = _covered(earlier / objects[lane], levels)
                    area[t, lane] += highest * (reached[t, lane] - covered)
                    best[t, lane], found[t, lane], reached[t, lane] = highest, earlier, covered
            elif ignored[row] >> t & 1:
                for lane in range(lanes):
                    skipped[t, lane] -= weights[index, lane]
        if lanes == 1:  # entering a vectorised loop costs more than the one subtraction
            seen[0] -= weights[index, 0]
            continue
        for lane in range(lanes):
            seen[lane] -= weights[index, lane]
    for t in range(thresholds):
        for lane in range(lanes):
            area[t, lane] = (area[t, lane] + best[t, lane] * reached[t, lane]) / max(levels, 1)
    return area


@njit(cache=True, nogil=True, error_model="numpy")
def _covered(recall: float, levels: int) -> float:
    """How many of the recall levels are at or below `recall`. With no levels, the recall itself."""
    steps = max(levels - 1, 1)
    nearest = np.floor(recall * steps + 0.5)
    # The level is formed as np.linspace forms it, since the reference evaluators inherit its rounding.
    return float(nearest + (recall >= nearest * (1 / steps))) if levels else recall

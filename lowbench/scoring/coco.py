"""COCO's average precision and recall, for any slices of the images, from one matching."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from lowbench.scoring.matching import ANY_AREA, FALSE_POSITIVE, HIT, Flags, Floats, Integers, Predicted, Truth, match
from lowbench.scoring.scores import ClassScores, Metrics, Scores

THRESHOLDS = np.linspace(0.5, 0.95, 10)
RECALL_LEVELS = np.linspace(0, 1, 101)
SIZES = {"small": (0.0, 32.0**2), "medium": (32.0**2, 96.0**2), "large": (96.0**2, 1e10)}
CAPS = (1, 10, 100)


def evaluate(truth: Truth, predicted: Predicted, classes: int, slices: Flags) -> list[Scores]:
    """Scores for each row of `slices`, which marks the images that belong to it."""
    ranges = [ANY_AREA, *SIZES.values()]
    matches = match(truth, predicted, classes, THRESHOLDS, ranges, cap=CAPS[-1])
    outcome = matches.outcome.reshape(len(matches.outcome), len(ranges) * len(THRESHOLDS))
    shape = (classes, len(ranges), len(THRESHOLDS))
    scores = []
    for members in slices:
        present = members[truth.image]
        support = np.stack(
            [np.bincount(truth.label[present & counted], minlength=classes) for counted in matches.counted.T], 1
        )
        precision, recall, detections = _accumulate(
            matches.class_starts,
            matches.image,
            matches.rank,
            outcome,
            np.ascontiguousarray(members),
            np.repeat(support, len(THRESHOLDS), axis=1),
            np.array(CAPS),
            RECALL_LEVELS,
        )
        values = _by_class(precision.reshape(shape), recall.reshape(len(CAPS), *shape))
        by_class = [
            ClassScores(int(support[label, 0]), int(detections[label]), _mean(values, slice(label, label + 1)))
            for label in range(classes)
        ]
        scores.append(Scores(int(members.sum()), int(support[:, 0].sum()), _mean(values, slice(None)), by_class))
    return scores


def _by_class(precision: Floats, recall: Floats) -> dict[str, list[float]]:
    values = {"ap": precision[:, 0].mean(axis=1), "ap50": precision[:, 0, 0], "ap75": precision[:, 0, 5]}
    values |= {f"ap_{size}": precision[:, index].mean(axis=1) for index, size in enumerate(SIZES, 1)}
    values |= {f"ar{cap}": recall[index, :, 0].mean(axis=1) for index, cap in enumerate(CAPS)}
    values |= {f"ar_{size}": recall[-1, :, index].mean(axis=1) for index, size in enumerate(SIZES, 1)}
    return {name: column.tolist() for name, column in values.items()}


def _mean(values: dict[str, list[float]], classes: slice) -> Metrics:
    """Over the classes that have ground truth."""
    defined = {name: [each for each in column[classes] if each >= 0] for name, column in values.items()}
    return {name: sum(column) / len(column) if column else None for name, column in defined.items()}


@njit(cache=True)
def _accumulate(
    class_starts: NDArray[np.int64],
    image: Integers,
    rank: Integers,
    outcome: NDArray[np.uint8],
    members: Flags,
    support: NDArray[np.int64],
    caps: NDArray[np.int64],
    levels: Floats,
) -> tuple[Floats, Floats, NDArray[np.int64]]:
    """AP and recall for each class and column of `outcome`; NaN where there is no ground truth."""
    classes, columns = support.shape
    average, recall = np.zeros((classes, columns)), np.zeros((len(caps), classes, columns))
    detections = np.zeros(classes, np.int64)
    precision_at_hit = np.empty((columns, support.max()))
    for label in range(classes):
        hits, misses = np.zeros(columns, np.int32), np.zeros(columns, np.int32)
        for row in range(class_starts[label], class_starts[label + 1]):
            if not members[image[row]]:
                continue
            detections[label] += 1
            outcomes = 0
            for column in range(columns):  # without a branch, so that it compiles to vector instructions
                misses[column] += outcome[row, column] == FALSE_POSITIVE
                outcomes |= outcome[row, column]
            if not outcomes & HIT:
                continue
            for column in range(columns):
                if outcome[row, column] == HIT:
                    hits[column] += 1
                    precision_at_hit[column, hits[column] - 1] = hits[column] / (hits[column] + misses[column])
                    for index in range(len(caps)):
                        recall[index, label, column] += rank[row] < caps[index]
        for column in range(columns):
            objects = support[label, column] if support[label, column] else np.nan
            for index in range(len(caps)):
                recall[index, label, column] /= objects
            # From the last hit backwards, `best` is the highest precision at this recall level or beyond.
            hit, best, total = hits[column], 0.0, 0.0
            for level in range(len(levels) - 1, -1, -1):
                while hit > 0 and hit / objects >= levels[level]:
                    hit -= 1
                    best = max(best, precision_at_hit[column, hit])
                total += best
            average[label, column] = total / len(levels) if support[label, column] else np.nan
    return average, recall, detections

"""Why a score is what it is, and why it moved: kinds of error, and what changed on each image."""

import copy
from dataclasses import dataclass, replace

import numpy as np
from numba import njit
from numpy.typing import NDArray

from lowbench.scoring.evaluation import Evaluation, mean_of_defined
from lowbench.scoring.matching import Flags, Floats, Integers, Predicted, Truth, group, match, overlap

FALSE_KINDS = ("mislocated", "misclassified", "duplicate", "background")
_MISLOCATED, _MISCLASSIFIED, _DUPLICATE, _BACKGROUND = range(4)
_FOUND_IOU, _NEAR_IOU = 0.5, 0.1
_IMAGES_LISTED = 5


@dataclass(frozen=True)
class ErrorShare:
    count: int
    """Among the boxes at the score threshold or above."""
    cost: float | None
    """How much AP50 would rise without every error of this kind, at any score."""


def error_shares(evaluation: Evaluation, score_threshold: float) -> dict[str, ErrorShare]:
    """An object that a mislocated or misclassified box points at is that box's error, and not also missed."""
    truth, matches = evaluation.truth, evaluation.matches
    counted = np.flatnonzero(matches.counted[0])
    order, starts = group(truth.image[counted].astype(np.int64), evaluation.images)
    true, false = evaluation.confident(-np.inf)
    rows = np.flatnonzero(false)
    kind, target = _classify(
        np.take(truth.xywh, counted[order], axis=0),
        truth.label[counted[order]],
        starts,
        np.take(evaluation.predicted.xywh, matches.detection[rows], axis=0),
        matches.image[rows],
        matches.label[rows],
    )

    def missed(least_score: float) -> Flags:
        unexplained: Flags = matches.counted[0].copy()
        unexplained[matches.object[true & (matches.score >= least_score)]] = False
        unexplained[counted[order[target[(kind <= _MISCLASSIFIED) & (matches.score[rows] >= least_score)]]]] = False
        return unexplained

    everything = np.ones(evaluation.images, bool)
    actual = evaluation.headline(everything, evaluation.ones)["ap50"][:, 0]

    def cost(ignored_rows: NDArray[np.int64], dropped_objects: Flags | bool = False) -> float | None:
        mended, ignored = copy.copy(evaluation), matches.ignored[:1].copy()
        ignored[0, ignored_rows] |= 1
        mended.matches = replace(matches, ignored=ignored, counted=matches.counted[:1] & ~np.array(dropped_objects))
        ap50 = mended.headline(everything, evaluation.ones)["ap50"][:, 0]
        rise = float(mean_of_defined(np.nan_to_num(ap50, nan=1.0) - actual))  # nothing left to find is a full score
        return None if np.isnan(rise) else rise

    shares = {"missed": ErrorShare(int(missed(score_threshold).sum()), cost(rows[:0], missed(-np.inf)))}
    for code, name in enumerate(FALSE_KINDS):
        own = rows[kind == code]
        shares[name] = ErrorShare(int((matches.score[own] >= score_threshold).sum()), cost(own))
    return shares


def changes(a: Evaluation, b: Evaluation, score_threshold: float) -> NDArray[np.int64]:
    """For each image, from A to B: objects gained and lost, then, for detectors, false positives added and removed.

    A false positive stays the same one where the other run has one of its class at IoU 0.5.
    """

    def by_image(images: Integers) -> NDArray[np.int64]:
        return np.bincount(images, minlength=a.images)

    found_a, found_b = a.found(score_threshold), b.found(score_threshold)
    objects = [by_image(a.truth.image[found_b & ~found_a]), by_image(a.truth.image[found_a & ~found_b])]
    if a.protocol.task != "detection":
        return np.array(objects)
    false_a, false_b = (false_positives(each, score_threshold) for each in (a, b))
    as_truth = Truth(
        false_a.image, false_a.label, false_a.xywh, np.zeros(len(false_a.image)), np.zeros(len(false_a.image), bool)
    )
    pairs = match(as_truth, false_b, a.classes, [_FOUND_IOU])
    kept = by_image(pairs.image[pairs.object >= 0])
    return np.array([*objects, by_image(false_b.image) - kept, by_image(false_a.image) - kept])


def extremes(table: NDArray[np.int64]) -> list[list[int]]:
    """From `changes`: the images that B helped most, then those that it hurt most."""
    benefit = np.array([1, -1, -1, 1][: len(table)]) @ table
    return [
        [image for image in np.argsort(-amounts, kind="stable")[:_IMAGES_LISTED].tolist() if amounts[image] > 0]
        for amounts in (benefit, -benefit)
    ]


def false_positives(evaluation: Evaluation, score_threshold: float) -> Predicted:
    matches, false = evaluation.matches, evaluation.confident(score_threshold)[1]
    boxes = evaluation.predicted.xywh[matches.detection[false]]
    return Predicted(matches.image[false], matches.label[false], boxes, matches.score[false])


@njit(cache=True, nogil=True)
def _classify(
    truth: Floats, truth_label: Integers, starts: NDArray[np.int64], boxes: Floats, image: Integers, label: Integers
) -> tuple[NDArray[np.int8], NDArray[np.int64]]:
    """Each false positive's kind, and the object that it points at."""
    kind, target = np.full(len(boxes), _BACKGROUND, np.int8), np.full(len(boxes), -1, np.int64)
    for row in range(len(boxes)):
        own, own_iou, other, other_iou = -1, 0.0, -1, 0.0
        for index in range(starts[image[row]], starts[image[row] + 1]):
            iou = overlap(boxes, row, truth, index, False)
            if truth_label[index] == label[row]:
                if iou > own_iou:
                    own, own_iou = index, iou
            elif iou > other_iou:
                other, other_iou = index, iou
        if _NEAR_IOU <= own_iou < _FOUND_IOU:
            kind[row], target[row] = _MISLOCATED, own
        elif other_iou >= _FOUND_IOU:
            kind[row], target[row] = _MISCLASSIFIED, other
        elif own_iou >= _FOUND_IOU:
            kind[row] = _DUPLICATE
    return kind, target

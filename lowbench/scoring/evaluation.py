"""One run's matching under a protocol, and every metric that follows from it, for any set of images."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from lowbench.common import machine
from lowbench.common.terms import Curves, Metrics
from lowbench.scoring import proposals
from lowbench.scoring.matching import Flags, Floats, Predicted, Truth, match
from lowbench.scoring.precision import Weights, average_precision, weighted_counts
from lowbench.scoring.protocols import ANY_AREA, SIZES, Protocol

_RECALL_CAPS = (1, 10, 100)
# Scripts rely on these keys, so a protocol that does not define one gives it as None.
_ALWAYS_PRESENT = ("ap", "ap50", "ap75", *(f"ap_{size}" for size in SIZES))


@dataclass(frozen=True)
class ClassScores:
    objects: int
    detections: int
    false_positives: int
    metrics: Metrics


@dataclass(frozen=True)
class Scores:
    images: int
    objects: int
    metrics: Metrics
    classes: list[ClassScores] = field(default_factory=list)
    curves: Curves = field(default_factory=dict)


class Evaluation:
    def __init__(self, truth: Truth, predicted: Predicted, images: int, classes: int, protocol: Protocol) -> None:
        if protocol.task == "proposal":
            truth, classes = replace(truth, label=np.zeros_like(truth.label)), 1
            predicted = replace(predicted, label=np.zeros_like(predicted.label))
        self.truth, self.predicted, self.protocol = truth, predicted, protocol
        self.images, self.classes = images, classes
        self.areas = {"ap": ANY_AREA} | (
            {f"ap_{size}": area for size, area in SIZES.items()} if protocol.by_size else {}
        )
        """The area ranges, each under the name of its AP."""
        self.matches = match(
            truth, predicted, classes, protocol.thresholds, list(self.areas.values()), protocol.cap, protocol.rule
        )
        self.ones: Weights = np.ones((1, images, 1), np.uint16)

    def headline(self, members: Flags, weights: Weights, area: int = 0) -> dict[str, Floats]:
        """Classes × sets of weights, for the headline metrics or for one size's AP. NaN without objects.

        A metric that pools the classes has one row.
        """
        matches, protocol = self.matches, self.protocol
        counted = np.flatnonzero(members.take(self.truth.image) & matches.counted[area])
        objects = weighted_counts(self.truth.image[counted], self.truth.label[counted], self.classes, weights)
        if protocol.task != "detection":
            found = np.flatnonzero(matches.hits[0] & 1)
            found = found[members[matches.image[found]]]
            hits = weighted_counts(matches.image[found], matches.label[found], self.classes, weights)
            pooled = _ratio(hits.sum(axis=0, keepdims=True), objects.sum(axis=0))
            if protocol.task == "proposal":
                return {"detection_rate": pooled}
            return {"balanced_accuracy": _ratio(hits, objects), "accuracy": pooled}
        curves = average_precision(
            matches.class_starts,
            matches.image,
            matches.hits[area],
            matches.ignored[area],
            np.array(members),
            weights,
            objects,
            len(protocol.thresholds),
            protocol.recall_levels,
        )
        values = {list(self.areas)[area]: curves.mean(axis=1)}
        if area:
            return values
        values |= {f"ap{round(100 * iou)}": curves[:, index] for index, iou in enumerate(protocol.thresholds)}
        return {name: values[name] for name in protocol.headline}

    def scores(self, slices: Sequence[Flags], score_threshold: float) -> list[Scores]:
        """Precision, recall, F1 and the true-negative rate are those of the boxes at `score_threshold` or above."""
        counted = self.truth.image[self.matches.counted[0]]
        if self.protocol.task == "classification":
            rates = (
                {name: mean_of_defined(v[:, 0]) for name, v in self.headline(each, self.ones).items()}
                for each in slices
            )
            return [
                Scores(int(m.sum()), int(m[counted].sum()), _plain(own)) for m, own in zip(slices, rates, strict=True)
            ]
        if self.protocol.task == "proposal":
            curves = proposals.curves(self.truth, self.matches, self.protocol.thresholds, slices)
            return [
                Scores(int(members.sum()), int(members[counted].sum()), proposals.headline(own), curves=own)
                for members, own in zip(slices, curves, strict=True)
            ]

        def precision(members: Flags) -> dict[str, Floats]:
            by_area = (self.headline(members, self.ones, area) for area in range(len(self.areas)))
            return {name: values[:, 0] for metrics in by_area for name, values in metrics.items()}

        precisions, membership = machine.in_threads(precision, slices), np.array(slices, np.float64)
        sums = {name: membership @ table for name, table in self._tally(score_threshold).items()}
        return [
            self._scores(int(members.sum()), precisions[index], {name: table[index] for name, table in sums.items()})
            for index, members in enumerate(slices)
        ]

    def _scores(self, images: int, by_class: dict[str, Floats], sums: dict[str, Floats]) -> Scores:
        objects = sums["objects ap"]
        by_class = dict.fromkeys(_ALWAYS_PRESENT, np.full(self.classes, np.nan)) | by_class
        if self.protocol.by_size:
            steps = len(self.protocol.thresholds)
            by_class |= {f"ar{cap}": _ratio(sums[f"hits {cap}"], steps * objects) for cap in _RECALL_CAPS}
            by_class |= {f"ar_{s}": _ratio(sums[f"hits ap_{s}"], steps * sums[f"objects ap_{s}"]) for s in SIZES}
        by_class["true_negative_rate"] = _ratio(sums["quiet"], sums["lacking"])
        overall = {name: mean_of_defined(values) for name, values in by_class.items()}
        # Pooled, so that the false positives of a class without objects count too.
        counts = np.array([sums["true"], sums["false"], objects])
        overall |= _operating_point(*counts.sum(axis=1))
        by_class |= _operating_point(*counts)
        classes = [
            ClassScores(
                int(objects[c]),
                int(sums["boxes"][c]),
                int(sums["false"][c]),
                _plain({name: v[c] for name, v in by_class.items()}),
            )
            for c in range(self.classes)
        ]
        return Scores(images, int(objects.sum()), _plain(overall), classes)

    def _tally(self, score_threshold: float) -> dict[str, Floats]:
        """Images × classes, for everything that a slice only needs to add up."""
        matches, truth = self.matches, self.truth
        cell = matches.image.astype(np.int64) * self.classes + matches.label
        object_cell = truth.image.astype(np.int64) * self.classes + truth.label

        def table(cells: NDArray[np.int64], amounts: NDArray[np.uint8] | None = None) -> Floats:
            counts = np.bincount(cells, amounts, self.images * self.classes)
            return counts.astype(np.float64).reshape(self.images, self.classes)

        tables = {"boxes": table(cell)}
        for area, name in enumerate(self.areas):
            tables[f"objects {name}"] = table(object_cell[matches.counted[area]])
            found = np.flatnonzero(matches.hits[area] != 0)
            cells, steps = cell[found], np.bitwise_count(matches.hits[area, found])
            tables[f"hits {name}"] = table(cells, steps)
            if area == 0:
                tables |= {f"hits {cap}": table(cells, steps * (matches.rank[found] < cap)) for cap in _RECALL_CAPS}
        true, false = self.confident(score_threshold)
        tables |= {"true": table(cell[true]), "false": table(cell[false])}
        lacking = table(object_cell) == 0
        return tables | {
            "lacking": lacking.astype(np.float64),
            "quiet": (lacking & (tables["false"] == 0)).astype(np.float64),
        }

    def precision_curve(self, label: int) -> Floats | None:
        """At the first IoU threshold: the best precision at or beyond each of 101 recalls. None without objects."""
        matches, rows = self.matches, slice(*self.matches.class_starts[label : label + 2])
        if not (objects := np.count_nonzero(matches.counted[0] & (self.truth.label == label))):
            return None
        found = np.cumsum((matches.hits[0, rows] & 1)[matches.ignored[0, rows] & 1 == 0])
        best = np.maximum.accumulate((found / np.arange(1, len(found) + 1))[::-1])[::-1]
        return np.append(best, 0.0)[np.searchsorted(found / objects, np.linspace(0, 1, 101))]

    def found(self, score_threshold: float) -> Flags:
        """The objects that a box at this score or above hits, at the first IoU threshold."""
        found = np.zeros(len(self.truth.image), bool)
        found[self.matches.object[self.confident(score_threshold)[0]]] = True
        return found

    def confident(self, score_threshold: float) -> tuple[Flags, Flags]:
        """The rows at this score or above that are hits at the first IoU threshold, and those that are false."""
        above = self.matches.score >= score_threshold
        hits, ignored = self.matches.hits[0] & 1, self.matches.ignored[0] & 1
        return above & (hits == 1), above & (hits | ignored == 0)


def mean_of_defined(values: Floats) -> Floats:
    """Over the first axis, which holds classes. NaN where none has objects."""
    return _ratio(np.nansum(values, axis=0), (~np.isnan(values)).sum(axis=0))


def _operating_point(true: Floats, false: Floats, objects: Floats) -> dict[str, Floats]:
    return {
        "precision": _ratio(true, true + false),
        "recall": _ratio(true, objects),
        "f1": _ratio(2 * true, true + false + objects),
    }


def _ratio(numerator: Floats, denominator: Floats) -> Floats:
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.nan), np.float64)


def _plain(values: dict[str, Floats]) -> Metrics:
    return {name: None if value != value else float(value) for name, value in values.items()}

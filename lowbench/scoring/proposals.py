"""The metrics of class-agnostic proposals, as curves over the IoU and over the number of boxes."""

from collections.abc import Sequence

import numpy as np

from lowbench.common.terms import Curves
from lowbench.scoring.matching import Flags, Floats, Matches, Truth

BOX_COUNTS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)


def curves(truth: Truth, matches: Matches, thresholds: Sequence[float], slices: Sequence[Flags]) -> list[Curves]:
    """Boxes are matched best first, so the best n of an image have the hits that they would have alone."""
    images, membership = len(slices[0]), np.array(slices, np.float64)
    found = np.flatnonzero(matches.hits[0])
    image, bits, rank = matches.image[found], matches.hits[0, found], matches.rank[found]
    objects = membership @ np.bincount(truth.image[matches.counted[0]], minlength=images)
    boxes = np.bincount(matches.image, minlength=images)

    def point(threshold: int, most: int) -> dict[str, Floats]:
        hits = membership @ np.bincount(image, (bits >> threshold & 1) * (rank < most), images)
        proposals = membership @ boxes.clip(max=most)
        with np.errstate(invalid="ignore"):
            return {
                "detection_rate": hits / objects,
                "hits_per_proposal": hits / proposals,
                "proposals_per_image": proposals / membership.sum(axis=1),
                "hits_per_image": hits / membership.sum(axis=1),
            }

    axes: dict[str, dict[float, dict[str, Floats]]] = {
        "iou": {iou: point(thresholds.index(iou), BOX_COUNTS[-1]) for iou in sorted(thresholds)},
        "boxes": {most: point(0, most) for most in BOX_COUNTS},
    }
    return [{axis: _columns(axis, points, row) for axis, points in axes.items()} for row in range(len(slices))]


def headline(of_slice: Curves) -> dict[str, float | None]:
    return {name: values[-1] for name, values in of_slice["boxes"].items() if name != "boxes"}


def _columns(axis: str, points: dict[float, dict[str, Floats]], row: int) -> dict[str, list[float | None]]:
    columns: dict[str, list[float | None]] = {axis: list(points)}
    for metrics in points.values():
        for name, values in metrics.items():
            columns.setdefault(name, []).append(None if np.isnan(values[row]) else float(values[row]))
    return columns

"""Scores a pipeline's stored predictions against a split's labels."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lowbench.data.dataset import Split
from lowbench.scoring import coco, proposals
from lowbench.scoring.matching import Predicted, Truth
from lowbench.store.predictions import Stored
from lowbench.store.records import Board, ClassResult, SliceResult


def score(
    stored: Stored, mapping: dict[str, str], split: Split, board: Board
) -> tuple[SliceResult, dict[str, SliceResult]]:
    """The whole split's scores, and each slice's."""
    objects = split.objects
    labels = _indexes(split.dataset.classes, board.classes)[objects["label"]]
    kept = labels >= 0
    truth = Truth(
        split.object_images[kept], labels[kept], objects["xywh"][kept], objects["area"][kept], objects["crowd"][kept]
    )
    slices = split.slices()
    members = np.array([np.ones(len(split.samples), bool), *slices.values()])
    if board.task == "proposal":
        scores = proposals.evaluate(truth, Predicted(stored.image, stored.label, stored.xywh, stored.score), members)
    else:
        labels = _indexes([mapping.get(name) for name in stored.names], board.classes)[stored.label]
        kept = labels >= 0
        predicted = Predicted(stored.image[kept], labels[kept], stored.xywh[kept], stored.score[kept])
        scores = coco.evaluate(truth, predicted, len(board.classes), members)
    whole, *rest = (
        SliceResult(
            each.images,
            each.objects,
            each.metrics,
            {
                name: ClassResult(one.objects, one.detections, one.metrics)
                for name, one in zip(board.classes, each.classes, strict=False)
            },
        )
        for each in scores
    )
    return whole, dict(zip(slices, rest, strict=True))


def _indexes(names: Sequence[str | None], classes: list[str]) -> NDArray[np.int32]:
    return np.array([classes.index(name) if name in classes else -1 for name in names], np.int32)

"""The same boxes through pycocotools, as a second opinion."""

import contextlib
import io
from collections.abc import Iterable
from typing import Any

import numpy as np
from pycocotools.coco import COCO as Index
from pycocotools.cocoeval import COCOeval

from lowbench.scoring.evaluation import Evaluation, mean_of_defined
from lowbench.scoring.matching import Predicted, Truth
from lowbench.scoring.protocols import ANY_AREA, COCO


def evaluated(truth: Truth, predicted: Predicted, images: Iterable[int], classes: int, **parameters: Any) -> Any:
    def index(boxes: Truth | Predicted, **columns: np.ndarray) -> Any:
        columns |= {"image_id": boxes.image, "category_id": boxes.label, "bbox": boxes.xywh}
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        made: Any = Index()
        made.dataset = {
            "images": [{"id": int(image)} for image in images],
            "categories": [{"id": label} for label in range(classes)],
            "annotations": [dict(zip(columns, row, strict=True), id=number) for number, row in enumerate(rows, 1)],
        }
        made.createIndex()
        return made

    with contextlib.redirect_stdout(io.StringIO()):
        objects = index(truth, area=truth.area, iscrowd=truth.crowd.astype(int))
        found = index(predicted, area=predicted.xywh[:, 2:].prod(axis=1), score=predicted.score)
        evaluation = COCOeval(objects, found, "bbox")
        vars(evaluation.params).update(parameters)
        evaluation.evaluate()
        evaluation.accumulate()
    return evaluation


def largest_disagreement(own: Evaluation) -> float:
    """In a headline metric. pycocotools lacks the VOC protocols, so there both sides score the boxes by COCO's."""
    if own.protocol.task == "detection" and not own.protocol.by_size:
        own = Evaluation(own.truth, own.predicted, own.images, own.classes, COCO)
    protocol, is_proposal = own.protocol, own.protocol.task == "proposal"
    thresholds = np.array(protocol.thresholds[: 1 if is_proposal else None])
    options = {"iouThrs": thresholds, "maxDets": [protocol.cap], "areaRng": [list(ANY_AREA)], "areaRngLbl": ["all"]}
    found = evaluated(own.truth, own.predicted, range(own.images), own.classes, **options).eval
    by_class = found["recall"][..., 0, 0] if is_proposal else found["precision"][..., 0, 0].mean(axis=1)
    by_threshold = mean_of_defined(np.where(by_class < 0, np.nan, by_class).T)
    theirs = by_threshold if is_proposal else [by_threshold.mean(), by_threshold[0], by_threshold[5]]
    ours = [mean_of_defined(each[:, 0]) for each in own.headline(np.ones(own.images, bool), own.ones).values()]
    return float(np.abs(np.nan_to_num(ours, nan=-1) - np.nan_to_num(theirs, nan=-1)).max())

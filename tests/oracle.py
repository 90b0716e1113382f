"""pycocotools' scores, under lowbench's names."""

import contextlib
import io
from dataclasses import replace

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

NAMES = ["ap", "ap50", "ap75", "ap_small", "ap_medium", "ap_large"]
NAMES += ["ar1", "ar10", "ar100", "ar_small", "ar_medium", "ar_large"]


def _coco(images, classes, annotations):
    coco = COCO()
    coco.dataset = {
        "images": [{"id": int(image)} for image in images],
        "categories": [{"id": label} for label in range(classes)],
        "annotations": [{"id": number, **each} for number, each in enumerate(annotations, 1)],
    }
    coco.createIndex()
    return coco


def _evaluated(truth, predicted, images, classes, **parameters):
    objects = [
        {"image_id": int(i), "category_id": int(c), "bbox": box.tolist(), "area": area, "iscrowd": int(crowd)}
        for i, c, box, area, crowd in zip(truth.image, truth.label, truth.xywh, truth.area, truth.crowd, strict=True)
    ]
    found = [
        {"image_id": int(i), "category_id": int(c), "bbox": box.tolist(), "area": box[2] * box[3], "score": score}
        for i, c, box, score in zip(predicted.image, predicted.label, predicted.xywh, predicted.score, strict=True)
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(_coco(images, classes, objects), _coco(images, classes, found), "bbox")
        vars(evaluation.params).update(parameters)
        evaluation.evaluate()
        evaluation.accumulate()
    return evaluation


def pycocotools_recall(truth, predicted, images, thresholds, caps):
    """Thresholds × caps, whatever the class."""
    truth, predicted = (replace(each, label=0 * each.label) for each in (truth, predicted))
    return _evaluated(truth, predicted, images, 1, iouThrs=thresholds, maxDets=caps).eval["recall"][:, 0, 0]


def pycocotools_scores(truth, predicted, images, classes, only_class=None):
    evaluation = _evaluated(truth, predicted, images, classes, **{} if only_class is None else {"catIds": [only_class]})
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation.summarize()
    return {name: None if value < 0 else value for name, value in zip(NAMES, np.array(evaluation.stats), strict=True)}

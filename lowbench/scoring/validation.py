"""Scores a model while it trains."""

from collections.abc import Sequence

import numpy as np

from lowbench.plugin.outputs import Detections
from lowbench.plugin.training import Example
from lowbench.scoring.evaluation import Evaluation
from lowbench.scoring.matching import Floats, Integers, Predicted, Truth
from lowbench.scoring.protocols import COCO


def ap_by_class(examples: Sequence[Example], found: Sequence[Detections], classes: Sequence[str]) -> Floats:
    if not examples:
        return np.full(len(classes), np.nan)
    image, xywh = _columns(examples)
    label = np.concatenate([each.labels for each in examples]).astype(np.int32)
    truth = Truth(image, label, xywh, xywh[:, 2] * xywh[:, 3], np.zeros(len(image), bool))
    image, xywh = _columns(found)
    codes = {name: code for code, name in enumerate(classes)}
    label = np.array([codes.get(name, -1) for each in found for name in each.labels], np.int32)
    known, score = label >= 0, np.concatenate([each.scores for each in found])
    predicted = Predicted(image[known], label[known], xywh[known], score[known])
    evaluation = Evaluation(truth, predicted, len(examples), len(classes), COCO)
    return evaluation.headline(np.ones(len(examples), bool), evaluation.ones)["ap"][:, 0]


def _columns(images: Sequence[Example] | Sequence[Detections]) -> tuple[Integers, Floats]:
    xyxy = np.vstack([each.xyxy for each in images]).astype(np.float64)
    image = np.repeat(np.arange(len(images), dtype=np.int32), [len(each.xyxy) for each in images])
    return image, np.hstack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]])

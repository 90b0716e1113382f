"""pycocotools' scores, under lowbench's names."""

import contextlib
import io
from dataclasses import replace

import numpy as np

from lowbench.scoring.reference import evaluated

NAMES = ["ap", "ap50", "ap75", "ap_small", "ap_medium", "ap_large"]
NAMES += ["ar1", "ar10", "ar100", "ar_small", "ar_medium", "ar_large"]


def pycocotools_recall(truth, predicted, images, thresholds, caps):
    """Thresholds × caps, whatever the class."""
    truth, predicted = (replace(each, label=0 * each.label) for each in (truth, predicted))
    return evaluated(truth, predicted, images, 1, iouThrs=thresholds, maxDets=caps).eval["recall"][:, 0, 0]


def pycocotools_scores(truth, predicted, images, classes, only_class=None):
    evaluation = evaluated(truth, predicted, images, classes, **{} if only_class is None else {"catIds": [only_class]})
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation.summarize()
    return {name: None if value < 0 else value for name, value in zip(NAMES, np.array(evaluation.stats), strict=True)}

import numpy as np
from hypothesis import assume, given, settings, strategies as st

from lowbench.scoring.evaluation import Evaluation
from lowbench.scoring.protocols import PROPOSALS
from oracle import pycocotools_recall
from scenes import generated


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from([5, 60, 400]), st.booleans())
def test_the_curves_are_the_recalls_of_pycocotools(seed, boxes, on_grid):
    truth, predicted, members = generated(seed, 4, 3, boxes, on_grid)
    assume((members[truth.image] & ~truth.crowd).any())
    evaluation = Evaluation(truth, predicted, 4, 3, PROPOSALS)
    [scores] = evaluation.scores([members], 0.5)
    by_iou, by_boxes = scores.curves["iou"], scores.curves["boxes"]
    recall = pycocotools_recall(truth, predicted, np.flatnonzero(members), by_iou["iou"], by_boxes["boxes"])

    assert (by_iou["iou"][0], by_iou["iou"][-1]) == (0.5, 1)
    np.testing.assert_allclose(by_iou["detection_rate"], recall[:, -1])
    np.testing.assert_allclose(by_boxes["detection_rate"], recall[by_iou["iou"].index(0.7)])
    assert evaluation.headline(members, evaluation.ones)["detection_rate"] == scores.metrics["detection_rate"]
    counts = np.bincount(predicted.image, minlength=4)[members]
    np.testing.assert_allclose(by_boxes["proposals_per_image"], [counts.clip(max=n).mean() for n in by_boxes["boxes"]])
    np.testing.assert_allclose(by_iou["hits_per_image"], recall[:, -1] * scores.objects / members.sum())

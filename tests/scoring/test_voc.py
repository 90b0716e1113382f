import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from podm import metrics as podm

from lowbench.scoring.evaluation import Evaluation
from lowbench.scoring.protocols import COCO, VOC, VOC07
from scenes import generated, predicted_of, truth_of

METHODS = {
    VOC: podm.MethodAveragePrecision.AllPointsInterpolation,
    VOC07: podm.MethodAveragePrecision.ElevenPointsInterpolation,
}


def scores(truth, predicted, images, classes, protocol, threshold=0.5):
    return Evaluation(truth, predicted, images, classes, protocol).scores([np.ones(images, bool)], threshold)[0]


def their_boxes(rows, scores):
    columns = zip(rows.image.tolist(), rows.label.tolist(), rows.xywh.tolist(), scores, strict=True)
    boxes = [podm.BoundingBox.of_bbox(i, c, x, y, x + w, y + h, s) for i, c, (x, y, w, h), s in columns]
    return sorted(boxes, key=lambda box: box.image)


@settings(max_examples=80)
@given(
    st.integers(0, 2**32),
    st.integers(1, 3),
    st.sampled_from([5, 40, 250]),
    st.booleans(),
    st.sampled_from([VOC, VOC07]),
)
def test_equals_a_published_voc_evaluator_on_crowded_scenes(seed, images, boxes, on_grid, protocol):
    truth, predicted, _ = generated(seed, images, 2, boxes, on_grid)
    truth.crowd[:] = False
    truth.xywh[:, 2:] = truth.xywh[:, 2:].clip(8)  # the oracle divides by zero on empty boxes
    theirs = podm.get_pascal_voc_metrics(
        their_boxes(truth, [None] * len(truth.image)), their_boxes(predicted, predicted.score), 0.5, METHODS[protocol]
    )
    ours = scores(truth, predicted, images, 2, protocol, threshold=0)
    for label, own in enumerate(ours.classes):
        if own.objects:
            assert own.metrics["ap50"] == pytest.approx(theirs[label].ap, abs=1e-9)
            assert own.metrics["recall"] == pytest.approx(theirs[label].tp / own.objects)


@pytest.mark.parametrize(("protocol", "ap50"), [(COCO, 51 / 101), (VOC, 0.5), (VOC07, 6 / 11)])
def test_one_hit_on_two_objects(protocol, ap50):
    truth = truth_of([[0, 0, 0, 0, 10, 10], [0, 0, 50, 0, 10, 10]])
    assert scores(truth, predicted_of([[0, 0, 0, 0, 10, 10, 0.9]]), 1, 1, protocol).metrics["ap50"] == pytest.approx(
        ap50
    )


def test_the_operating_point_counts_only_confident_boxes_and_the_true_negative_rate_only_images_that_lack_the_class():
    box, elsewhere = [0, 0, 10, 10], [50, 50, 10, 10]
    truth = truth_of([[0, 0, *box], [0, 0, *elsewhere], [1, 0, *box]])
    hits = [[0, 0, *box, 0.5], [1, 0, *box, 0.49]]
    false = [[1, 0, *elsewhere, 0.9], [2, 0, *box, 0.9], [2, 0, *elsewhere, 0.9], [3, 0, *box, 0.1], [0, 1, *box, 0.9]]
    found = scores(truth, predicted_of(hits + false), 5, 2, COCO)
    names = ("precision", "recall", "f1", "true_negative_rate")
    assert [found.classes[0].metrics[name] for name in names] == pytest.approx([1 / 4, 1 / 3, 2 / 7, 2 / 3])
    assert [found.classes[1].metrics[name] for name in names] == pytest.approx([0, None, 0, 4 / 5])
    assert [found.metrics[name] for name in names] == pytest.approx([1 / 5, 1 / 3, 2 / 8, (2 / 3 + 4 / 5) / 2])

import hotcoco
import numpy as np
import pytest

from lowbench.scoring import errors
from lowbench.scoring.evaluation import Evaluation
from lowbench.scoring.protocols import COCO, VOC
from scenes import predicted_of, truth_of
from synthetic import as_coco, made_up_labels, related_detectors

OBJECTS = truth_of([[0, 0, x, 0, 10, 10] for x in (0, 100, 200, 300)])
HIT, LOOSE, WRONG_CLASS = [0, 0, 0, 0, 10, 10], [0, 0, 105, 0, 10, 10], [0, 1, 200, 0, 10, 10]
NOTHING, SECOND_HIT = [0, 0, 500, 0, 10, 10], [0, 0, 300, 0, 10, 10]


def evaluated(*rows):
    return Evaluation(OBJECTS, predicted_of(rows), 1, 2, VOC)


def test_each_error_has_one_kind_and_a_cost():
    rows = [*NOTHING, 0.95], [*HIT, 0.9], [*HIT, 0.8], [*LOOSE, 0.7], [*WRONG_CLASS, 0.2]
    shares = errors.error_shares(evaluated(*rows), 0.5)
    counts = {"missed": 2, "mislocated": 1, "misclassified": 0, "duplicate": 1, "background": 1}
    assert {kind: share.count for kind, share in shares.items()} == counts
    costs = dict.fromkeys(counts, 0) | {"missed": 1 / 6 - 1 / 8, "background": 1 / 4 - 1 / 8}
    assert {kind: share.cost for kind, share in shares.items()} == pytest.approx(costs)


def test_changes_follow_objects_and_false_positives_from_run_to_run():
    a = evaluated([*HIT, 0.9], [*NOTHING, 0.9], [*LOOSE, 0.9], [*SECOND_HIT, 0.4])
    b = evaluated(
        [*HIT, 0.4], [0, 0, 501, 0, 10, 10, 0.6], [*SECOND_HIT, 0.9], [*WRONG_CLASS, 0.9], [*WRONG_CLASS, 0.8]
    )
    assert errors.changes(a, b, 0.5).tolist() == [[1], [1], [2], [1]]


def test_the_kinds_are_those_of_tide():
    rng = np.random.default_rng(0)
    labels = made_up_labels(200, 8, 4, rng)
    predicted = related_detectors(labels, 40, -1, rng)[1]
    predicted.label[::7] = 0
    truth, results = as_coco(labels, predicted)
    ground = hotcoco.COCO(truth)
    evaluation = hotcoco.COCOeval(ground, ground.load_res(results), "bbox")
    evaluation.evaluate()
    theirs = evaluation.tide_errors()["counts"]

    ours = errors.error_shares(Evaluation(labels.truth, predicted, 200, 4, COCO), 0)

    expected = [theirs["Miss"], theirs["Loc"], theirs["Cls"], theirs["Dupe"], theirs["Bkg"] + theirs["Both"]]
    assert [share.count for share in ours.values()] == expected and min(expected) > 0

import json

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from lowbench.scoring.evaluation import Evaluation
from lowbench.scoring.matching import match
from lowbench.scoring.protocols import COCO, PROPOSALS, Rule
from lowbench.scoring.reference import evaluated
from oracle import NAMES, pycocotools_scores
from scenes import generated, predicted_of, truth_of


def evaluate(truth, predicted, classes, slices, protocol=COCO):
    evaluation = Evaluation(truth, predicted, slices.shape[1], classes, protocol)
    return evaluation.scores(slices, 0.5)


def standard(scores):
    return {name: scores.metrics[name] for name in NAMES}


@settings(max_examples=120)
@given(st.integers(0, 2**32), st.integers(1, 7), st.integers(1, 4), st.sampled_from([0, 5, 40, 350]), st.booleans())
def test_equals_pycocotools_overall_by_slice_and_by_class(seed, images, classes, boxes, on_grid):
    truth, predicted, members = generated(seed, images, classes, boxes, on_grid)
    members[0] = True
    whole, part = evaluate(truth, predicted, classes, np.array([np.ones(images, bool), members]))

    assert standard(whole) == pytest.approx(pycocotools_scores(truth, predicted, range(images), classes), abs=1e-9)
    chosen = np.flatnonzero(members)
    assert standard(part) == pytest.approx(pycocotools_scores(truth, predicted, chosen, classes), abs=1e-9)
    expected = pycocotools_scores(truth, predicted, chosen, classes, only_class=classes - 1)
    assert standard(part.classes[-1]) == pytest.approx(expected, abs=1e-9)
    assert part.images == len(chosen)
    assert part.objects == (members[truth.image] & ~truth.crowd).sum()


@given(st.integers(0, 2**32), st.booleans())
def test_precision_curves_are_those_of_pycocotools(seed, on_grid):
    truth, predicted, _ = generated(seed, 5, 3, 40, on_grid)
    evaluation = Evaluation(truth, predicted, 5, 3, COCO)
    expected = evaluated(truth, predicted, range(5), 3).eval["precision"][0, :, :, 0, -1]
    for label, theirs in enumerate(expected.T):
        ours = evaluation.precision_curve(label)
        assert (ours is None and theirs[0] == -1) or ours == pytest.approx(theirs, abs=1e-9)


def test_gives_the_published_scores_of_the_coco_case(shared):
    instances, results, expected = (
        json.loads((shared / "cases/coco" / f"{name}.json").read_text())
        for name in ("instances", "predictions", "expected")
    )
    images = {key: index for index, key in enumerate(sorted(each["id"] for each in instances["images"]))}
    labels = {each["id"]: index for index, each in enumerate(instances["categories"])}
    objects = instances["annotations"]
    truth = truth_of(
        [[images[each["image_id"]], labels[each["category_id"]], *each["bbox"]] for each in objects],
        [index for index, each in enumerate(objects) if each["iscrowd"]],
    )
    truth.area[:] = [each["area"] for each in objects]
    predicted = predicted_of(
        [[images[r["image_id"]], labels[r["category_id"]], *r["bbox"], r["score"]] for r in results]
    )

    [scores] = evaluate(truth, predicted, len(labels), np.ones((1, len(images)), bool))

    assert standard(scores) == pytest.approx(dict(zip(NAMES, expected.values(), strict=True)), abs=1e-6)


def test_a_class_without_objects_is_undefined_and_its_boxes_are_counted():
    truth = truth_of([[0, 0, 0, 0, 10, 10], [0, 0, 50, 0, 10, 10]])
    predicted = predicted_of([[0, 0, 0, 0, 10, 10, 0.9], [0, 1, 0, 0, 10, 10, 0.9]])
    [scores] = evaluate(truth, predicted, 2, np.ones((1, 1), bool))
    assert scores.metrics["ap50"] == pytest.approx(51 / 101)
    absent = scores.classes[1]
    assert (absent.objects, absent.detections, absent.metrics["ap"]) == (0, 1, None)


@pytest.mark.parametrize(("label_of_clutter", "recall"), [(0, 0), (1, 1)])
def test_the_cap_is_for_each_image_and_class(label_of_clutter, recall):
    clutter = [[0, label_of_clutter, 500, 500, 10, 10, 0.9]] * 100
    predicted = predicted_of([*clutter, [0, 0, 0, 0, 10, 10, 0.1]])
    [scores] = evaluate(truth_of([[0, 0, 0, 0, 10, 10]]), predicted, 2, np.ones((1, 1), bool))
    assert scores.metrics["ar100"] == recall


@pytest.mark.parametrize(
    ("rule", "outcomes", "objects"),
    [(Rule.BEST_FREE, [1, 1, 0], [0, 1, 2]), (Rule.BEST_ONLY, [1, 0, 0], [0, -1, 2])],
)
def test_the_rules_differ_on_a_box_whose_best_object_is_taken(rule, outcomes, objects):
    truth = truth_of([[0, 0, 0, 0, 10, 10], [0, 0, 2, 0, 10, 10], [0, 0, 90, 0, 50, 50]], crowd=[2])
    predicted = predicted_of([[0, 0, 0.5, 0, 10, 10, 0.8], [0, 0, 95, 5, 9, 9, 0.7], [0, 0, 0, 0, 10, 10, 0.9]])
    matches = match(truth, predicted, 1, [0.5], rule=rule)
    assert matches.detection.tolist() == [2, 0, 1]
    assert (matches.hits[0].tolist(), matches.ignored[0].tolist()) == (outcomes, [0, 0, 1])
    assert matches.object.tolist() == objects


def test_proposals_find_each_object_once_whatever_its_class():
    truth = truth_of([[0, 3, 0, 0, 10, 10], [0, 1, 50, 0, 10, 10], [1, 0, 0, 0, 10, 10]])
    twice, too_loose = [[0, 0, 0, 0, 10, 10, 0.9]] * 2, [[0, 0, 50, 0, 10, 15, 0.8]]
    beyond_the_cap = [*[[1, 0, 70, 70, 5, 5, 0.9]] * 1000, [1, 0, 0, 0, 10, 10, 0.1]]
    predicted = predicted_of(twice + too_loose + beyond_the_cap)
    whole, first = evaluate(truth, predicted, 4, np.array([[True, True], [True, False]]), PROPOSALS)
    assert list(whole.metrics.values()) == [1 / 3, 1 / 1003, 1003 / 2, 1 / 2]
    assert first.metrics == {
        "detection_rate": 1 / 2,
        "hits_per_proposal": 1 / 3,
        "proposals_per_image": 3,
        "hits_per_image": 1,
    }

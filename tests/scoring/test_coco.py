import json

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from lowbench.scoring import coco, proposals
from lowbench.scoring.matching import FALSE_POSITIVE, HIT, IGNORED, Predicted, Rule, Truth, match
from oracle import NAMES, pycocotools_scores


def truth_of(rows, crowd=()):
    """Rows of image, class, x, y, width, height."""
    table = np.array(rows, float).reshape(-1, 6)
    image, label = table[:, :2].astype(np.int32).T
    return Truth(image, label, table[:, 2:], table[:, 4] * table[:, 5], np.isin(np.arange(len(table)), crowd))


def predicted_of(rows):
    """Rows of image, class, x, y, width, height, score."""
    table = np.array(rows, float).reshape(-1, 7)
    return Predicted(*table[:, :2].astype(np.int32).T, table[:, 2:6], table[:, 6])


def generated(seed, images, classes, boxes, on_grid):
    """Crowded scenes. On a grid, IoUs and scores tie, and areas and IoUs fall exactly on their limits."""
    rng = np.random.default_rng(seed)

    def box():
        if on_grid:
            return [*rng.integers(0, 5, 2) * 8, *rng.choice([0, 16, 32, 40, 48, 64, 96, 128], 2)]
        return [*rng.uniform(-5, 60, 2), *rng.uniform(4, 150, 2)]

    objects = [[rng.integers(images), rng.integers(classes), *box()] for _ in range(rng.integers(0, 25))]
    found = []
    for _ in range(boxes):
        score = rng.integers(1, 6) / 5 if on_grid else rng.random()
        if objects and rng.random() < 0.6:
            image, label, *near = objects[rng.integers(len(objects))]
            jitter = rng.integers(0, 2, 4) * 8 if on_grid else rng.uniform(0, 6, 4)
            found.append([image, label, *(near + jitter), score])
        else:
            found.append([rng.integers(images), rng.integers(classes), *box(), score])
    crowd = np.flatnonzero(rng.random(len(objects)) < 0.15)
    return truth_of(objects, crowd), predicted_of(found), rng.random(images) < 0.5


@settings(max_examples=120)
@given(st.integers(0, 2**32), st.integers(1, 7), st.integers(1, 4), st.sampled_from([0, 5, 40, 350]), st.booleans())
def test_equals_pycocotools_overall_by_slice_and_by_class(seed, images, classes, boxes, on_grid):
    truth, predicted, members = generated(seed, images, classes, boxes, on_grid)
    members[0] = True
    whole, part = coco.evaluate(truth, predicted, classes, np.array([np.ones(images, bool), members]))

    assert whole.metrics == pytest.approx(pycocotools_scores(truth, predicted, range(images), classes), abs=1e-9)
    chosen = np.flatnonzero(members)
    assert part.metrics == pytest.approx(pycocotools_scores(truth, predicted, chosen, classes), abs=1e-9)
    expected = pycocotools_scores(truth, predicted, chosen, classes, only_class=classes - 1)
    assert part.classes[-1].metrics == pytest.approx(expected, abs=1e-9)
    assert part.images == len(chosen)
    assert part.objects == (members[truth.image] & ~truth.crowd).sum()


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

    [scores] = coco.evaluate(truth, predicted, len(labels), np.ones((1, len(images)), bool))

    assert scores.metrics == pytest.approx(dict(zip(NAMES, expected.values(), strict=True)), abs=1e-6)


def test_a_class_without_objects_is_undefined_and_its_boxes_are_counted():
    truth = truth_of([[0, 0, 0, 0, 10, 10], [0, 0, 50, 0, 10, 10]])
    predicted = predicted_of([[0, 0, 0, 0, 10, 10, 0.9], [0, 1, 0, 0, 10, 10, 0.9]])
    [scores] = coco.evaluate(truth, predicted, 2, np.ones((1, 1), bool))
    assert scores.metrics["ap50"] == pytest.approx(51 / 101)
    absent = scores.classes[1]
    assert (absent.objects, absent.detections, absent.metrics["ap"]) == (0, 1, None)


@pytest.mark.parametrize(("label_of_clutter", "recall"), [(0, 0), (1, 1)])
def test_the_cap_is_for_each_image_and_class(label_of_clutter, recall):
    clutter = [[0, label_of_clutter, 500, 500, 10, 10, 0.9]] * 100
    predicted = predicted_of([*clutter, [0, 0, 0, 0, 10, 10, 0.1]])
    [scores] = coco.evaluate(truth_of([[0, 0, 0, 0, 10, 10]]), predicted, 2, np.ones((1, 1), bool))
    assert scores.metrics["ar100"] == recall


@pytest.mark.parametrize(
    ("rule", "outcomes", "objects"),
    [(Rule.BEST_FREE, [HIT, HIT, IGNORED], [0, 1, 2]), (Rule.BEST_ONLY, [HIT, FALSE_POSITIVE, IGNORED], [0, -1, 2])],
)
def test_the_rules_differ_on_a_box_whose_best_object_is_taken(rule, outcomes, objects):
    truth = truth_of([[0, 0, 0, 0, 10, 10], [0, 0, 2, 0, 10, 10], [0, 0, 90, 0, 50, 50]], crowd=[2])
    predicted = predicted_of([[0, 0, 0.5, 0, 10, 10, 0.8], [0, 0, 95, 5, 9, 9, 0.7], [0, 0, 0, 0, 10, 10, 0.9]])
    matches = match(truth, predicted, 1, [0.5], rule=rule)
    assert matches.detection.tolist() == [2, 0, 1]
    assert matches.outcome[:, 0, 0].tolist() == outcomes
    assert matches.object[:, 0].tolist() == objects


def test_proposals_find_each_object_once_whatever_its_class():
    truth = truth_of([[0, 3, 0, 0, 10, 10], [0, 1, 50, 0, 10, 10], [1, 0, 0, 0, 10, 10]])
    twice, too_loose = [[0, 0, 0, 0, 10, 10, 0.9]] * 2, [[0, 0, 50, 0, 10, 15, 0.8]]
    beyond_the_cap = [*[[1, 0, 70, 70, 5, 5, 0.9]] * 1000, [1, 0, 0, 0, 10, 10, 0.1]]
    predicted = predicted_of(twice + too_loose + beyond_the_cap)
    whole, first = proposals.evaluate(truth, predicted, np.array([[True, True], [True, False]]))
    assert whole.metrics == {"detection_rate": 1 / 3, "hits_per_proposal": 1 / 1003}
    assert first.metrics == {"detection_rate": 1 / 2, "hits_per_proposal": 1 / 3}

from dataclasses import fields, replace

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import stats

from lowbench.scoring import bootstrap, differences
from lowbench.scoring.evaluation import Evaluation, mean_of_defined
from lowbench.scoring.protocols import COCO, PROPOSALS, VOC
from oracle import pycocotools_scores
from scenes import generated, predicted_of, truth_of
from synthetic import made_up_labels, related_detectors


def duplicated(rows, copies):
    """Image `i` becomes `copies[i]` images."""
    source = np.repeat(np.arange(len(copies)), copies)
    picked = [np.flatnonzero(rows.image == image) for image in source]
    taken = np.concatenate(picked)
    copy = replace(rows, **{each.name: getattr(rows, each.name)[taken] for each in fields(rows)})
    return replace(copy, image=np.repeat(np.arange(len(source), dtype=np.int32), [len(each) for each in picked]))


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.integers(2, 6), st.sampled_from([5, 40, 250]))
def test_whole_number_weights_equal_pycocotools_on_really_duplicated_images(seed, images, boxes):
    truth, predicted, _ = generated(seed, images, 3, boxes, on_grid=False)
    weights = np.random.default_rng(seed).integers(0, 5, (2, images, 2)).astype(np.uint16)
    weights[:, 0] += 1
    evaluation, ours = Evaluation(truth, predicted, images, 3, COCO), {}
    for area in range(4):
        ours |= evaluation.headline(np.ones(images, bool), weights, area)
    for lane, copies in enumerate(weights.transpose(0, 2, 1).reshape(-1, images)):
        theirs = pycocotools_scores(duplicated(truth, copies), duplicated(predicted, copies), range(copies.sum()), 3)
        for name, values in ours.items():
            expected = np.nan if theirs[name] is None else theirs[name]
            assert mean_of_defined(values)[lane] == pytest.approx(expected, abs=1e-9, nan_ok=True)


def draws(evaluation, photographs=None, resamples=1000, seed=0):
    photographs = np.arange(evaluation.images) if photographs is None else photographs
    sampler = bootstrap.Bootstrap(photographs, resamples, seed)
    return sampler.draw([evaluation], [np.ones(evaluation.images, bool)])[0][0]


def one_object_each(found, protocol=VOC, labels=None):
    labels = np.zeros(len(found), int) if labels is None else labels
    truth = truth_of([[image, label, 0, 0, 10, 10] for image, label in enumerate(labels)])
    predicted = predicted_of([[image, labels[image], 0, 0, 10, 10, 1] for image in np.flatnonzero(found)])
    return Evaluation(truth, predicted, len(found), max(labels) + 1, protocol)


@pytest.mark.parametrize("protocol", [VOC, PROPOSALS])
def test_a_score_that_is_a_mean_gets_the_paired_t_interval(protocol):
    rng = np.random.default_rng(0)
    a = rng.random(60) < 0.5
    b = a ^ (rng.random(60) < 0.3)
    first, second = (draws(one_object_each(each, protocol), resamples=20_000)[protocol.slice_metric] for each in (a, b))
    [judged] = differences.judge([second - first], [True])
    expected = stats.ttest_rel(b * 1.0, a * 1.0).confidence_interval()
    assert (judged.low, judged.high) == pytest.approx(expected, abs=0.004)


def test_copies_of_a_photograph_share_a_weight():
    found = np.arange(40) % 2 == 0
    once = draws(one_object_each(found))["ap50"]
    thrice = draws(one_object_each(np.repeat(found, 3)), np.repeat(np.arange(40), 3))["ap50"]
    np.testing.assert_allclose(thrice.resampled, once.resampled)
    assert (thrice.photographs, thrice.holders.tolist()) == (40, [40])


def test_no_resample_loses_a_class_and_a_thin_class_earns_no_verdict():
    labels = np.array([0] * 36 + [1] * 4)
    a, b = (draws(one_object_each(found, labels=labels))["ap50"] for found in (labels == 0, labels >= 0))
    assert np.isfinite(a.resampled).all()
    overall, thin = differences.judge([b - a, (b - a).of_class(1)], [True, False])
    assert ((b - a).value, overall.estimate.value, overall.verdict, thin) == (0.5, 0, "unclear", None)
    assert (overall.low, overall.high) == (0, 0.5)


@pytest.mark.parametrize(("images", "verdict"), [(29, None), (30, "better")])
def test_a_verdict_needs_thirty_images(images, verdict):
    a, b = (draws(one_object_each(np.arange(images) < found))["ap50"] for found in (3, 27))
    [judged] = differences.judge([b - a], [True])
    assert (judged and judged.verdict) == verdict


def test_a_family_widens_its_intervals_as_far_as_its_members_are_independent():
    rng = np.random.default_rng(0)

    def half_widths(noise, primary):
        family = [bootstrap.Draws(np.zeros(1), row[None], np.array([10**6]), 10**6) for row in noise]
        return [judged.high for judged in differences.judge(family, [i < primary for i in range(len(family))])]

    noise = rng.standard_normal((21, 40_000))
    assert half_widths(noise[[0] * 20], 20)[0] == pytest.approx(1.96, abs=0.05)
    assert half_widths(noise[:20], 20)[0] == pytest.approx(stats.norm.ppf((1 + 0.95 ** (1 / 20)) / 2), abs=0.06)
    first, *_, last = half_widths(noise, 1)
    assert first == pytest.approx(stats.norm.ppf(1 - 0.0125), abs=0.05)
    assert last == pytest.approx(stats.norm.ppf((1 + (0.95 / 0.975) ** (1 / 20)) / 2), abs=0.06)


def test_resamples_depend_on_the_seed_alone():
    rng = np.random.default_rng(0)
    labels = made_up_labels(80, 3, 3, rng)
    evaluation = Evaluation(labels.truth, related_detectors(labels, 10, 0, rng)[0], 80, 3, COCO)
    first, again, other = (draws(evaluation, seed=seed)["ap"].resampled for seed in (0, 0, 1))
    assert first.shape == (3, 1000) and (first == again).all() and (first != other).any()


def test_equally_good_detectors_seldom_get_a_verdict_and_the_standard_error_is_right():
    """A short form of benchmarks/calibration.py."""
    deltas, errors, false_alarms = [], [], 0
    for seed in range(150):
        rng = np.random.default_rng(seed)
        labels = made_up_labels(150, 3, 4, rng)
        a, b = (
            draws(Evaluation(labels.truth, p, 150, 4, COCO), resamples=256)
            for p in related_detectors(labels, 8, 0, rng)
        )
        cells = [b[name] - a[name] for name in a]
        judged = differences.judge(cells + [c.of_class(k) for c in cells for k in range(4)], [True] * 3 + [False] * 12)
        false_alarms += any(each.verdict != "unclear" for each in judged)
        deltas.append(judged[1].estimate.value), errors.append(judged[1].estimate.se)
    assert false_alarms <= 12
    assert np.mean(errors) == pytest.approx(np.std(deltas), rel=0.15)

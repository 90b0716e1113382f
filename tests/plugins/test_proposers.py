import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies as st
from skimage import measure
from torchvision import ops

import lowbench as lb
from helpers import bundled
from lowbench.data import demo
from lowbench_plugins import _edge_boxes, _edges, _proposals, _superpixels


def iou(boxes, box):
    return ops.box_iou(torch.tensor(np.array(boxes, float)), torch.tensor(np.array([box], float)))[:, 0].numpy()


def test_detection_rates_on_real_dark_images(shared, published_weights):
    lb.add_dataset("exdark", shared / "exdark", partial=True)
    least = {"edgeboxes": 0.42, "bing": 0.16, "adobeboxes": 0.25, "adobebing": 0.25}
    results = lb.run("exdark", proposers=list(least), workers=2)
    assert {each.model: each.metrics["detection_rate"] >= least[each.model] for each in results} == dict.fromkeys(
        least, True
    )
    assert all(each.images == 238 and each.definition.stages[0].settings["max_side"] == 640 for each in results)


@pytest.mark.parametrize("name", ["edgeboxes", "adobeboxes"])
@pytest.mark.parametrize("scale", [1, 5])
def test_a_dim_object_comes_first_in_the_pixels_of_the_image(name, scale):
    image = np.full((300 * scale, 500 * scale, 3), 6, np.uint8)
    image[60 * scale : 180 * scale, 280 * scale : 440 * scale] = (40, 20, 10)
    assert iou(bundled(name)(image).xyxy[:1], scale * np.array([280, 60, 440, 180])) > 0.85


def test_adobe_boxes_follow_the_seed():
    photo, adobe = demo.PHOTOS["coffee"].load(), bundled("adobeboxes")
    first, again, other = (adobe(photo, seed).xyxy for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_a_contour_counts_only_in_a_box_that_wholly_encloses_it():
    image = np.zeros((200, 300, 3), np.uint8)
    image[:, 150:] = 100
    line = _edge_boxes._scene(*_edges.detect(image))
    assert _edge_boxes._score(line, 140, 50, 220, 150, 0.0) == 0
    ring = _edge_boxes._scene(*_edges.detect(cv2.circle(image * 0, (150, 100), 50, (100, 100, 100), -1)))
    whole, loose = (_edge_boxes._score(ring, 100 - m, 50 - m, 200 + m, 150 + m, 0.0) for m in (3, 12))
    assert whole == pytest.approx(ring.mass.sum() / (4 * 107) ** 1.5, rel=0.02) and 0 < loose < whole


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.integers(1, 80), st.sampled_from([0.31, 0.751, 1]))
def test_suppression_is_that_of_torchvision(seed, most, overlap):
    rng = np.random.default_rng(seed)
    boxes = np.cumsum(rng.integers(1, 30, (100, 2, 2)), axis=1).reshape(-1, 4)
    scores = rng.permutation(100).astype(np.float32)
    kept = ops.nms(torch.tensor(boxes).float(), torch.tensor(scores), overlap).numpy()[:most]
    assert np.array_equal(_proposals.best((boxes, scores), most, overlap)[0], boxes[kept])


def test_superpixels_are_connected_large_enough_and_stop_at_a_step_in_colour():
    photo = demo.PHOTOS["coffee"].load() // 4
    photo[:, 300:] += 150
    for least, labels in zip((64, 256), _superpixels.segment(photo, 0.1, 128, [64, 256]), strict=True):
        assert np.bincount(labels.ravel()).min() >= least
        assert measure.label(labels + 1, connectivity=1).max() == labels.max() + 1 > 20
        assert not set(labels[:, :300].ravel()) & set(labels[:, 300:].ravel())

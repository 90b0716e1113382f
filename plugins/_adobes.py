"""Adobe Boxes (Fang et al. 2016): a window shrinks around the superpixels that stand out from its border."""

import cv2
import numpy as np

import lowbench as lb

from . import _superpixels
from ._kernels import Floats, Integers, kernel
from ._proposals import Found

# Chosen on ExDark's training images.
_ENLARGEMENT = 1.5
_SEED_SHARE = 0.5
_LEAST_SIDE, _MOST_ASPECT = 40, 3.0
_BLUR, _SCALE = 0.8, 128.0
_LEAST_PIXELS = (64, 256)
"""Of a superpixel. Each window is refined once in each of the two segmentations."""
_BINS = (8, 4, 8)
"""Of hue, saturation and value."""

# In a larger image, superpixels grow with it. Their number squared is the cost.
_USUAL_PIXELS = 640**2


def sample(rng: np.random.Generator, height: int, width: int, count: int) -> Integers:
    """Windows at any place, with sizes and shapes that are uniform in their logarithms."""
    side = np.exp(rng.uniform(np.log(_LEAST_SIDE), np.log(max(height, width, _LEAST_SIDE)), count))
    stretch = _MOST_ASPECT ** rng.uniform(-0.5, 0.5, count)
    size = np.minimum(np.c_[side * stretch, side / stretch], (width, height))
    corner = rng.random((count, 2)) * (np.array((width, height)) - size)
    return np.asarray(np.rint(np.c_[corner, corner + size]), np.int64)


def refine(image: lb.Image, windows: Integers) -> Found:
    margin = (windows[:, 2:] - windows[:, :2]) * (_ENLARGEMENT - 1) / 2
    enlarged = np.rint(np.c_[windows[:, :2] - margin, windows[:, 2:] + margin]).astype(np.int64)
    hsv, growth = np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2HSV_FULL), np.uint8), image[..., 0].size / _USUAL_PIXELS
    parts = []
    for labels in _superpixels.segment(image, _BLUR, _SCALE, [int(each * max(growth, 1)) for each in _LEAST_PIXELS]):
        extents, counts = _describe(labels, hsv)
        areas = counts.sum(axis=1)
        parts.append(_shrink(labels, extents, areas, _distances(counts / areas[:, None]), enlarged))
    boxes, scores = (np.concatenate(each) for each in zip(*parts, strict=True))
    return boxes[scores > 0], scores[scores > 0]


@kernel
def _describe(labels: Integers, hsv: lb.Image) -> tuple[Integers, Floats]:
    """Each superpixel's box, and how many of its pixels have each colour."""
    extents = np.zeros((labels.max() + 1, 4), np.int64)
    extents[:, :2] = labels.size
    counts = np.zeros((len(extents), _BINS[0] * _BINS[1] * _BINS[2]), np.float32)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            own, colour = labels[y, x], 0
            for channel in range(3):
                colour = colour * _BINS[channel] + (hsv[y, x, channel] * _BINS[channel] >> 8)
            counts[own, colour] += 1
            extents[own, 0], extents[own, 1] = min(extents[own, 0], x), min(extents[own, 1], y)
            extents[own, 2], extents[own, 3] = max(extents[own, 2], x + 1), y + 1
    return extents, counts


@kernel
def _distances(histograms: Floats) -> Floats:
    """One minus the intersection, for every pair."""
    by_colour, distances = np.ascontiguousarray(histograms.T), np.ones((len(histograms), len(histograms)), np.float32)
    for own in range(len(histograms)):
        for colour in np.flatnonzero(histograms[own]):
            share = histograms[own, colour]
            for other in range(len(histograms)):
                distances[own, other] -= min(share, by_colour[colour, other])
    return distances


@kernel
def _mean_distance(distances: Floats, own: Integers, others: Integers) -> Floats:
    means = np.empty(len(own), np.float32)
    for place in range(len(own)):
        row, total = distances[own[place]], np.float32(0)
        for other in others:
            total += row[np.uint64(other)]
        means[place] = total / len(others)
    return means


@kernel
def _shrink(
    labels: Integers, extents: Integers, areas: Floats, distances: Floats, windows: Integers
) -> tuple[Integers, Floats]:
    """A window without adobes scores 0."""
    boxes, scores = np.zeros_like(windows), np.zeros(len(windows), np.float32)
    for index in range(len(windows)):
        border, inner = _border_and_inside(labels, extents, windows[index])
        if not len(border) or not len(inner):
            continue
        contrast = _mean_distance(distances, inner, border)
        seeds = inner[np.argsort(-contrast)[: int(np.ceil(_SEED_SHARE * len(inner)))]]
        adobes = inner[_mean_distance(distances, inner, seeds) <= contrast]
        if len(adobes):
            own = extents[adobes]
            left, top, right, bottom = own[:, 0].min(), own[:, 1].min(), own[:, 2].max(), own[:, 3].max()
            area = (right - left) * (bottom - top)
            # Compactness alone would put every lone superpixel first.
            boxes[index], scores[index] = (left, top, right, bottom), areas[adobes].sum() / area * np.log(area)
    return boxes, scores


@kernel
def _border_and_inside(labels: Integers, extents: Integers, window: Integers) -> tuple[Integers, Integers]:
    """A side that lies beyond the image has no border, since objects do touch the image's edge."""
    (height, width), on_border = labels.shape, np.zeros(len(extents), np.bool_)
    left, top, right, bottom = window
    for y in (top, bottom - 1):
        for x in range(max(left, 0), min(right, width) if 0 <= y < height else 0):
            on_border[labels[y, x]] = True
    for x in (left, right - 1):
        for y in range(max(top, 0), min(bottom, height) if 0 <= x < width else 0):
            on_border[labels[y, x]] = True
    inside = (extents[:, 0] >= left) & (extents[:, 1] >= top) & (extents[:, 2] <= right) & (extents[:, 3] <= bottom)
    return np.flatnonzero(on_border), np.flatnonzero(inside & ~on_border)

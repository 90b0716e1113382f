"""BING (Cheng et al. 2014): a linear filter over 8 × 8 normed gradients, at quantised sizes, calibrated for each."""

import gzip
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

import lowbench as lb

from ._bing_files import FILES
from ._kernels import Floats, Integers, kernel
from ._proposals import Found

_FILTER = 8
_SIDES = (16, 32, 64, 128, 256, 512)
_PEAKS_OF_A_SIZE = 130
_PEAK_RADIUS = 2
_CONVERSIONS = {"I": cv2.COLOR_RGB2GRAY, "HSV": cv2.COLOR_RGB2HSV}


class _Space(NamedTuple):
    """A colour space's published model."""

    name: str
    weights: Floats
    calibration: dict[int, tuple[float, float]]
    """The gain and offset of each size that is in use, by its place on the grid of heights and widths."""


def finder(ctx: lb.Context) -> Callable[[lb.Image], Found]:
    spaces = []
    for name, files in FILES.items():
        weights, gains, sizes = (_matrix(ctx, each) for each in files)
        spaces.append(_Space(name, weights, dict(zip(sizes.ravel().tolist(), gains.tolist(), strict=True))))
    return lambda image: _find(image, spaces)


def _matrix(ctx: lb.Context, weights: lb.Weights) -> np.ndarray:
    text = gzip.decompress(ctx.fetch(weights).read_bytes()).decode()
    storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
    return storage.getFirstTopLevelNode().mat()


def _find(image: lb.Image, spaces: list[_Space]) -> Found:
    height, width = image.shape[:2]
    boxes, scores = [np.empty((0, 4), np.int64)], [np.empty(0, np.float32)]
    for size in sorted({size for space in spaces for size in space.calibration}):
        tall, wide = (_SIDES[place] for place in divmod(size, len(_SIDES)))
        if tall > 2 * height or wide > 2 * width:
            continue
        window = np.minimum((wide, tall), (width, height))
        small = cv2.resize(image, np.rint(_FILTER * np.array((width, height)) / window).astype(int).tolist())
        for space in spaces:
            if size in space.calibration:
                response = cv2.filter2D(
                    _gradients(np.asarray(small, np.uint8), space.name), -1, space.weights, anchor=(0, 0)
                )
                response = np.ascontiguousarray(response[: 1 - _FILTER, : 1 - _FILTER], np.float32)
                ys, xs = np.divmod(_peaks(response), response.shape[1])
                corners = np.minimum(
                    np.rint(np.c_[xs, ys] * window / _FILTER).astype(np.int64), (width, height) - window
                )
                gain, offset = space.calibration[size]
                boxes.append(np.hstack([corners, corners + window]))
                scores.append(gain * response[ys, xs] + offset)
    return np.vstack(boxes), np.concatenate(scores)


def _gradients(image: lb.Image, space: str) -> Floats:
    converted = cv2.cvtColor(image, _CONVERSIONS[space]) if space in _CONVERSIONS else image
    return _normed_gradients(np.atleast_3d(np.asarray(converted, np.uint8)), space == "HSV")


@kernel
def _normed_gradients(image: lb.Image, averaged: bool) -> Floats:
    """min(|gx| + |gy|, 255) with the mask [−1, 0, 1]. Of the channels, half their sum counts, or else the largest."""
    height, width, channels = image.shape
    normed = np.empty((height, width), np.float32)
    for y in range(height):
        up, down = max(y - 1, 0), min(y + 1, height - 1)
        for x in range(width):
            left, right, across, along = max(x - 1, 0), min(x + 1, width - 1), 0, 0
            for c in range(channels):
                gx = abs(int(np.int32(image[y, right, c]) - np.int32(image[y, left, c])))
                gy = abs(int(np.int32(image[down, x, c]) - np.int32(image[up, x, c])))
                across, along = (across + gx, along + gy) if averaged else (max(across, gx), max(along, gy))
            # At a border the mask spans one pixel, and not two.
            normed[y, x] = min((across << (right - left < 2) >> averaged) + (along << (down - up < 2) >> averaged), 255)
    return normed


def _peaks(response: Floats) -> Integers:
    """The best places that are no lower than their surroundings' mean, and not beside a better one."""
    candidates = np.flatnonzero(response >= cv2.blur(response, (3, 3)))
    falling = -response.ravel()[candidates]
    most = _PEAKS_OF_A_SIZE * (2 * _PEAK_RADIUS + 1) ** 2
    if len(falling) > most:
        good = falling <= np.partition(falling, most)[most]
        candidates, falling = candidates[good], falling[good]
    return _spread_out(candidates[np.argsort(falling, kind="stable")], *response.shape)


@kernel
def _spread_out(places: Integers, height: int, width: int) -> Integers:
    taken, kept, count = np.zeros((height, width), np.bool_), np.empty(_PEAKS_OF_A_SIZE, np.int64), 0
    for place in places:
        y, x = divmod(place, width)
        if count < len(kept) and not taken[y, x]:
            taken[max(y - _PEAK_RADIUS, 0) : y + _PEAK_RADIUS + 1, max(x - _PEAK_RADIUS, 0) : x + _PEAK_RADIUS + 1] = (
                True
            )
            kept[count], count = place, count + 1
    return kept[:count]

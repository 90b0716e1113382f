"""Colour BM3D, after Dabov, Foi, Katkovnik and Egiazarian (2007).

Patches that look alike are stacked, transformed in all three directions, shrunk and averaged back into place:
first by a hard threshold, and then by a Wiener filter that takes the first result for the truth.
"""

from concurrent.futures import Executor, ThreadPoolExecutor
from typing import NamedTuple

import cv2
import numpy as np

import lowbench as lb

from ._blocks import LANES, above, filled, load, store, total
from ._kernels import Floats, Integers, kernel
from ._noise import COSINES, OPPONENT, SIDE

WINDOW = 32
MARGIN = WINDOW // 2
_INNER = np.s_[..., MARGIN:-MARGIN, MARGIN:-MARGIN]
FAR = 1e5  # the margin's value, so that no patch that touches it is like any other
_ROWS_IN_A_STRIPE = 16
KAISER = np.kaiser(SIDE, 2.0).astype(np.float32)


class Stage(NamedTuple):
    is_wiener: bool
    step: int
    """Between the patches that each start a group."""
    most: int
    """Patches in a group."""
    farthest: float
    """The mean squared difference in brightness up to which two patches are alike."""
    floor: float
    """In units of the noise's variance: the threshold on a coefficient's energy, or the Wiener filter's noise."""


def _wavelets() -> Floats:
    """The biorthogonal 1.5 wavelet, with periodic ends."""
    taps = np.array([3, -3, -22, 22, 128, 128, 22, -22, -3, 3])
    details, smooth = [], np.eye(SIDE)
    while len(smooth) > 1:
        details.append(smooth[::2] - smooth[1::2])
        smooth = np.sum([tap * np.roll(smooth, 4 - place, axis=0) for place, tap in enumerate(taps)], axis=0)[::2]
    matrix = np.vstack([smooth, *reversed(details)])
    return np.asarray(matrix / np.linalg.norm(matrix, axis=1, keepdims=True), np.float32)


STAGES = ((Stage(False, 3, 16, 30_000.0, 2.7**2), _wavelets()), (Stage(True, 4, 32, 6_000.0, 0.9), COSINES))


def denoise(image: lb.Image, sigma: float, threads: int) -> lb.Image:
    """The result does not depend on the number of threads."""
    if sigma < 0.01:
        return image
    height, width = image.shape[:2]
    whole_patches = np.pad(image, ((0, max(SIDE - height, 0)), (0, max(SIDE - width, 0)), (0, 0)), "symmetric")
    noisy = np.full((3, *np.add(whole_patches.shape[:2], 2 * MARGIN)), FAR, np.float32)
    noisy[_INNER] = cv2.transform(whole_patches.astype(np.float32), OPPONENT).transpose(2, 0, 1)
    estimate = noisy
    with ThreadPoolExecutor(threads) as pool:
        for stage, transform in STAGES:
            estimate = _filter(noisy, estimate, stage._replace(floor=stage.floor * sigma**2), transform, pool)
    rgb = cv2.transform(cv2.merge(list(estimate[_INNER])), OPPONENT.T)[:height, :width]
    return np.asarray(np.rint(rgb, out=rgb).clip(0, 255, out=rgb), np.uint8)


def _filter(noisy: Floats, guide: Floats, stage: Stage, transform: Floats, pool: Executor) -> Floats:
    windowed_inverse = KAISER[:, None] * np.linalg.inv(transform)
    matrices = np.array([transform, transform.T, windowed_inverse, windowed_inverse.T], np.float32).reshape(4, LANES)
    ys, xs = (np.r_[MARGIN : last : stage.step, last] for last in np.subtract(noisy.shape[1:], MARGIN + SIDE))
    stripes = np.split(ys, range(_ROWS_IN_A_STRIPE, len(ys), _ROWS_IN_A_STRIPE))
    estimate, weights = np.zeros_like(noisy), np.zeros_like(noisy)
    parts = pool.map(lambda rows: _filter_stripe(noisy, guide, rows, xs, stage, matrices), stripes)
    for rows, (own_estimate, own_weights) in zip(stripes, parts, strict=True):
        covered = np.s_[:, rows[0] - MARGIN : rows[-1] + MARGIN + SIDE]
        estimate[covered] += own_estimate
        weights[covered] += own_weights
    filtered = np.full_like(noisy, FAR)
    for channel in range(3):
        # A patch's weight was noted at its corner alone, and is spread over its window only now.
        spread = cv2.sepFilter2D(weights[channel], -1, KAISER, KAISER, anchor=(SIDE - 1, SIDE - 1))
        filtered[channel][_INNER] = estimate[channel][_INNER] / spread[_INNER]
    return filtered


@kernel
def _filter_stripe(
    noisy: Floats, guide: Floats, ys: Integers, xs: Integers, stage: Stage, matrices: Floats
) -> tuple[Floats, Floats]:
    top = ys[0] - MARGIN
    estimate = np.zeros((3, ys[-1] + MARGIN + SIDE - top, noisy.shape[2]), np.float32)
    weights = np.zeros_like(estimate)
    distances, places = np.empty((WINDOW, WINDOW), np.float32), np.empty((stage.most, 2), np.int64)
    group, pilot = np.empty((stage.most, LANES), np.float32), np.empty((stage.most, LANES), np.float32)
    for y in ys:
        for x in xs:
            _measure_distances(guide[0], y, x, distances)
            members = places[: _choose_nearest(distances, y, x, stage.farthest * LANES, places)]
            for channel in range(3):
                _transform(noisy[channel], members, matrices, group)
                if stage.is_wiener:
                    _transform(guide[channel], members, matrices, pilot)
                weight = _shrink(group, pilot, len(members), stage)
                _haar(group, len(members), True)
                plane = estimate[channel]
                left, right = load(matrices, 2, 0, LANES) * filled(weight), load(matrices, 3, 0, LANES)
                for member in range(len(members)):
                    row, column = members[member, 0] - top, members[member, 1]
                    patch = left @ load(group, member, 0, LANES) @ right
                    store(plane, row, column, SIDE, load(plane, row, column, SIDE) + patch)
                    weights[channel, row, column] += weight
    return estimate, weights


@kernel
def _measure_distances(plane: Floats, y: int, x: int, distances: Floats) -> None:
    """From the patch at (y, x) to each patch of the window around it, four rows of the window at a time."""
    for row in range(0, WINDOW, 4):
        upper = lower = filled(0)
        for dy in range(SIDE):
            for dx in range(SIDE):
                own = filled(plane[np.uint64(y + dy), np.uint64(x + dx)])
                first = load(plane, y + dy + row - MARGIN, x + dx - MARGIN, WINDOW) - own
                second = load(plane, y + dy + row + 2 - MARGIN, x + dx - MARGIN, WINDOW) - own
                upper, lower = upper + first * first, lower + second * second
        store(distances, row, 0, WINDOW, upper)
        store(distances, row + 2, 0, WINDOW, lower)


@kernel
def _choose_nearest(distances: Floats, y: int, x: int, farthest: float, places: Integers) -> int:
    """Fill `places`, the nearest first. Returns how many to use, which Haar's transform needs as a power of two."""
    distances[MARGIN, MARGIN] = -1
    flat, most, count, limit = distances.ravel(), len(places), 0, np.float32(farthest)
    nearest = np.empty(most, np.int64)
    for place in range(len(flat)):
        if flat[place] < limit:
            # Distance above place in one number, which orders as they do and moves in one step.
            key, slot = np.int64(np.float32(flat[place]).view(np.int32)) << 32 | place, min(count, most - 1)
            while slot and nearest[slot - 1] > key:
                nearest[slot] = nearest[slot - 1]
                slot -= 1
            nearest[slot], count = key, count + 1
            if count >= most:
                limit = flat[nearest[most - 1] & 0xFFFF]
    size = 1
    while 2 * size <= min(count, most):
        size *= 2
    for member in range(size):
        row, column = divmod(nearest[member] & 0xFFFF, WINDOW)
        places[member, 0], places[member, 1] = y + row - MARGIN, x + column - MARGIN
    return size


@kernel
def _transform(plane: Floats, members: Integers, matrices: Floats, group: Floats) -> None:
    left, right = load(matrices, 0, 0, LANES), load(matrices, 1, 0, LANES)
    for member in range(len(members)):
        store(group, member, 0, LANES, left @ load(plane, members[member, 0], members[member, 1], SIDE) @ right)
    _haar(group, len(members), False)


@kernel
def _haar(group: Floats, size: int, inverse: bool) -> None:
    """Across the members, in place."""
    gap, scale = size // 2 if inverse else 1, filled(0.5**0.5)
    while 0 < gap < size:
        for member in range(0, size, 2 * gap):
            first, second = load(group, member, 0, LANES), load(group, member + gap, 0, LANES)
            store(group, member, 0, LANES, (first + second) * scale)
            store(group, member + gap, 0, LANES, (first - second) * scale)
        gap = gap // 2 if inverse else gap * 2


@kernel
def _shrink(group: Floats, pilot: Floats, size: int, stage: Stage) -> float:
    """Returns the group's weight, which is the higher the less noise it lets through."""
    mean, passed = group[0, 0], filled(0)
    for member in range(size):
        value = load(group, member, 0, LANES)
        if stage.is_wiener:
            expected = load(pilot, member, 0, LANES)
            gain = expected * expected / (expected * expected + filled(stage.floor))
        else:
            gain = above(value * value, stage.floor)
        store(group, member, 0, LANES, value * gain)
        passed = passed + gain * gain
    group[0, 0] = mean  # in a dark image even the mean is small, and shrinking it would darken the shadows
    return float(1 / max(total(passed), 1))

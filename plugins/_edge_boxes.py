"""Edge Boxes (Zitnick and Dollár 2014): a box scores by the contours that it wholly encloses."""

import heapq
from typing import NamedTuple

import cv2
import numpy as np

import lowbench as lb

from . import _contours, _edges
from ._kernels import Doubles, Floats, Integers, kernel
from ._proposals import Found

_ALPHA = 0.65
"""The IoU of neighbouring windows, in place, size and shape."""
_SHIFT = (1 - _ALPHA) / (1 + _ALPHA)
_KAPPA = 1.5
_LEAST_AREA = 1000
_MOST_ASPECT = 3.0

# In here, a box is its left, top, right and bottom pixel, all four inside it.


class _Scene(NamedTuple):
    mass: Floats
    anchor: Integers
    starts: Integers
    linked: Integers
    affinity: Floats
    anchored: Doubles
    """The integral image of the groups' masses, each at its anchor."""
    edges: Doubles
    """The integral image of the edges."""
    by_row: Integers
    """The groups that the rows pass through, one row after the other."""
    row_places: Integers
    """For each pixel, where in `by_row` a side that starts there starts, and one that ends there ends."""
    by_column: Integers
    column_places: Integers
    scale: Floats
    """By width plus height: 1 / perimeter ^ κ."""
    cut: Floats
    """Scratch: for each group, its affinity with the border of the box that is being scored."""
    touched: Integers


def find(image: lb.Image, most: int) -> Found:
    return from_edges(*_edges.detect(image), most)


def from_edges(strength: Floats, normal: Floats, most: int) -> Found:
    """The `most` best sliding windows, refined."""
    scene, windows = _scene(strength, normal), _windows(*strength.shape)
    bounds = _bounds(scene, windows)
    order = np.argsort(-bounds, kind="stable")
    scores = _score_best(scene, windows[order], bounds[order], most)
    top = np.argsort(-scores, kind="stable")[: min(most, int(np.count_nonzero(scores)))]
    boxes, scores = windows[order[top]], scores[top]
    _refine(scene, boxes, scores)
    return boxes + np.array([0, 0, 1, 1]), scores


def _scene(strength: Floats, normal: Floats) -> _Scene:
    groups = _contours.of_edges(strength, normal)
    label, mass, anchor = groups[:3]
    at_anchors = np.zeros_like(strength)
    at_anchors[anchor[:, 1], anchor[:, 0]] = mass
    anchored, edges = (
        np.asarray(cv2.integral(each, sdepth=cv2.CV_64F), np.float64) for each in (at_anchors, strength * (label >= 0))
    )
    scale = ((2.0 * np.arange(sum(label.shape)) + 4) ** -_KAPPA).astype(np.float32)
    scratch = (np.zeros_like(mass), np.empty(len(mass) + 1, np.int32))
    return _Scene(*groups[1:], anchored, edges, *_runs(label), *_runs(label.T), scale, *scratch)


def _runs(label: Integers) -> tuple[Integers, Integers]:
    """Each row's runs of one group, and for each pixel how many runs end before it and how many start by it."""
    changes = np.diff(label, axis=1, prepend=-1, append=-1) != 0
    begins, ends = changes[:, :-1] & (label >= 0), changes[:, 1:] & (label >= 0)
    begun, ended = (np.cumsum(each, dtype=np.int32).reshape(label.shape) for each in (begins, ends))
    return label[begins], np.dstack([ended - ends, begun])


def _windows(height: int, width: int) -> Integers:
    found = [np.empty((0, 4), np.int64)]
    shape_step, side = (1 + _ALPHA) / (2 * _ALPHA), np.sqrt(_LEAST_AREA)
    shapes = int(np.log(_MOST_ASPECT) / np.log(shape_step**2))
    while side < max(height, width):
        for stretch in shape_step ** np.arange(-shapes, shapes + 1):
            w, h = int(side * stretch), int(side / stretch)
            corners = np.stack(np.meshgrid(_places(width, w), _places(height, h)), axis=-1).reshape(-1, 2)
            found.append(np.hstack([corners, np.minimum(np.add(corners, (w, h)), (width, height)) - 1]))
        side /= np.sqrt(_ALPHA)
    return np.vstack(found)


def _places(size: int, window: int) -> Integers:
    step = max(2, int(window * _SHIFT))
    return np.arange(0, max(size - window, 0) + step, step)


@kernel
def _sum(integral: Doubles, left: int, top: int, right: int, bottom: int) -> float:
    lower, upper = integral[bottom + 1], integral[top]
    return float(lower[right + 1] - lower[left] - upper[right + 1] + upper[left])


@kernel
def _uncut(scene: _Scene, left: int, top: int, right: int, bottom: int) -> float:
    """The mass in a box, less that of its middle, where edges say little about an object's outline."""
    dx, dy = (right - left) // 4, (bottom - top) // 4
    return _sum(scene.anchored, left, top, right, bottom) - _sum(
        scene.edges, left + dx, top + dy, right - dx, bottom - dy
    )


@kernel
def _bounds(scene: _Scene, boxes: Integers) -> Floats:
    bounds = np.empty(len(boxes), np.float32)
    for index in range(len(boxes)):
        left, top, right, bottom = boxes[index]
        bounds[index] = _uncut(scene, left, top, right, bottom) * scene.scale[right - left + bottom - top]
    return bounds


@kernel
def _score(scene: _Scene, left: int, top: int, right: int, bottom: int, to_beat: float) -> float:
    """The box's score, or 0 as soon as it is clear that it does not beat `to_beat`."""
    scale, cut, touched, count = scene.scale[right - left + bottom - top], scene.cut, scene.touched, 0
    mass, least = _uncut(scene, left, top, right, bottom), to_beat / scale
    for side in range(4):
        if side < 2:
            groups, line = scene.by_row, bottom if side else top
            first, last = scene.row_places[line, left, 0], scene.row_places[line, right, 1]
        else:
            groups, line = scene.by_column, right if side == 3 else left
            first, last = scene.column_places[line, top, 0], scene.column_places[line, bottom, 1]
        for place in range(np.uint32(first), np.uint32(last)):
            if mass <= least:
                break
            crossing = np.uint32(groups[place])
            for link in range(np.uint32(scene.starts[crossing]), np.uint32(scene.starts[crossing + np.uint32(1)])):
                group = np.uint32(scene.linked[link])
                x, y, before = scene.anchor[group, 0], scene.anchor[group, 1], cut[group]
                inside = (x >= left) & (x <= right) & (y >= top) & (y <= bottom)
                cut[group] = after = max(before, scene.affinity[link])
                mass -= (after - before) * scene.mass[group] * np.float32(inside)
                touched[np.uint32(count)] = group
                count += before == 0
    for place in range(count):
        cut[np.uint32(touched[place])] = 0
    return mass * scale if mass > least else 0.0


@kernel
def _score_best(scene: _Scene, windows: Integers, bounds: Floats, most: int) -> Floats:
    """The windows come by falling bound. Those that cannot be among the `most` best are left at 0."""
    scores, best = np.zeros(len(windows), np.float32), [0.0 for _ in range(most)]
    for index in range(len(windows)):
        if bounds[index] <= best[0]:
            break
        left, top, right, bottom = windows[index]
        score = _score(scene, left, top, right, bottom, best[0])
        if score > 0:
            scores[index] = score
            heapq.heapreplace(best, score)
    return scores


@kernel
def _refine(scene: _Scene, boxes: Integers, scores: Floats) -> None:
    """Move each side in turn while that raises the score, in steps that halve."""
    limits = (len(scene.column_places) - 1, len(scene.row_places) - 1)
    for index in range(len(boxes)):
        box = boxes[index]
        steps = (int((box[2] - box[0]) * _SHIFT / 2), int((box[3] - box[1]) * _SHIFT / 2))
        while max(steps) >= 2:
            for side in (1, 3, 0, 2):
                axis, was = side & 1, box[side]
                for step in (-max(steps[axis], 1), max(steps[axis], 1)):
                    box[side] = min(max(was + step, 0), limits[axis])
                    moved = box[side] != was and box[axis] < box[axis + 2]
                    score = _score(scene, box[0], box[1], box[2], box[3], float(scores[index])) if moved else 0.0
                    if score > 0:
                        scores[index] = score
                        break
                    box[side] = was
            steps = (steps[0] // 2, steps[1] // 2)

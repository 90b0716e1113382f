"""What the bundled proposers share."""

from collections.abc import Callable

import numpy as np

import lowbench as lb

from . import _sizing
from ._kernels import Floats, Integers, kernel, warmed

Found = tuple[Integers, Floats]
"""Boxes as left, top, right, bottom, where the last two lie just outside, and their scores."""


def proposer(
    ctx: lb.Context, find: Callable[[lb.Image], Found], max_side: int, boxes: int, overlap: float
) -> lb.ProposeFn:
    """The best `boxes` that `find` gives at the working size, without those that overlap a better one too much."""
    _sizing.require_max_side(max_side)
    require_count("boxes", boxes)
    if not 0 < overlap <= 1:
        raise ValueError("overlap is an IoU, above 0 and at most 1")
    ctx.record(max_side=max_side, max_boxes=boxes)

    def propose(image: lb.Image) -> lb.Proposals:
        small = _sizing.within(image, max_side)
        xyxy, scores = best(find(small), boxes, overlap)
        return lb.Proposals(xyxy * np.tile(image.shape[1::-1], 2) / np.tile(small.shape[1::-1], 2), scores)

    return warmed(propose)


def require_count(name: str, count: int) -> None:
    if not 1 <= count <= 10_000:
        raise ValueError(f"{name} must be from 1 to 10,000")


def best(found: Found, most: int, overlap: float) -> Found:
    xyxy, scores = found
    order = np.argsort(-scores, kind="stable")
    kept = order[_suppress(xyxy[order].astype(np.float32), most, overlap)]
    return xyxy[kept], scores[kept]


@kernel
def _suppress(xyxy: Floats, most: int, overlap: float) -> Integers:
    table = np.empty((5, most), np.float32)
    left, top, right, bottom, area = table[0], table[1], table[2], table[3], table[4]
    kept, count, zero, limit = np.empty(most, np.int64), 0, np.float32(0), np.float32(overlap)
    for index in range(len(xyxy)):
        x0, y0, x1, y1 = xyxy[index]
        own, rivals = (x1 - x0) * (y1 - y0), 0
        for other in range(count):  # without an early exit, so that it is vectorised
            width = max(min(x1, right[other]) - max(x0, left[other]), zero)
            shared = width * max(min(y1, bottom[other]) - max(y0, top[other]), zero)
            rivals += shared > limit * (own + area[other] - shared)
        if not rivals:
            left[count], top[count], right[count], bottom[count], area[count], kept[count] = x0, y0, x1, y1, own, index
            count += 1
            if count == most:
                break
    return kept[:count]

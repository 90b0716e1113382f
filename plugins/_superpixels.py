"""Graph-based segmentation (Felzenszwalb and Huttenlocher 2004). scikit-image's takes longer than a proposer may."""

from collections.abc import Sequence

import cv2
import numpy as np

import lowbench as lb

from ._kernels import Floats, Integers, kernel

_STEPS_OF_A_LEVEL = 8
_WEIGHTS = 442 * _STEPS_OF_A_LEVEL  # the diagonal of the colour cube


def segment(image: lb.Image, blur: float, scale: float, least_pixels: Sequence[int]) -> list[Integers]:
    """For each of the rising `least_pixels`, a number from 0 for each pixel. A larger `scale` favours larger ones."""
    smooth = np.asarray(cv2.GaussianBlur(image.astype(np.float32), (0, 0), blur), np.float32)
    height, width = image.shape[:2]
    parent, size, unused = _merge(*_sorted_links(smooth), height, width, scale * _STEPS_OF_A_LEVEL)
    return [_absorb(parent, size, unused, width, least).reshape(height, width) for least in least_pixels]


@kernel
def _sorted_links(image: Floats) -> tuple[Integers, Integers]:
    """Link 2p ties pixel p to its right neighbour, and 2p + 1 to the one below. Also where each weight starts."""
    height, width = image.shape[:2]
    weights, starts = np.full(2 * height * width, _WEIGHTS, np.uint16), np.zeros(_WEIGHTS + 2, np.uint32)
    for down in range(2):
        for y in range(height - down):
            own, other, row = image[y], image[y + down, 1 - down :], weights[2 * y * width + down :: 2]
            for x in range(len(other)):
                red, green, blue = own[x, 0] - other[x, 0], own[x, 1] - other[x, 1], own[x, 2] - other[x, 2]
                row[x] = np.sqrt(red * red + green * green + blue * blue) * _STEPS_OF_A_LEVEL
    for weight in weights:
        starts[weight + 1] += 1
    starts[:] = np.cumsum(starts)
    free, links = starts.copy(), np.empty(len(weights), np.uint32)
    for link, weight in enumerate(weights):
        links[free[weight]] = link
        free[weight] += 1
    return links[: starts[_WEIGHTS]], starts


@kernel
def _root(parent: Integers, start: int) -> np.uint32:
    pixel = np.uint32(start)
    while parent[pixel] != pixel:
        parent[pixel] = parent[parent[pixel]]
        pixel = parent[pixel]
    return pixel


@kernel
def _merge(
    links: Integers, starts: Integers, height: int, width: int, scale: float
) -> tuple[Integers, Integers, Integers]:
    """The forest, each root's number of pixels, and the links that join different segments."""
    pixels = height * width
    parent, size = np.arange(pixels).astype(np.uint32), np.ones(pixels, np.uint32)
    tolerance, unused, count = np.full(pixels, scale, np.float32), np.empty_like(links), 0
    for weight in range(_WEIGHTS):
        for link in links[starts[weight] : starts[weight + 1]]:
            a, b = _root(parent, link >> 1), _root(parent, (link >> 1) + (width if link & 1 else 1))
            if a != b and weight <= min(tolerance[a], tolerance[b]):
                a, b = (a, b) if size[a] >= size[b] else (b, a)
                parent[b], size[a] = a, size[a] + size[b]
                tolerance[a] = weight + scale / size[a]
            elif a != b:
                unused[count], count = link, count + 1
    return parent, size, unused[:count]


@kernel
def _absorb(parent: Integers, size: Integers, links: Integers, width: int, least_pixels: int) -> Integers:
    """Join each small segment to its most similar neighbour, in place, and number the segments."""
    pixels = len(parent)
    for link in links:
        a, b = _root(parent, link >> 1), _root(parent, (link >> 1) + (width if link & 1 else 1))
        if a != b and min(size[a], size[b]) < least_pixels:
            parent[b], size[a] = a, size[a] + size[b]
    number, labels, count = np.full(pixels, -1, np.int32), np.empty(pixels, np.int32), 0
    for pixel in range(pixels):
        root = _root(parent, pixel)
        if number[root] < 0:
            number[root], count = count, count + 1
        labels[pixel] = number[root]
    return labels

"""A thin edge map for dark images, from the colour structure tensor (Di Zenzo 1986). Nothing in it is learned."""

import cv2
import numpy as np

import lowbench as lb

from ._kernels import Floats, kernel
from ._noise import OPPONENT

# Chosen on ExDark's training images. The detection rate changes little around them.
_TONE = (255 * (np.arange(256) / 255) ** 0.35).astype(np.float32)
_BLUR, _POOLING, _SURROUND = 1.3, 1.0, 12.0
_LEAST_CONTRAST, _HALF_STRENGTH = 4 / 3, 2.0

_COARSE = 4


def detect(image: lb.Image) -> tuple[Floats, Floats]:
    """Each pixel's strength from 0 to 1, and the angle across its edge from 0 to π."""
    smooth = cv2.GaussianBlur(cv2.transform(cv2.LUT(image, _TONE), OPPONENT), (0, 0), _BLUR)
    energy, cosine, sine = cv2.split(cv2.GaussianBlur(_tensor(np.asarray(smooth, np.float32)), (0, 0), _POOLING))
    magnitude = np.sqrt(energy + np.sqrt(cosine * cosine + sine * sine), dtype=np.float32)
    normal = np.asarray(cv2.phase(cosine, sine) / 2, np.float32)
    # Against its surroundings, so that a faint outline in a shadow counts, and a lamp's glare does not win.
    size = magnitude.shape[::-1]
    coarse = cv2.resize(magnitude, [-(-side // _COARSE) for side in size], interpolation=cv2.INTER_AREA)
    surround = cv2.resize(cv2.GaussianBlur(coarse, (0, 0), _SURROUND / _COARSE), size)
    return _thin(magnitude, normal, 2 * magnitude / (surround + magnitude.mean() + 1e-2)), normal


@kernel
def _tensor(image: Floats) -> Floats:
    """The gradient's energy, and the cosine and sine of twice its angle, summed over the channels."""
    height, width, _ = image.shape
    tensor = np.zeros((height, width, 3), np.float32)
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            xx = yy = xy = np.float32(0)
            for c in range(3):
                gx, gy = image[y, x + 1, c] - image[y, x - 1, c], image[y + 1, x, c] - image[y - 1, x, c]
                xx, yy, xy = xx + gx * gx, yy + gy * gy, xy + gx * gy
            tensor[y, x, 0], tensor[y, x, 1], tensor[y, x, 2] = xx + yy, xx - yy, xy + xy
    return tensor


@kernel
def _thin(magnitude: Floats, normal: Floats, contrast: Floats) -> Floats:
    strength = np.zeros_like(magnitude)
    for y in range(1, magnitude.shape[0] - 1):
        for x in range(1, magnitude.shape[1] - 1):
            if contrast[y, x] > _LEAST_CONTRAST:
                eighth = int(normal[y, x] * (4 / np.pi) + 0.5) & 3
                dx, dy = (1, 1, 0, -1)[eighth], (0, 1, 1, 1)[eighth]
                if magnitude[y + dy, x + dx] < magnitude[y, x] >= magnitude[y - dy, x - dx]:
                    strength[y, x] = contrast[y, x] / (contrast[y, x] + _HALF_STRENGTH)
    return strength

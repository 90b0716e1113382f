"""How noisy an image is."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import lowbench as lb

SIDE = 8
# Brightness and two colour differences. Orthonormal, so that white noise keeps its sigma in each.
OPPONENT = (np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])).astype(np.float32)
_WAVES = np.cos(np.pi * np.outer(np.arange(SIDE), np.arange(SIDE) + 0.5) / SIDE)
COSINES = (_WAVES / np.linalg.norm(_WAVES, axis=1, keepdims=True)).astype(np.float32)

_FREQUENCY = np.add.outer(np.arange(SIDE), np.arange(SIDE))
_LOWEST_NOISE_FREQUENCY = 6
_PATCHES = 4000
_LEAST_PATCHES = 16
_FLAT_SHARE = 0.25
_LEFT_BY_CLIPPING = 0.584
"""Of the standard deviation, where half of the noise is cut off, as it is on black."""


def level(sigma: float | None) -> Callable[[lb.Image], float]:
    """The given sigma for every image, or else each image's own."""
    if sigma is None:
        return estimate
    if not (sigma == 0 or 0.5 <= sigma <= 255):  # less is lost in rounding, and was meant for pixels from 0 to 1
        raise ValueError("sigma is on the scale of the pixels, from 0 to 255: give 0, or at least 0.5")
    return lambda image: sigma


def estimate(image: lb.Image) -> float:
    """Sigma from the high frequencies of the flattest patches, after Ponomarenko et al. (2007).

    The patches are chosen by their low frequencies, where white noise is independent of that in the high ones.
    """
    if min(image.shape[:2]) < SIDE:
        return 0.0
    step = int(np.sqrt(image.shape[0] * image.shape[1] / _PATCHES)) | 1  # odd, so as not to follow JPEG's blocks
    windows = sliding_window_view(image, (SIDE, SIDE, 3))[::step, ::step]
    patches = windows.reshape(-1, SIDE * SIDE, 3).astype(np.float32)
    energy = (COSINES @ (OPPONENT @ patches.transpose(0, 2, 1)).reshape(-1, 3, SIDE, SIDE) @ COSINES.T) ** 2
    noise = energy[:, 0, _FREQUENCY >= _LOWEST_NOISE_FREQUENCY].mean(axis=1)
    texture = energy[:, :, (_FREQUENCY > 0) & (_FREQUENCY < _LOWEST_NOISE_FREQUENCY)].mean(axis=(1, 2))
    colours = patches.mean(axis=1)
    headroom = np.minimum(colours, 255 - colours).min(axis=1)
    rounds = [0.0]
    for _ in range(4):  # clipping hides noise, and how near to black or white it starts depends on sigma
        usable = (headroom >= 2 * rounds[-1]) & (texture > 1e-3)
        if usable.sum() < _LEAST_PATCHES:
            break
        flat = usable & (texture <= np.quantile(texture[usable], _FLAT_SHARE))
        # Leaving the shadows out can leave only texture, which must not pass for ever more noise.
        most = rounds[1] / _LEFT_BY_CLIPPING if rounds[1:] else np.inf
        rounds.append(min(float(np.sqrt(noise[flat].mean())), most))
    return rounds[-1]

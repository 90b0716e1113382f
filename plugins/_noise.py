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


def level(sigma: float | None) -> Callable[[lb.Image], float]:
    """The given sigma for every image, or else each image's own."""
    if sigma is None:
        return estimate
    if not 0 <= sigma <= 255:
        raise ValueError("sigma is on the scale of the pixels, from 0 to 255")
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
    sigma = 0.0
    for _ in range(4):  # clipping hides noise, and how near to black or white it starts depends on sigma
        usable = (headroom >= 2 * sigma) & (texture > 1e-3)
        if usable.sum() < _LEAST_PATCHES:
            break
        sigma = float(np.sqrt(noise[usable & (texture <= np.quantile(texture[usable], _FLAT_SHARE))].mean()))
    return sigma

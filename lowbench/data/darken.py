"""A physical model of taking the same picture with less light."""

import numpy as np

from lowbench.plugin.outputs import Image

FULL_WELL_ELECTRONS = 4000
READ_NOISE_ELECTRONS = 2.0


def darken(image: Image, stops: float, rng: np.random.Generator) -> Image:
    """Undo the sRGB curve, cut the exposure by `stops`, add shot and read noise, redo the curve, quantise."""
    levels = np.arange(256) / 255
    linear = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    electrons = rng.poisson(linear[image] * FULL_WELL_ELECTRONS / 2**stops)
    signal = ((electrons + rng.normal(0, READ_NOISE_ELECTRONS, image.shape)) / FULL_WELL_ELECTRONS).clip(0, 1)
    encoded = np.where(signal <= 0.0031308, signal * 12.92, 1.055 * signal ** (1 / 2.4) - 0.055)
    return np.asarray((255 * encoded).round(), dtype=np.uint8)

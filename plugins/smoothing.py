"""OpenCV's classical denoisers."""

import numpy as np

import lowbench as lb

from . import _noise


def load_nlm(
    ctx: lb.Context, sigma: float | None = None, strength: float = 0.95, patch: int = 3, search: int = 21
) -> lb.ImageFn:
    """The filter's h is `strength` × `sigma`. `patch` and `search` are the sides of its two windows."""
    import cv2

    if strength <= 0 or not (0 < patch <= 15 and 0 < search <= 101 and patch % 2 and search % 2):
        raise ValueError("strength must be above 0, patch odd and at most 15, and search odd and at most 101")
    level = _noise.level(sigma)

    def denoise(image: lb.Image) -> lb.Image:
        if not (h := strength * level(image)):
            return image
        # Patches are compared in RGB, as by Buades et al. OpenCV's "coloured" variant goes through 8-bit Lab.
        return np.asarray(cv2.fastNlMeansDenoising(image, None, h, patch, search), np.uint8)

    return denoise


def load_bilateral(
    ctx: lb.Context, sigma: float | None = None, strength: float = 4.0, spread: float = 2.5
) -> lb.ImageFn:
    """The Gaussian over colours has the width `strength` × `sigma`, and that over pixels the width `spread`."""
    import cv2

    if strength <= 0 or not 0.5 <= spread <= 25:
        raise ValueError("strength must be above 0, and spread from 0.5 to 25 pixels")
    level, side = _noise.level(sigma), 2 * round(2 * spread) + 1

    def denoise(image: lb.Image) -> lb.Image:
        width = strength * level(image)
        return np.asarray(cv2.bilateralFilter(image, side, width, spread), np.uint8) if width else image

    return denoise


@lb.hookimpl
def lowbench_denoisers() -> list[lb.Denoiser]:
    return [
        lb.Denoiser(name, load, description=description, licence="Apache-2.0", requires=["cv2"], classical=True)
        for name, load, description in (
            ("nlm", load_nlm, "Non-local means (Buades et al. 2005)"),
            ("bilateral", load_bilateral, "The bilateral filter (Tomasi and Manduchi 1998)"),
        )
    ]

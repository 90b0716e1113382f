"""Classical enhancers that only change tones."""

from collections.abc import Callable
from typing import Any

import numpy as np

import lowbench as lb


def load_gamma(ctx: lb.Context, gamma: float = 0.5) -> lb.ImageFn:
    import cv2

    if gamma <= 0:
        raise ValueError("gamma must be above 0; values below 1 brighten")
    curve = (255 * (np.arange(256) / 255) ** gamma).round().astype(np.uint8)
    if ctx.device != "cpu":
        return ctx.batched(looking_up(curve))
    return lambda image: np.asarray(cv2.LUT(image, curve), np.uint8)


def looking_up(curve: lb.Image) -> Callable[[Any], Any]:
    """For batches on any device. The tensors bring torch along, so a run on a processor need not load it."""
    return lambda batch: batch.new_tensor(curve)[batch.int()]


def load_equalisation(ctx: lb.Context) -> lb.ImageFn:
    import cv2

    return _on_luma(cv2.equalizeHist)


def load_clahe(ctx: lb.Context, clip: float = 2.0, tiles: int = 8) -> lb.ImageFn:
    import cv2

    if clip <= 0 or not 1 <= tiles <= 256:
        raise ValueError("clip must be above 0, and tiles from 1 to 256")
    return _on_luma(cv2.createCLAHE(clip, (tiles, tiles)).apply)


def _on_luma(change: Callable[[lb.Image], Any]) -> lb.ImageFn:
    """Changing the three colours apart would shift the hues."""
    import cv2

    def enhance(image: lb.Image) -> lb.Image:
        ycrcb = cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb)
        ycrcb[..., 0] = change(np.ascontiguousarray(ycrcb[..., 0]))
        return np.asarray(cv2.cvtColor(ycrcb, cv2.COLOR_YCrCb2RGB), np.uint8)

    return enhance


@lb.hookimpl
def lowbench_enhancers() -> list[lb.Enhancer]:
    return [
        lb.Enhancer(name, load, description=description, licence="Apache-2.0", requires=["cv2"], classical=True)
        for name, load, description in (
            ("gamma", load_gamma, "A power curve on each channel"),
            ("he", load_equalisation, "Histogram equalisation of the luma"),
            ("clahe", load_clahe, "Contrast-limited adaptive histogram equalisation of the luma"),
        )
    ]

"""LIME (Guo, Li and Ling 2017): the image, divided by a smooth estimate of its illumination."""

import numpy as np

import lowbench as lb

from . import _sizing


def load(ctx: lb.Context, alpha: float = 0.15, gamma: float = 0.8, max_side: int = 1280) -> lb.ImageFn:
    """`alpha` smooths the illumination, which is estimated at no more than `max_side`. `gamma` brightens."""
    import cv2

    from . import _illumination, _kernels

    if not (0 <= alpha <= 10 and 0 <= gamma <= 2):
        raise ValueError("alpha must be from 0 to 10, and gamma from 0 to 2")
    _sizing.require_max_side(max_side)

    def enhance(image: lb.Image) -> lb.Image:
        brightest = np.maximum(np.maximum(image[..., 0], image[..., 1]), image[..., 2]).astype(np.float32)
        light = _illumination.refine(np.divide(_sizing.within(brightest, max_side), 255, dtype=np.float32), alpha)
        gain = cv2.resize(light.astype(np.float32), image.shape[1::-1]).clip(1e-3, 1) ** -gamma
        return np.asarray(cv2.multiply(image, cv2.merge([gain] * 3), dtype=cv2.CV_8U), np.uint8)

    return _kernels.warmed(enhance)


@lb.hookimpl
def lowbench_enhancers() -> list[lb.Enhancer]:
    description = "Illumination map estimation (Guo et al. 2017)"
    return [lb.Enhancer("lime", load, description=description, licence="Apache-2.0", classical=True)]

"""Multiscale retinex with colour restoration (Jobson, Rahman and Woodell 1997)."""

import numpy as np

import lowbench as lb


def load(
    ctx: lb.Context, small: float = 15, medium: float = 80, large: float = 250, alpha: float = 125, clip: float = 1
) -> lb.ImageFn:
    """The three surrounds are Gaussians with these sigmas. `clip` percent of each channel saturates at each end."""
    from scipy import fft

    if min(small, medium, large, alpha) <= 0 or not 0 <= clip < 50:
        raise ValueError("the three scales and alpha must be above 0, and clip a percentage below 50")
    sigmas = (small, medium, large)

    def enhance(image: lb.Image) -> lb.Image:
        height, width = image.shape[:2]
        log_share = np.log((image.sum(axis=2, dtype=np.float32) + 3) / np.float32(alpha))
        for channel in range(3):
            values = image[..., channel] + np.float32(1)
            # The cosine transform blurs with mirrored borders, at a cost that does not grow with sigma.
            spectrum, logs = fft.dctn(values, workers=ctx.threads), np.log(values)
            retinex = len(sigmas) * logs
            for sigma in sigmas:
                damped = spectrum * _gaussian(height, sigma)[:, None] * _gaussian(width, sigma)
                retinex -= np.log(np.maximum(fft.idctn(damped, overwrite_x=True, workers=ctx.threads), 1))
            restored = retinex * (logs - log_share)
            low, high = np.percentile(restored, (clip, 100 - clip)).tolist()
            if high - low > 1e-3:  # a plain channel holds only rounding errors, which must not be stretched
                image[..., channel] = ((restored - low) * (255 / (high - low))).clip(0, 255).round()
        return image

    return enhance


def _gaussian(size: int, sigma: float) -> np.ndarray:
    gain = np.exp(-0.5 * (np.pi * sigma * np.arange(size) / size) ** 2)
    return np.where(gain > 1e-9, gain, 0).astype(np.float32)  # subnormal numbers would slow the transform


@lb.hookimpl
def lowbench_enhancers() -> list[lb.Enhancer]:
    description = "Multiscale retinex with colour restoration (Jobson et al. 1997)"
    return [lb.Enhancer("msrcr", load, description=description, licence="Apache-2.0", classical=True)]

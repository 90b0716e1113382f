"""How close an enhanced image comes to the picture that it was darkened from."""

import numpy as np

from lowbench.plugin.outputs import Image

Fidelity = tuple[float, float]
"""PSNR in dB, and SSIM."""

_HIGHEST_PSNR = 100.0  # in place of infinity, for an identical image


def measure(image: Image, original: Image) -> Fidelity:
    """Over RGB. SSIM is that of Wang et al. (2004), with an 11 × 11 Gaussian window."""
    from skimage import metrics

    with np.errstate(divide="ignore"):
        psnr = metrics.peak_signal_noise_ratio(original, image, data_range=255)
    ssim = metrics.structural_similarity(
        original.astype(np.float32),
        image.astype(np.float32),
        data_range=255,
        channel_axis=2,
        gaussian_weights=True,
        use_sample_covariance=False,
    )
    return min(float(psnr), _HIGHEST_PSNR), float(ssim)

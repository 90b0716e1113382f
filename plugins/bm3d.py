"""Block matching and 3-D filtering."""

import math

import lowbench as lb


def load(ctx: lb.Context, sigma: float | None = None) -> lb.ImageFn:
    """`sigma` is the noise's standard deviation, from 0 to 255. By default it is estimated for each image."""
    from . import _bm3d, _kernels, _noise

    level = _noise.level(sigma)

    def noise_of(image: lb.Image) -> float:
        # A grey image has the same noise in each channel, and so all of it in the brightness.
        is_grey = sigma is not None and (image == image[..., :1]).all()
        return level(image) * (math.sqrt(3) if is_grey else 1)

    if not ctx.device.startswith("cuda"):
        return _kernels.warmed(lambda image: _bm3d.denoise(image, noise_of(image), ctx.threads))

    from . import _bm3d_tensors

    return ctx.batched(lambda batch: _bm3d_tensors.denoise_each(batch, noise_of))


@lb.hookimpl
def lowbench_denoisers() -> list[lb.Denoiser]:
    description = "Colour BM3D with both stages (Dabov et al. 2007)"
    return [lb.Denoiser("bm3d", load, description=description, licence="Apache-2.0", classical=True)]

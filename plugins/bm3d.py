"""Block matching and 3-D filtering."""

import lowbench as lb


def load(ctx: lb.Context, sigma: float | None = None) -> lb.ImageFn:
    """`sigma` is the noise's standard deviation, from 0 to 255. By default it is estimated for each image."""
    from . import _bm3d, _kernels, _noise

    level = _noise.level(sigma)

    def denoise(image: lb.Image) -> lb.Image:
        # A grey image has the same noise in each channel, and so all of it in the brightness.
        is_grey = sigma is not None and (image == image[..., :1]).all()
        return _bm3d.denoise(image, level(image) * (3**0.5 if is_grey else 1), ctx.threads)

    return _kernels.warmed(denoise)


@lb.hookimpl
def lowbench_denoisers() -> list[lb.Denoiser]:
    description = "Colour BM3D with both stages (Dabov et al. 2007)"
    return [lb.Denoiser("bm3d", load, description=description, licence="Apache-2.0", classical=True)]

"""Block matching and 3-D filtering."""

import lowbench as lb


def load(ctx: lb.Context, sigma: float | None = None) -> lb.ImageFn:
    """`sigma` is the noise's standard deviation, from 0 to 255. By default it is estimated for each image."""
    from . import _bm3d, _kernels, _noise

    level = _noise.level(sigma)
    return _kernels.warmed(lambda image: _bm3d.denoise(image, level(image), ctx.threads))


@lb.hookimpl
def lowbench_denoisers() -> list[lb.Denoiser]:
    description = "Colour BM3D with both stages (Dabov et al. 2007)"
    return [lb.Denoiser("bm3d", load, description=description, licence="Apache-2.0", classical=True)]

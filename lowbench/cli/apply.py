"""lowbench apply"""

from typing import Annotated

import typer

import lowbench
from lowbench.cli import options
from lowbench.cli.output import print_json


def apply(
    source: Annotated[str, typer.Argument(metavar="IN", help="An image, or a folder of them.")],
    out: Annotated[str, typer.Argument(metavar="OUT", help="An image file, or a folder for PNG files.")],
    enhancer: options.OneModel = None,
    denoiser: options.OneModel = None,
    denoise_first: options.DenoiseFirst = False,
    plugins: options.PluginFiles = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Write every output anew, whatever is there.")] = False,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    workers: options.Workers = 1,
    timeout: options.Timeout = None,
    as_json: options.Json = False,
) -> None:
    """Enhance or denoise an image or a folder.

    Stop it at any time: the same command writes only what is missing.
    """
    applied = lowbench.apply(
        source,
        out,
        enhancer=options.only("enhancer", enhancer),
        denoiser=options.only("denoiser", denoiser),
        denoise_first=denoise_first,
        plugins=plugins or (),
        overwrite=overwrite,
        seed=seed,
        device=device,
        workers=workers,
        timeout=timeout,
    )
    if as_json:
        print_json(applied)
    elif len(applied.files) == 1:
        print(f"Output: {applied.files[0]}")
    elif applied.files:
        print(f"Output: {len(applied.files):,} images in {out}")
    if applied.failures:
        raise typer.Exit(1)

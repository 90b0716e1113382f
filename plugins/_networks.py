"""What the bundled networks share: checkpoints that run no code, and images of any size."""

import itertools
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

import lowbench as lb

Network = Callable[[torch.Tensor], torch.Tensor]
"""From 1 × 3 × height × width, RGB in 0 to 1, to the same."""


def read_checkpoint(path: Path, device: str = "cpu") -> dict[str, Any]:
    """Tensors and plain containers only. Whatever else a pickle names is refused, and never imported or called."""
    if not path.is_file():
        raise ValueError(f"{path} is a folder; name the checkpoint in it")
    try:
        if path.suffix.lower() == ".safetensors":
            return safetensors.torch.load_file(path, device)
        with warnings.catch_warnings(action="ignore"):
            return dict(torch.load(path, map_location=device, weights_only=True))
    except Exception as error:
        # torch's own message goes on to recommend the unsafe way.
        named = re.search(r"GLOBAL (\S+)|(TorchScript)", str(error))
        cause = f"it holds pickled code ({named[1] or named[2]})" if named else "it is damaged, or another kind of file"
        raise ValueError(f"{path.name} is no plain checkpoint: {cause}. Save the model's state_dict() alone") from error


def on_images(network: Network, device: str) -> lb.ImageFn:
    @torch.inference_mode()
    def apply(image: lb.Image) -> lb.Image:
        # Channels last, as the image has them: convolutions are fastest so.
        output = network(torch.from_numpy(np.ascontiguousarray(image)).to(device)[None].permute(0, 3, 1, 2) / 255)
        if output.isnan().any():  # as bytes, it would pass for black
            raise ValueError("the network's output holds NaN")
        return output.mul(255).round_().clamp_(0, 255).to(torch.uint8)[0].permute(1, 2, 0).cpu().numpy()

    return apply


def tiled(function: lb.ImageFn, side: int, margin: int) -> lb.ImageFn:
    """At most `side`² pixels at a time, with a `margin` for context. Exact for a network that sees no further."""

    def spans(size: int) -> Iterator[tuple[slice, slice]]:
        """What each tile is given, and what is kept of that. The next tile writes over its far margin."""
        for start in range(0, max(size - 2 * margin, 1), side - 2 * margin):
            yield slice(start, start + side), slice(margin if start else 0, None)

    def apply(image: lb.Image) -> lb.Image:
        if image.shape[0] * image.shape[1] <= side**2:
            return function(image)
        output = np.empty_like(image)
        for rows, columns in itertools.product(*map(spans, image.shape[:2])):
            given, kept = zip(rows, columns, strict=True)
            output[given][kept] = function(image[given])[kept]
        return output

    return apply


def interlaced(function: lb.ImageFn, most_pixels: int) -> lb.ImageFn:
    """Every n-th row and column at a time, so that each pass sees the whole scene and none differs in exposure."""

    def apply(image: lb.Image) -> lb.Image:
        output, steps = np.empty_like(image), np.ones(2, int)
        while np.prod(sides := -(-np.array(image.shape[:2]) // steps)) > most_pixels:
            steps[np.argmin(np.where(sides > 1, steps, np.inf))] += 1
        for row, column in np.ndindex(*steps):
            part = np.s_[row :: steps[0], column :: steps[1]]
            output[part] = function(image[part])
        return output

    return apply

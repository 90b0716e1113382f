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

Network = Callable[[torch.Tensor], torch.Tensor]
"""From images × 3 × height × width to the same. A network itself has RGB in 0 to 1."""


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


def on_batches(network: Network) -> Network:
    """From uint8 to uint8."""

    @torch.inference_mode()
    def apply(batch: torch.Tensor) -> torch.Tensor:
        output = network(batch.contiguous(memory_format=torch.channels_last) / 255)
        if output.isnan().any():  # as bytes, it would pass for black
            raise ValueError("the network's output holds NaN")
        return output.mul(255).round_().clamp_(0, 255).to(torch.uint8)

    return apply


def tiled(function: Network, side: int, margin: int) -> Network:
    """At most `side`² pixels at a time, with a `margin` for context. Exact for a network that sees no further."""

    def spans(size: int) -> Iterator[tuple[slice, slice]]:
        """What each tile is given, and what is kept of that. The next tile writes over its far margin."""
        for start in range(0, max(size - 2 * margin, 1), side - 2 * margin):
            yield slice(start, start + side), slice(margin if start else 0, None)

    def apply(batch: torch.Tensor) -> torch.Tensor:
        if batch.shape[2] * batch.shape[3] <= side**2:
            return function(batch)
        output = torch.empty_like(batch)
        for rows, columns in itertools.product(*map(spans, batch.shape[2:])):
            given, kept = ((..., *each) for each in zip(rows, columns, strict=True))
            output[given][kept] = function(batch[given])[kept]
        return output

    return apply


def interlaced(function: Network, most_pixels: int) -> Network:
    """Every n-th row and column at a time, so that each pass sees the whole scene and none differs in exposure."""

    def apply(batch: torch.Tensor) -> torch.Tensor:
        output, steps = torch.empty_like(batch), np.ones(2, int)
        while np.prod(sides := -(-np.array(batch.shape[2:]) // steps)) > most_pixels:
            steps[np.argmin(np.where(sides > 1, steps, np.inf))] += 1
        for row, column in np.ndindex(*steps):
            part = np.s_[..., row :: int(steps[0]), column :: int(steps[1])]
            output[part] = function(batch[part])
        return output

    return apply

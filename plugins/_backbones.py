"""Pretrained timm networks, and their features for each picture, which are kept so that they are computed once."""

import contextlib
import hashlib
import math
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import PIL.Image
import timm
import torch
from numpy.typing import NDArray

import lowbench as lb

_BATCH = 16

Arrays = tuple[NDArray[np.float32], NDArray[np.float32]]
"""Pooled features and activation maps."""


class Backbone:
    def __init__(self, ctx: lb.Context, name: str) -> None:
        name = name.removeprefix("timm/")
        try:
            self.network: Any = _pretrained(name)
        except Exception as error:
            if ":" not in name and not timm.is_model(name):
                raise ValueError(f"timm has no model '{name}'") from error
            raise lb.NotReady(
                f"The weights of {name} could not be had: {str(error).strip().splitlines()[0]}"
            ) from error
        digest = hashlib.sha256()
        for tensor in self.network.state_dict().values():
            digest.update(tensor.contiguous().numpy().data)
        self.digest, self._ctx = digest.hexdigest(), ctx
        self.network.eval().to(ctx.device, memory_format=torch.channels_last)
        config = timm.data.resolve_model_data_config(self.network)
        self.size: tuple[int, int] = config["input_size"][1:]
        self._mean, self._std = (
            255 * torch.tensor(config[key], device=ctx.device)[:, None, None] for key in ("mean", "std")
        )

    def normalised(self, images: torch.Tensor) -> torch.Tensor:
        return ((images.to(self._ctx.device) - self._mean) / self._std).contiguous(memory_format=torch.channels_last)

    def features(self, pictures: Sequence[lb.Picture]) -> Arrays:
        """Of the whole image, squeezed to the network's size, so that no object is cropped away."""

        def squeezed(picture: lb.Picture) -> np.ndarray:
            return np.asarray(
                PIL.Image.fromarray(picture.image()).resize(self.size[::-1], PIL.Image.Resampling.BILINEAR)
            )

        parts = []
        with ThreadPoolExecutor(self._ctx.threads) as pool, torch.inference_mode():
            for start in range(0, len(pictures), _BATCH):
                images = torch.from_numpy(np.stack(list(pool.map(squeezed, pictures[start : start + _BATCH]))))
                maps = self.network.forward_features(self.normalised(images.permute(0, 3, 1, 2)))
                parts.append((self.network.forward_head(maps).cpu().numpy(), self._activation(maps).cpu().numpy()))
        return np.vstack([pooled for pooled, _ in parts]), np.vstack([maps for _, maps in parts])

    def kept_features(self, pictures: Sequence[lb.Picture]) -> Arrays:
        """Only while the weights are the pretrained ones."""
        way = (
            self.digest,
            self.size,
            timm.__version__,
            torch.__version__,
            self._ctx.device[:3],
            Path(__file__).read_bytes(),
        )
        folder = self._ctx.scratch / f"features-{hashlib.sha256(repr(way).encode()).hexdigest()[:16]}"
        folder.mkdir(exist_ok=True)
        if new := [picture for picture in pictures if not (folder / picture.key).exists()]:
            for picture, pooled, activation in zip(new, *self.features(new), strict=True):
                header = np.array(activation.shape, np.float32)
                (unfinished := folder / f".{os.getpid()}").write_bytes(
                    b"".join(map(np.ndarray.tobytes, (header, activation, pooled)))
                )
                unfinished.replace(folder / picture.key)
        rows = np.stack([np.frombuffer((folder / picture.key).read_bytes(), np.float32) for picture in pictures])
        height, width = map(int, rows[0, :2])
        return rows[:, 2 + height * width :], rows[:, 2 : 2 + height * width].reshape(-1, height, width)

    def _activation(self, maps: torch.Tensor) -> torch.Tensor:
        """The maximum over channels, wherever the network keeps those."""
        if maps.ndim == 4:
            return maps.amax(3 if getattr(self.network, "output_fmt", "NCHW") == "NHWC" else 1)
        side = math.isqrt(maps.shape[1] - getattr(self.network, "num_prefix_tokens", 0))
        return maps[:, -side * side :].amax(2).reshape(-1, side, side)


def _pretrained(name: str) -> Any:
    """From the Hub's cache where that has it. timm would ask the Hub each time."""
    with contextlib.suppress(OSError), mock.patch("huggingface_hub.constants.HF_HUB_OFFLINE", True):
        return timm.create_model(name, pretrained=True, num_classes=0)
    return timm.create_model(name, pretrained=True, num_classes=0)


_frozen: dict[tuple[str, str], Backbone] = {}


def frozen(ctx: lb.Context, name: str) -> Backbone:
    """One for all the classifiers of a process that differ only in their last layer."""
    if (name, ctx.device) not in _frozen:
        _frozen[name, ctx.device] = Backbone(ctx, name)
    return _frozen[name, ctx.device]

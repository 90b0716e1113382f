"""Models that take batches of tensors on the device, and the passage between those and arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from lowbench.plugin import outputs
from lowbench.plugin.outputs import BadOutput, Image

T = TypeVar("T")

Pixels = Any
"""An image between stages, height × width × 3: an array, or a tensor that has stayed on its device."""


@dataclass(frozen=True)
class Batched(Generic[T]):
    """What `load` returns to be given images of one size as a uint8 tensor, images × 3 × height × width.

    The function returns the same, or a list with the boxes of each image.
    """

    function: Callable[[Any], Any]
    device: str

    def __call__(self, image: Image) -> T:
        """For one array, as any other model is called."""
        output = self.function(stacked([image], self.device))[0]
        return as_array(output.permute(1, 2, 0)) if hasattr(output, "permute") else output  # type: ignore[return-value]


def as_array(image: Pixels) -> Image:
    return image if isinstance(image, np.ndarray) else np.ascontiguousarray(image.cpu().numpy())


def as_output(output: Any) -> outputs.Output:
    """Boxes as they are, and an image as an array."""
    return output if isinstance(output, outputs.Proposals) else as_array(output)


def stacked(images: Sequence[Pixels], device: str) -> Any:
    """A copy, since a model may write to its input. Channels come last in memory, where convolutions are fastest."""
    import torch

    if all(isinstance(each, np.ndarray) for each in images):
        return torch.from_numpy(np.stack(images)).to(device).permute(0, 3, 1, 2)
    tensors = [torch.tensor(each, device=device) if isinstance(each, np.ndarray) else each for each in images]
    return torch.stack(tensors).permute(0, 3, 1, 2)


def uploaded(image: Image, device: str) -> Pixels:
    """From pinned memory and on a stream of its own, so that the copy overlaps the model's work."""
    import torch

    on_gpu = device.startswith("cuda")
    if device.startswith("cuda:"):  # each thread starts on the first GPU, and would open a context there
        torch.cuda.set_device(device)
    staged = torch.empty(image.shape, dtype=torch.uint8, pin_memory=on_gpu)
    staged.numpy()[...] = image
    stream = torch.cuda.Stream(device) if on_gpu else None
    with torch.cuda.stream(stream):
        tensor = staged.to(device, non_blocking=on_gpu)
    if stream:
        stream.synchronize()
    return tensor


def wait_for(device: str) -> None:
    """Until the model's work is done, so that its time is its own and its input can be freed."""
    import torch

    if device.startswith("cuda"):
        torch.cuda.current_stream(device).synchronize()


def checked(kind: str, output: Any, shape: tuple[int, ...]) -> list[Any]:
    """Each image's own valid copy. `shape` is that of the batch."""
    import torch

    if kind in ("detector", "proposer"):
        if not isinstance(output, list | tuple) or len(output) != shape[0]:
            raise BadOutput(f"given {shape[0]} images, it must return a list with the boxes of each")
        return [outputs.checked(kind, each, ()) for each in output]
    if not isinstance(output, torch.Tensor) or output.shape != shape or output.dtype != torch.uint8:
        found = (
            f"{output.dtype} of {tuple(output.shape)}" if isinstance(output, torch.Tensor) else type(output).__name__
        )
        raise BadOutput(f"the batch must stay a uint8 tensor of the shape {shape}, but is {found}")
    return list(output.permute(0, 2, 3, 1).clone(memory_format=torch.contiguous_format))

"""What models return, and the checks that every output passes before it is used."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Image = NDArray[np.uint8]

MAX_BOXES = 100_000


class BadOutput(ValueError):
    """A model's output breaks the contract."""


@dataclass(init=False, eq=False)
class Proposals:
    """Boxes as left, top, right, bottom, in the pixels of the given image. Higher scores rank first."""

    xyxy: NDArray[np.float64]
    scores: NDArray[np.float64]

    def __init__(self, xyxy: ArrayLike, scores: ArrayLike) -> None:
        self.xyxy, self.scores = _numbers(xyxy, "xyxy"), _numbers(scores, "scores")
        if self.xyxy.size == 0:
            self.xyxy = self.xyxy.reshape(0, 4)
        if self.xyxy.ndim != 2 or self.xyxy.shape[1] != 4:
            raise BadOutput(f"xyxy must have the shape (n, 4), not {self.xyxy.shape}")
        if self.scores.shape != (len(self),):
            raise BadOutput(f"scores must have the shape ({len(self)},), not {self.scores.shape}")
        if len(self) > MAX_BOXES:
            raise BadOutput(f"{len(self):,} boxes are more than the limit of {MAX_BOXES:,} for one image")
        backwards = (self.xyxy[:, 2:] < self.xyxy[:, :2]).any(axis=1)
        if backwards.any():
            raise BadOutput(
                f"the box {self.xyxy[backwards][0].round(2).tolist()} ends before it starts: "
                "boxes are left, top, right, bottom (xyxy), not left, top, width, height (xywh)"
            )

    def __len__(self) -> int:
        return len(self.xyxy)


@dataclass(init=False, eq=False)
class Detections(Proposals):
    """Boxes as left, top, right, bottom, each with a score and the detector's own name for its class."""

    labels: list[str]

    def __init__(self, xyxy: ArrayLike, scores: ArrayLike, labels: Iterable[str]) -> None:
        super().__init__(xyxy, scores)
        if isinstance(labels, str):
            raise BadOutput("labels must be a list with one class name for each box, not one string")
        names = list(labels)
        for name in names:
            if not isinstance(name, str):
                raise BadOutput(f"labels must be class names such as 'car', not {name!r}")
        if len(names) != len(self):
            raise BadOutput(f"there must be one label for each box: {len(names)} for {len(self)}")
        self.labels = [str(name) for name in names]


Output = Image | Proposals


def checked(kind: str, output: object, shape: tuple[int, ...]) -> Output:
    """A valid copy of `output`. A copy, because a model may use its buffers again for the next image."""
    if kind == "detector":
        if not isinstance(output, Detections):
            raise BadOutput(f"a detector must return lowbench.Detections, not {type(output).__name__}")
        return Detections(output.xyxy, output.scores, output.labels)
    if kind == "proposer":
        if not isinstance(output, Proposals):
            raise BadOutput(f"a proposer must return lowbench.Proposals, not {type(output).__name__}")
        return Proposals(output.xyxy, output.scores)
    if not isinstance(output, np.ndarray):
        raise BadOutput(f"the image must be a NumPy array, not {type(output).__name__}")
    if output.shape != shape:
        raise BadOutput(f"the image must keep its shape {shape}, but has {output.shape}")
    if output.dtype != np.uint8:
        holds_nan = output.dtype.kind == "f" and np.isnan(output).any()
        raise BadOutput(
            f"the image must be uint8 from 0 to 255, not {output.dtype}" + (" with NaN" if holds_nan else "")
        )
    return np.array(output, order="C")


def _numbers(values: Any, name: str) -> NDArray[np.float64]:
    if hasattr(values, "detach"):  # a torch tensor, on any device
        values = values.detach().cpu().double().numpy()
    try:
        array = np.array(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise BadOutput(f"{name} must be an array of numbers: {error}") from None
    if not np.isfinite(array).all():
        raise BadOutput(f"{name} holds NaN or infinity")
    return array

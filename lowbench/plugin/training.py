"""What a trainer is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lowbench.plugin.outputs import Detections, Image

CHECKPOINT = "checkpoint.pt"


@dataclass(frozen=True)
class Picture:
    image: Callable[[], Image]
    """Reads the pixels anew on each call."""
    key: str
    """The same wherever the pixels are, so that what was computed from them can be kept."""


@dataclass(frozen=True)
class Example(Picture):
    """For classification it has one label, and no box."""

    xyxy: NDArray[np.float32]
    """Clipped to the image, and without crowd regions."""
    labels: NDArray[np.int64]
    """Indexes into the job's classes."""


@dataclass(frozen=True)
class Training:
    classes: list[str]
    examples: Sequence[Example]
    validation: Sequence[Example]
    """It may be empty."""
    folder: Path
    """For checkpoints and the result. After a kill, the same job is given the same folder."""
    seed: int
    from_scratch: bool
    """False asks for published weights to start from, where the trainer has any."""
    progress: Callable[..., None]
    """Call it with the steps done and the steps in all. That, or a call with nothing, shows that it has not hung."""
    score: Callable[[Callable[[Image], Detections]], NDArray[np.float64]]
    """Each class's AP50:95 for a detector on the validation images. NaN for a class without objects."""

    @property
    def checkpoint(self) -> Path:
        """A file that is deleted once the result is recorded."""
        return self.folder / CHECKPOINT


@dataclass(frozen=True)
class Features:
    """What a classifier makes of some pictures, with a row for each."""

    pooled: NDArray[np.float32]
    activation: NDArray[np.float32]
    """A coarse map over the whole image."""
    labels: list[str] | None = None
    """None for a backbone that was not trained on any classes here."""


@dataclass(frozen=True)
class Trained:
    """A registered detector or classifier, with its parameters. Paths among them lie in the job's folder."""

    model: str
    parameters: Mapping[str, bool | int | float | str | Path] = field(default_factory=dict)

"""What a trainer is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lowbench.plugin.outputs import Detections, Image

CHECKPOINT = "checkpoint.pt"


@dataclass(frozen=True)
class Example:
    image: Callable[[], Image]
    """Reads the pixels anew on each call."""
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
    progress: Callable[[int, int], None]
    """Call it with the steps done and the steps in all. It also tells lowbench that training has not hung."""
    score: Callable[[Callable[[Image], Detections]], NDArray[np.float64]]
    """Each class's AP50:95 for a detector on the validation images. NaN for a class without objects."""

    @property
    def checkpoint(self) -> Path:
        """A file that is deleted once the result is recorded."""
        return self.folder / CHECKPOINT


@dataclass(frozen=True)
class Trained:
    """A detector that some plugin registers, with its parameters. Paths among them lie in the job's folder."""

    model: str
    parameters: Mapping[str, bool | int | float | str | Path] = field(default_factory=dict)

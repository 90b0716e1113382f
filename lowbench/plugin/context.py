"""What a model's `load` is given."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from lowbench.common import downloads, folders
from lowbench.plugin.batches import Batched
from lowbench.plugin.specs import Weights

FULL_PRECISION = "float32"
PRECISIONS = (FULL_PRECISION, "bf16", "fp16")

Setting = bool | int | float | str | None


class Context:
    device: str
    """Where to compute, as torch names it: `cpu`, `cuda`, `cuda:1`, `mps`."""
    threads: int
    """This process's share of the cores."""
    seed: int
    """Set anew before each call, from the run's seed and the image."""
    rng: np.random.Generator
    """Seeded with `seed` before each call."""

    def __init__(
        self, device: str, threads: int, precision: str, weights: Weights | None, progress: downloads.OnProgress
    ) -> None:
        self.device, self.threads, self._precision = device, threads, precision
        self.seed, self.rng = 0, np.random.Generator(np.random.PCG64(0))
        self.dependencies: set[Path] = set()
        self.fetched: set[Path] = set()
        self.settings: dict[str, Setting] = {}
        self.labels: list[str] | None = None
        self._weights, self._progress = weights, progress

    @property
    def precision(self) -> str:
        """float32, bf16 or fp16. Reading it in `load` promises to compute so, and makes it part of the identity."""
        if self._precision != FULL_PRECISION:
            self.record(precision=self._precision)
        return self._precision

    def settle(self) -> None:
        """Loading is over. A model that asks for the precision only now gets the one that it is stored under."""
        if self.settings.get("precision") != self._precision:
            self._precision = FULL_PRECISION

    def batched(self, function: Callable[[Any], Any]) -> Batched[Any]:
        """Return this from `load`, and `function` is given batches on the device in place of one array."""
        return Batched(function, self.device)

    @property
    def weights(self) -> Path:
        """The verified file of the spec's `weights`."""
        if self._weights is None:
            raise ValueError("ctx.weights needs weights=lowbench.Weights(url, sha256) in the model's spec")
        return self.fetch(self._weights)

    @property
    def scratch(self) -> Path:
        """A folder for files that can be made again. All plugins share it."""
        folder = folders.cache() / "scratch"
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def fetch(self, weights: Weights) -> Path:
        """The verified file of any weights, downloaded on first use."""
        path = downloads.fetch(weights.url, weights.sha256, self._progress)
        self.fetched.add(path)
        return path

    def depends_on(self, path: str | os.PathLike[str]) -> None:
        """Make the content of a file or folder part of the model's identity."""
        self.dependencies.add(folders.absolute(path))

    def record(self, **settings: Setting) -> None:
        """Keep settings that shape the output, such as a cap on boxes, with each run."""
        for name, value in settings.items():
            if not isinstance(value, Setting):
                raise TypeError(f"the setting '{name}' must be a number, text, a boolean or None")
        self.settings |= settings

    def declare_labels(self, labels: Iterable[str]) -> None:
        """Give every class name that a detector can return, so that those it lacks can be reported."""
        self.labels = sorted({str(label) for label in labels})

    def progress(self, activity: str, done: int, total: int | None) -> None:
        """Show the bytes of a download. It also tells lowbench that the model has not hung."""
        self._progress(activity, done, total)

"""Scores that vary with the choice of test images and with the training seed, and sums and differences of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy import special

from lowbench.scoring.bootstrap import CONFIDENCE

Floats = NDArray[np.float64]


class Measured(msgspec.Struct, frozen=True):
    """One run's score on one set of images."""

    value: float
    errors: list[float] | None
    """Each resample's distance from their mean. All runs share the resamples. None where the images are too few."""
    degrees_of_freedom: float


@dataclass(frozen=True)
class Quantity:
    by_mix: Mapping[str, Floats]
    """The quantity is the sum, over mixes, of the mean over that mix's seeds."""
    errors: Floats | None
    degrees_of_freedom: float

    @classmethod
    def of(cls, mix: str, seeds: Sequence[Measured]) -> "Quantity":
        errors = [each.errors for each in seeds if each.errors is not None]
        return cls(
            {mix: np.array([each.value for each in seeds])},
            np.mean(errors, axis=0) if len(errors) == len(seeds) else None,
            min(each.degrees_of_freedom for each in seeds),
        )

    def __rmul__(self, factor: float) -> "Quantity":
        scaled = {mix: factor * values for mix, values in self.by_mix.items()}
        return Quantity(scaled, None if self.errors is None else factor * self.errors, self.degrees_of_freedom)

    def __add__(self, other: "Quantity") -> "Quantity":
        """Scores of one mix come from the same models, and so are added seed by seed."""
        by_mix = {
            mix: self.by_mix.get(mix, np.zeros(1)) + other.by_mix.get(mix, np.zeros(1))
            for mix in {**self.by_mix, **other.by_mix}
        }
        errors = None if self.errors is None or other.errors is None else self.errors + other.errors
        return Quantity(by_mix, errors, min(self.degrees_of_freedom, other.degrees_of_freedom))

    def __sub__(self, other: "Quantity") -> "Quantity":
        return self + -1.0 * other

    @property
    def value(self) -> float:
        return float(sum(values.mean() for values in self.by_mix.values()))

    @property
    def seeds(self) -> int:
        return min(map(len, self.by_mix.values()))

    def interval(self, family: int = 1) -> tuple[float, float] | None:
        """Welch's, over the images and each mix's seeds. With one seed, over the images alone.

        It holds at once with the others of a `family` of that size, by Bonferroni's rule.
        """
        if self.errors is None:
            return None
        parts = [(self.errors.var(ddof=1), self.degrees_of_freedom)]
        parts += [(own.var(ddof=1) / len(own), len(own) - 1) for own in self.by_mix.values() if len(own) > 1]
        variance, half = sum(part for part, _ in parts), 0.0
        if variance > 1e-24:
            freedom = variance**2 / max(sum(part**2 / freedom for part, freedom in parts), 1e-300)
            half = -float(special.stdtrit(min(freedom, 1e9), (1 - CONFIDENCE) / 2 / family) * variance**0.5)
        return self.value - half, self.value + half

    def verdict(self, family: int = 1) -> str | None:
        """Of a difference. One seed says nothing of what another training would give, and so gets none."""
        if self.seeds < 2 or (bounds := self.interval(family)) is None:
            return None
        return "better" if bounds[0] > 1e-12 else "worse" if bounds[1] < -1e-12 else "unclear"

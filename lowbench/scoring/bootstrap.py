"""Bayesian bootstrap intervals for scores, and for paired differences between them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import special

from lowbench.common import machine
from lowbench.scoring.evaluation import Evaluation, mean_of_defined
from lowbench.scoring.matching import Flags, Floats
from lowbench.scoring.precision import Weights

CONFIDENCE = 0.95
LEAST_IMAGES_IN_A_SLICE = 30
LEAST_IMAGES_OF_A_CLASS = 5

_LANES = 128
_WEIGHT_STEPS = 1024


@dataclass(frozen=True)
class Draws:
    """One metric on one set of images, for each class: as measured, and in each resample."""

    measured: Floats
    resampled: Floats
    holders: NDArray[np.int64]
    """How many photographs hold each class."""
    photographs: int

    def __sub__(self, other: "Draws") -> "Draws":
        return replace(self, measured=self.measured - other.measured, resampled=self.resampled - other.resampled)

    def of_class(self, label: int) -> "Draws":
        one = slice(label, label + 1)
        return Draws(self.measured[one], self.resampled[one], self.holders[one], self.photographs)

    @property
    def value(self) -> float | None:
        mean = float(mean_of_defined(self.measured))
        return None if np.isnan(mean) else mean

    @property
    def supported(self) -> Flags:
        return self.holders >= LEAST_IMAGES_OF_A_CLASS


@dataclass(frozen=True)
class Estimate:
    """A mean over some classes, with its uncertainty."""

    value: float
    se: float
    degrees_of_freedom: float
    deviations: Floats
    """Each resample's distance from their mean, in their standard deviations."""

    def interval(self, critical: float | None = None) -> tuple[float, float]:
        """`critical` is a normal quantile; by default that of one interval alone. Student's t widens it."""
        tail = (1 - CONFIDENCE) / 2 if critical is None else max(special.ndtr(-critical), 1e-12)
        half = -float(special.stdtrit(self.degrees_of_freedom, tail)) * self.se
        return self.value - half, self.value + half


class Bootstrap:
    def __init__(self, photograph: NDArray[np.int64], resamples: int, seed: int) -> None:
        """`photograph` numbers each image from 0. Copies of one photograph share a number, and so a weight."""
        self._photograph, self._resamples = photograph, resamples
        shape = (-(-resamples // _LANES), photograph.max(initial=0) + 1, _LANES)
        # Positive weights keep every class in every resample. Drawing images would often lose a rare one.
        drawn = np.random.default_rng(seed).standard_exponential(shape, np.float32) * _WEIGHT_STEPS + 1
        self._weights: Weights = np.take(drawn.clip(max=65535).astype(np.uint16), photograph, axis=1)

    def draw(
        self, evaluations: Sequence[Evaluation], slices: Sequence[Flags], by_size: int = 0
    ) -> list[list[dict[str, Draws]]]:
        """For each run, the headline metrics of each slice. The first `by_size` slices also get AP by size."""
        draws: list[list[dict[str, Draws]]] = [[{} for _ in slices] for _ in evaluations]
        tasks = [
            (draws[run][index], (evaluation, members, area))
            for index, members in enumerate(slices)
            for run, evaluation in enumerate(evaluations)
            for area in range(len(evaluation.areas) if index < by_size else 1)
        ]
        for (metrics, _), found in zip(
            tasks, machine.in_threads(lambda task: self._draw(*task[1]), tasks), strict=True
        ):
            metrics |= found
        return draws

    def _draw(self, evaluation: Evaluation, members: Flags, area: int) -> dict[str, Draws]:
        truth = evaluation.truth
        counted = members[truth.image] & evaluation.matches.counted[area]
        holds = np.zeros((evaluation.classes, len(members)), bool)
        holds[truth.label[counted], self._photograph[truth.image[counted]]] = True
        photographs = int(np.count_nonzero(np.bincount(self._photograph[members])))
        measured = evaluation.headline(members, evaluation.ones, area)
        holders = {1: holds.any(axis=0, keepdims=True).sum(axis=1), len(holds): holds.sum(axis=1)}
        return {
            name: Draws(measured[name][:, 0], values[:, : self._resamples], holders[len(values)], photographs)
            for name, values in evaluation.headline(members, self._weights, area).items()
        }


def is_too_thin(metric: str, draws: Draws) -> bool:
    """A class of one image is right or wrong in every resample, which would hide most of a balanced accuracy's noise.

    Nor can such a class be left out: a classifier gains on the other classes just by naming it less.
    """
    return metric == "balanced_accuracy" and bool(((draws.holders > 0) & ~draws.supported).any())


def of_score(metric: str, draws: Draws) -> Estimate | None:
    """Over every class that has objects."""
    return None if is_too_thin(metric, draws) else estimate(draws, draws.holders > 0)


def estimate(draws: Draws, classes: Flags) -> Estimate | None:
    """None where the slice is too small for an interval to be trusted, or none of the classes is well held."""
    if draws.photographs < LEAST_IMAGES_IN_A_SLICE or not (classes & draws.supported).any():
        return None
    resampled, held = draws.resampled[classes].astype(np.float64, copy=False), np.maximum(draws.holders[classes], 2)
    # The Bayesian bootstrap's variance of a mean of n is (n - 1) / (n + 1) of the unbiased estimate.
    centred = (resampled - resampled.mean(axis=1, keepdims=True)) * np.sqrt((held + 1) / (held - 1))[:, None]
    spread = centred.mean(axis=0)
    se, value = float(spread.std(ddof=1)), float(draws.measured[classes].mean())
    if se < 1e-12:
        return Estimate(round(value, 12), 0.0, np.inf, np.zeros_like(spread))
    variances = centred.var(axis=1)
    satterthwaite = variances.sum() ** 2 / (variances**2 / (held - 1)).sum()
    return Estimate(value, se, float(satterthwaite), spread / se)

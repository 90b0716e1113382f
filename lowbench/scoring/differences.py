"""Judges a family of paired differences together, so that a whole table's verdicts hold at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from lowbench.common.terms import Verdict
from lowbench.scoring import bootstrap
from lowbench.scoring.bootstrap import CONFIDENCE, Draws, Estimate
from lowbench.scoring.matching import Floats


@dataclass(frozen=True)
class Judgement:
    estimate: Estimate
    """Over the classes that enough images hold."""
    low: float
    high: float

    @property
    def verdict(self) -> Verdict:
        return "better" if self.low > 0 else "worse" if self.high < 0 else "unclear"


def judge(differences: Sequence[Draws], primary: Sequence[bool]) -> list[Judgement | None]:
    """A judgement for each difference that can bear one."""
    estimates = [bootstrap.estimate(each, each.supported) for each in differences]
    critical = _critical_values(
        *([e for e, first in zip(estimates, primary, strict=True) if e and first == tier] for tier in (True, False))
    )
    judgements: list[Judgement | None] = []
    for difference, estimate, is_primary in zip(differences, estimates, primary, strict=True):
        if estimate is None:
            judgements.append(None)
            continue
        # Thin classes cannot earn a verdict. But the interval reaches the difference over all classes,
        # so that a run is never called better while its score is lower.
        low, high = estimate.interval(critical[0 if is_primary else 1])
        overall = round(difference.value or 0.0, 12)
        judgements.append(Judgement(estimate, min(low, overall), max(high, overall)))
    return judgements


def _critical_values(primary: list[Estimate], others: list[Estimate]) -> tuple[float, float]:
    """Weighted max-T: in 95% of the resamples, no estimate strays more standard errors than its tier's value.

    The primary ones may use half of the 5%, so that the main question is not drowned by dozens of slices.
    """
    alone = -float(special.ndtri((1 - CONFIDENCE) / 2))
    first, rest = _largest_deviation(primary), _largest_deviation(others)
    level = (1 + CONFIDENCE) / 2 if others else CONFIDENCE
    for_primary = max(float(np.quantile(first, level, method="higher")), alone)
    for_others = np.quantile(np.where(first > for_primary, rest.max(), rest), CONFIDENCE, method="higher")
    return for_primary, max(float(for_others), alone)


def _largest_deviation(family: list[Estimate]) -> Floats:
    return np.max([np.abs(each.deviations) for each in family], axis=0) if family else np.zeros(1)

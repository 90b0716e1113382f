"""From a study's runs to a quantity for each mix, metric and condition."""

from collections.abc import Mapping, Sequence

import numpy as np
from sqlite_utils import Database

from lowbench.common import digests
from lowbench.common.memo import Memo
from lowbench.common.reporter import Reporter
from lowbench.data.dataset import Split
from lowbench.results import recording, scoring
from lowbench.scoring import bootstrap
from lowbench.scoring.matching import Flags
from lowbench.scoring.protocols import DEFAULT_RESAMPLES
from lowbench.store import runs
from lowbench.store.records import Board, Mix, Result
from lowbench.studies.findings import Row, Score
from lowbench.studies.quantities import Measured, Quantity

Grid = dict[str, dict[str, Quantity]]
"""By metric, then by condition."""
_Measures = dict[str, dict[str, Measured]]


class Measurer:
    def __init__(
        self, db: Database, split: Split, board: Board, conditions: Mapping[str, Flags], reporter: Reporter
    ) -> None:
        self._db, self._split, self._board, self._conditions, self._reporter = db, split, board, conditions, reporter
        self._sampler = bootstrap.Bootstrap(split.photographs, DEFAULT_RESAMPLES, 0)
        members = [(name, np.packbits(each).tobytes()) for name, each in conditions.items()]
        self._key = digests.of_value(recording.SCORING_REVISION, board.id, members, recording.slicing_of(split))

    def row(self, mix: Mix, results: Sequence[Result]) -> tuple[Row, Grid]:
        """`results` has one run for each seed."""
        seeds = list(map(self._measured, results))
        grid = {
            metric: {name: Quantity.of(mix.id, [each[metric][name] for each in seeds]) for name in conditions}
            for metric, conditions in seeds[0].items()
        }
        scores = {metric: {name: score(each) for name, each in own.items()} for metric, own in grid.items()}
        numbers = [result.origin.seed for result in results if result.origin]
        return Row(
            mix.name, mix.id, mix.share, mix.added, numbers, [each.run for each in results], scores, mix.shuffled
        ), grid

    def _measured(self, result: Result) -> _Measures:
        memo = Memo("study-scores", (result.run, self._key), _Measures)
        if known := memo.get():
            return known
        self._reporter.status(f"Resampling {result.name}")
        stored = runs.predictions_of(self._db, result.run)
        evaluation = scoring.evaluate(stored, self._split.dataset.map_labels(stored.names), self._split, self._board)
        [drawn] = self._sampler.draw([evaluation], list(self._conditions.values()), len(self._conditions))
        found: _Measures = {}
        for condition, metrics in zip(self._conditions, drawn, strict=True):
            for metric, draws in metrics.items():
                if draws.value is not None:
                    estimate = bootstrap.of_score(metric, draws)
                    errors = (estimate.deviations * estimate.se).tolist() if estimate else None
                    freedom = estimate.degrees_of_freedom if estimate else 0.0
                    found.setdefault(metric, {})[condition] = Measured(draws.value, errors, freedom)
        return memo.put(found)


def score(quantity: Quantity) -> Score:
    bounds = quantity.interval()
    low, high = (max(bounds[0], 0.0), min(bounds[1], 1.0)) if bounds else (None, None)
    [by_seed] = quantity.by_mix.values()
    return Score(quantity.value, low, high, by_seed.tolist())


def difference(quantity: Quantity, family: int) -> Score:
    low, high = quantity.interval(family) or (None, None)
    return Score(quantity.value, low, high, verdict=quantity.verdict(family))

"""Drops the digits that no score depends on, which are most of a file of predictions."""

from dataclasses import replace

import numpy as np

from lowbench.data.dataset import Split
from lowbench.results import scoring
from lowbench.scoring.matching import Matches
from lowbench.scoring.protocols import DEFAULT_SCORE_THRESHOLD
from lowbench.store.predictions import Stored
from lowbench.store.records import Result

_DIGITS_OF_BOXES, _DIGITS_OF_SCORES = (1, 2, 4), range(12, 3, -1)


def shortest(stored: Stored, result: Result, split: Split) -> Stored:
    """The boxes of the board's classes. Each still has the same outcome, and the same place in the order."""
    are_proposals = result.board.task == "proposal"
    rows = np.array([are_proposals or name in result.mapping for name in stored.names], bool)[stored.label]
    kept = replace(stored, **{name: getattr(stored, name)[rows] for name in ("image", "xywh", "score", "label")})

    def matches(xywh: np.ndarray) -> Matches:
        return scoring.evaluate(replace(kept, xywh=xywh), result.mapping, split, result.board).matches

    exact, xywh, unsettled = matches(kept.xywh), kept.xywh.copy(), np.ones(len(split.samples), bool)
    for digits in (0,) * are_proposals + _DIGITS_OF_BOXES:  # whole pixels would move detectors' kinds of error
        found = matches(rounded := kept.xywh.round(digits))
        differs = ((found.hits != exact.hits) | (found.ignored != exact.ignored)).any(axis=0)
        is_same = np.bincount(exact.image[differs], minlength=len(unsettled)) == 0
        settled = (unsettled & is_same)[kept.image]
        xywh[settled], unsettled = rounded[settled], unsettled & ~is_same
    return replace(kept, xywh=xywh, score=_short_scores(kept.score))


def _short_scores(scores: np.ndarray) -> np.ndarray:
    """Each with the fewest digits that keep it nearer to itself than to any other score, or to the threshold."""
    values, places = np.unique(np.append(scores, DEFAULT_SCORE_THRESHOLD), return_inverse=True)
    gaps = np.diff(values, prepend=-np.inf, append=np.inf)
    room, short = np.minimum(gaps[:-1], gaps[1:]) / 3, values
    for digits in _DIGITS_OF_SCORES:
        short = np.where(np.abs((rounded := values.round(digits)) - values) < room, rounded, short)
    return short[places[:-1]]

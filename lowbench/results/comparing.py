"""Matches and resamples stored runs for a comparison, and explains what changed between two."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlite_utils import Database

from lowbench.common import machine
from lowbench.data.dataset import Split, leading_slices
from lowbench.results import judging, scoring
from lowbench.results.comparisons import Change, Comparison, ErrorKind, Explanation
from lowbench.results.pairing import Pair
from lowbench.results.resamples import WHOLE, Resampled
from lowbench.scoring import bootstrap, errors
from lowbench.scoring.evaluation import Evaluation
from lowbench.store import runs
from lowbench.store.records import Result


@dataclass(frozen=True)
class Settings:
    resamples: int
    seed: int
    score_threshold: float


def compare(db: Database, split: Split, pairs: Sequence[Pair], settings: Settings, in_full: bool) -> list[Comparison]:
    """`in_full` takes every slice, class and size, and says why. Otherwise only the first attribute's slices."""
    results = list({result.run: result for pair in pairs for result in pair}.values())
    slices = {name: split.slices[name] for name in (split.slices if in_full else leading_slices(split.slices))}
    members = [np.ones(len(split.samples), bool), *slices.values()]
    sampler = bootstrap.Bootstrap(split.photographs, settings.resamples, settings.seed)

    draws: dict[str, Resampled] = {}
    explanation = None
    for start in range(0, len(results), 2):  # two at a time, to bound memory
        batch = results[start : start + 2]
        evaluations = [evaluation(db, result, split) for result in batch]
        for result, drawn in zip(batch, sampler.draw(evaluations, members, in_full), strict=True):
            draws[result.run] = dict(zip([WHOLE, *slices], drawn, strict=True))
        if in_full:
            explanation = _explain(evaluations[0], evaluations[-1], split, settings.score_threshold)
    sizes = {name: int(each.sum()) for name, each in slices.items()}
    return judging.comparisons(pairs, draws, sizes, settings.seed, explanation)


def evaluation(db: Database, result: Result, split: Split) -> Evaluation:
    stored = runs.predictions_of(db, result.run)
    return scoring.evaluate(stored, result.mapping, split, result.board)


def _explain(a: Evaluation, b: Evaluation, split: Split, threshold: float) -> Explanation:
    are_detectors = a.protocol.task == "detection"
    table = errors.changes(a, b, threshold if are_detectors else -np.inf)

    def named(images: list[int]) -> dict[str, Change]:
        return {split.samples[image].name: Change(*table[:, image].tolist()) for image in images}

    kinds = {}
    if are_detectors:
        shares_a, shares_b = machine.in_threads(lambda each: errors.error_shares(each, threshold), (a, b))
        kinds = {
            kind: ErrorKind(own.count, shares_b[kind].count, own.cost, shares_b[kind].cost)
            for kind, own in shares_a.items()
        }
    total = Change(*table.sum(axis=1).tolist())
    return Explanation(threshold if are_detectors else None, total, kinds, *map(named, errors.extremes(table)))

"""Compares runs on one board, pair by pair, with intervals that hold for the whole table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlite_utils import Database

from lowbench.common import machine
from lowbench.data.dataset import Split
from lowbench.results import scoring
from lowbench.results.comparisons import Change, Comparison, Difference, ErrorKind, Explanation, Family, Group, Named
from lowbench.results.pairing import Pair
from lowbench.scoring import bootstrap, differences, errors
from lowbench.scoring.bootstrap import LEAST_IMAGES_IN_A_SLICE, LEAST_IMAGES_OF_A_CLASS, Draws
from lowbench.scoring.evaluation import Evaluation
from lowbench.scoring.protocols import PROTOCOLS
from lowbench.store import predictions, runs
from lowbench.store.records import Board, Result

_IMAGES_LISTED = 5


@dataclass(frozen=True)
class Settings:
    resamples: int
    seed: int
    score_threshold: float


@dataclass(frozen=True)
class _Cell:
    pair: int
    section: str
    row: str
    metric: str
    a: Draws
    b: Draws


def compare(db: Database, split: Split, pairs: Sequence[Pair], settings: Settings, in_full: bool) -> list[Comparison]:
    """`in_full` takes every slice, class and size, and says why. Otherwise only the first attribute's slices."""
    board, results = pairs[0][0].board, {result.run: result for pair in pairs for result in pair}
    protocol = PROTOCOLS[board.protocol]
    attribute = next(iter(split.slices), "").partition("=")[0]
    slices = {name: each for name, each in split.slices.items() if in_full or name.startswith(f"{attribute}=")}
    members = [np.ones(len(split.samples), bool), *slices.values()]
    sampler = bootstrap.Bootstrap(split.photographs, settings.resamples, settings.seed)

    draws: dict[str, list[dict[str, Draws]]] = {}
    explanation = None
    listed = list(results.values())
    for start in range(0, len(listed), 2):  # two at a time, to bound memory
        batch = listed[start : start + 2]
        evaluations = [_evaluation(db, result, split) for result in batch]
        draws |= zip([result.run for result in batch], sampler.draw(evaluations, members, in_full), strict=True)
        if in_full:
            explanation = _explain(evaluations[0], evaluations[-1], split, settings.score_threshold)

    cells = []
    for number, (a, b) in enumerate(pairs):
        (whole_a, *slices_a), (whole_b, *slices_b) = draws[a.run], draws[b.run]
        cells += [_Cell(number, "overall", "", metric, whole_a[metric], whole_b[metric]) for metric in whole_a]
        for name, first, second in zip(slices, slices_a, slices_b, strict=True):
            metrics = protocol.headline if in_full else [protocol.slice_metric]
            cells += [_Cell(number, "slices", name, metric, first[metric], second[metric]) for metric in metrics]
        for label, name in enumerate(board.classes if in_full and board.task == "detection" else ()):
            for metric in protocol.headline:
                own = (each[metric].of_class(label) for each in (whole_a, whole_b))
                cells.append(_Cell(number, "classes", name, metric, *own))
    primary = [cell.section == "overall" and cell.metric in protocol.headline for cell in cells]
    judgements = [None] * len(cells) if board.demo else differences.judge([c.b - c.a for c in cells], primary)
    judgements = [None if bootstrap.is_too_thin(c.metric, c.a) else j for c, j in zip(cells, judgements, strict=True)]

    scope = "overall, by size, by slice and by class" if in_full else "for this model"
    family = Family(f"all differences {scope}", sum(map(bool, judgements)), settings.resamples, settings.seed)
    tables: list[dict[str, dict[str, Group]]] = [{"overall": {}, "slices": {}, "classes": {}} for _ in pairs]
    for cell, judgement in zip(cells, judgements, strict=True):
        images = int(cell.a.holders[0] if cell.section == "classes" else slices.get(cell.row, members[0]).sum())
        group = tables[cell.pair][cell.section].setdefault(cell.row, Group(images, {}))
        group.metrics[cell.metric] = _difference(cell, judgement, board)
    return [
        Comparison(
            a=Named(a.run, a.name),
            b=Named(b.run, b.name),
            model=pairs[0][0].stages[-1].label,
            board=board,
            images=len(split.samples),
            metrics=table["overall"][""].metrics,
            slices=table["slices"],
            classes=table["classes"],
            family=family,
            explanation=explanation,
            warnings=[f"{each.name} was trained on images of this split." for each in (a, b) if each.trained_on_images],
        )
        for (a, b), table in zip(pairs, tables, strict=True)
    ]


def _evaluation(db: Database, result: Result, split: Split) -> Evaluation:
    pipeline, images = runs.inputs(db, result.run)
    stored = predictions.load(db, pipeline, [key for _, key in images])
    return scoring.evaluate(stored, result.mapping, split, result.board)


def _difference(cell: _Cell, judgement: differences.Judgement | None, board: Board) -> Difference:
    a, b, draws = cell.a.value, cell.b.value, cell.a
    delta = None if a is None or b is None else b - a
    if judgement is None:
        if board.demo or delta is None:
            reason = "demo data" if board.demo else "no objects"
        elif draws.photographs < LEAST_IMAGES_IN_A_SLICE:
            reason = f"under {LEAST_IMAGES_IN_A_SLICE} images"
        elif bootstrap.is_too_thin(cell.metric, draws):
            reason = f"a class in under {LEAST_IMAGES_OF_A_CLASS} images"
        else:
            reason = f"{'' if cell.section == 'classes' else 'every class '}in under {LEAST_IMAGES_OF_A_CLASS} images"
        return Difference(a, b, delta, no_verdict=reason)
    left_out = [board.classes[label] for label in np.flatnonzero((draws.holders > 0) & ~draws.supported)]
    estimate = judgement.estimate
    return Difference(
        a, b, delta, judgement.low, judgement.high, judgement.verdict, estimate.se, estimate.value, left_out
    )


def _explain(a: Evaluation, b: Evaluation, split: Split, threshold: float) -> Explanation:
    are_detectors = a.protocol.task == "detection"
    table = errors.changes(a, b, threshold if are_detectors else -np.inf)
    benefit = np.array([1, -1, -1, 1][: len(table)]) @ table

    def most(amounts: np.ndarray) -> dict[str, Change]:
        ranked = np.argsort(-amounts, kind="stable")[:_IMAGES_LISTED]
        return {split.samples[image].name: Change(*table[:, image].tolist()) for image in ranked if amounts[image] > 0}

    kinds = {}
    if are_detectors:
        shares_a, shares_b = machine.in_threads(lambda each: errors.error_shares(each, threshold), (a, b))
        kinds = {
            kind: ErrorKind(own.count, shares_b[kind].count, own.cost, shares_b[kind].cost)
            for kind, own in shares_a.items()
        }
    total = Change(*table.sum(axis=1).tolist())
    return Explanation(threshold if are_detectors else None, total, kinds, most(benefit), most(-benefit))

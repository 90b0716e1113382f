"""Scores a pipeline's stored predictions against a split's labels. Importing this imports Numba."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lowbench.common.terms import Metrics
from lowbench.data import statistics
from lowbench.data.dataset import OBJECT, Split, pack
from lowbench.results import resamples
from lowbench.scoring import bootstrap, errors
from lowbench.scoring.evaluation import Evaluation, Scores
from lowbench.scoring.matching import Flags, Predicted, Truth
from lowbench.scoring.protocols import DEFAULT_RESAMPLES, PROTOCOLS
from lowbench.store.predictions import WHOLE_IMAGE, Stored
from lowbench.store.records import (
    Board,
    ClassResult,
    Definition,
    Diagnosis,
    Interval,
    Scored,
    SliceResult,
    Timing,
)


def evaluate(stored: Stored, mapping: dict[str, str], split: Split, board: Board) -> Evaluation:
    objects, images = split.objects, split.object_images
    if board.task == "classification":
        objects, images = _whole_images(split)
    labels = _indexes(split.dataset.classes, board.classes)[objects["label"]]
    kept = labels >= 0
    truth = Truth(images[kept], labels[kept], *(objects[name][kept] for name in ("xywh", "area", "crowd")))
    labels = stored.label
    if board.task != "proposal":
        labels = _indexes([mapping.get(name) for name in stored.names], board.classes)[labels]
    rows = np.flatnonzero(labels >= 0) if (labels < 0).any() else slice(None)
    predicted = Predicted(stored.image[rows], labels[rows], stored.xywh[rows], stored.score[rows])
    return Evaluation(truth, predicted, len(split.samples), len(board.classes), PROTOCOLS[board.protocol])


def _whole_images(split: Split) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """To the matcher, an image's class is one object, and a classifier's answer a box in the same place."""
    labels = _indexes([sample.label for sample in split.samples], split.dataset.classes)
    objects = pack([(label, *WHOLE_IMAGE) for label in labels[labels >= 0].tolist()])
    return np.frombuffer(objects, OBJECT), np.flatnonzero(labels >= 0).astype(np.int32)


def whole_and_slices(split: Split) -> list[Flags]:
    return [np.ones(len(split.samples), bool), *split.slices.values()]


def mapping_of(stored: Stored, definition: Definition, split: Split, board: Board) -> dict[str, str]:
    labels = {*(definition.stages[-1].labels or ()), *stored.names} if board.task != "proposal" else ()
    return {label: target for label, target in split.dataset.map_labels(labels).items() if target in board.classes}


def score(
    stored: Stored, definition: Definition, split: Split, board: Board, score_threshold: float, scored_with: str
) -> Scored:
    mapping = mapping_of(stored, definition, split, board)
    unnamed = [name for name in board.classes if name not in mapping.values() and board.task != "proposal"]
    evaluation, members = evaluate(stored, mapping, split, board), whole_and_slices(split)
    draws: list[dict[str, bootstrap.Draws]] = [{} for _ in members]
    if not board.demo:
        sampler = bootstrap.Bootstrap(split.photographs, DEFAULT_RESAMPLES, 0)
        [draws] = sampler.draw([evaluation], members)
    whole, *rest = (
        _slice_result(scores, _fidelity(stored, images), drawn, board)
        for images, scores, drawn in zip(members, evaluation.scores(members, score_threshold), draws, strict=True)
    )
    stages = ["decode", *(stage.name for stage in definition.stages)]
    timings = [
        Timing(stage, hardware, len(rows), seconds)
        for hardware, rows in stored.seconds.items()
        for stage, seconds in zip(stages, np.mean(rows, axis=0).tolist(), strict=False)  # none where it ran elsewhere
    ]
    slices = dict(zip(split.slices, rest, strict=True))
    diagnosis = _diagnosis(evaluation, split, board, score_threshold)
    packed = resamples.pack(draws[0], dict(zip(split.slices, draws[1:], strict=True)), evaluation.protocol)
    return Scored(whole, slices, mapping, unnamed, timings, score_threshold, scored_with, diagnosis, packed)


def _diagnosis(evaluation: Evaluation, split: Split, board: Board, score_threshold: float) -> Diagnosis:
    crowding = statistics.of_split(split).by_number_of_objects()
    if board.task != "detection":
        return Diagnosis(crowding)
    curves = {name: evaluation.precision_curve(label) for label, name in enumerate(board.classes)}
    return Diagnosis(
        crowding,
        {kind: (each.count, each.cost) for kind, each in errors.error_shares(evaluation, score_threshold).items()},
        {name: curve.round(4).tolist() for name, curve in curves.items() if curve is not None},
    )


def _slice_result(scores: Scores, extras: Metrics, draws: dict[str, bootstrap.Draws], board: Board) -> SliceResult:
    by_class = {
        name: ClassResult(
            own.objects,
            own.detections,
            own.false_positives,
            own.metrics,
            _intervals({m: each.of_class(label) for m, each in draws.items()}),
        )
        for label, (name, own) in enumerate(zip(board.classes, scores.classes, strict=False))  # only detectors have any
    }
    return SliceResult(
        scores.images, scores.objects, scores.metrics | extras, _intervals(draws), by_class, scores.curves
    )


def _intervals(draws: dict[str, bootstrap.Draws]) -> dict[str, Interval]:
    found = {}
    for metric, each in draws.items():
        if estimate := bootstrap.of_score(metric, each):
            low, high = estimate.interval()
            found[metric] = Interval(estimate.se, max(low, 0.0), min(high, 1.0))
    return found


def _fidelity(stored: Stored, members: Flags) -> Metrics:
    psnr, ssim = stored.fidelity[members].mean(axis=0).tolist()
    return {} if np.isnan(psnr) else {"psnr": psnr, "ssim": ssim}


def _indexes(names: Sequence[str | None], class_set: list[str]) -> NDArray[np.int32]:
    places = {name: index for index, name in enumerate(class_set)}
    return np.array([places.get(name or "", -1) for name in names], np.int32)

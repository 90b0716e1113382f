"""Scoring predictions that were made elsewhere."""

import dataclasses
import re
from collections.abc import Iterable
from pathlib import Path

import msgspec
from sqlite_utils import Database

from lowbench.api import leaderboards, mixing, opening
from lowbench.api.arguments import PathLike, require_score_threshold, require_seed
from lowbench.common import folders
from lowbench.common.errors import LowbenchError, some
from lowbench.common.reporter import Reporter
from lowbench.data import coco_names, prediction_files, prediction_lookup
from lowbench.data.dataset import Split
from lowbench.results import importing, training
from lowbench.results.recording import Recorder
from lowbench.scoring.protocols import DEFAULT_SCORE_THRESHOLD
from lowbench.store import database, datasets, runs
from lowbench.store.predictions import NO_CLASS
from lowbench.store.records import ELSEWHERE, Origin, Result
from lowbench.studies.mixing import splits_of

_LONGEST_NAME = 200


class ScoredFile(Result, frozen=True, kw_only=True):
    images_outside_split: int
    """Images that the file has predictions for, and that were left out."""
    images_without_predictions: int
    """Images of the split that count as empty."""
    dropped_labels: list[str]
    """Labels that are none of the dataset's classes."""


def score(
    predictions: PathLike,
    dataset: str,
    *,
    name: str,
    split: PathLike | None = None,
    classes: PathLike | None = None,
    images_by: str | None = None,
    mix: str | None = None,
    trainer: str | None = None,
    seed: int = 0,
    only_classes: str | Iterable[str] = (),
    protocol: str | None = None,
    score_threshold: float = DEFAULT_SCORE_THRESHOLD,
    control: str | None = None,
    trained_on: str | Iterable[str] = (),
    quiet: bool = False,
) -> ScoredFile:
    """Enter COCO results, Scalabel JSON or a folder of YOLO text files as a run. The arguments are the command's."""
    if not name.strip() or len(name) > _LONGEST_NAME or not name.isprintable():
        raise LowbenchError(f"A run's name must be one line of at most {_LONGEST_NAME} characters.")
    if images_by not in (None, "id", "name"):
        raise LowbenchError(f"Images are named by id or by name, not by '{images_by}'.")
    if not mix and (trainer or seed):
        raise LowbenchError("--trainer and --seed place predictions in a study, and need --mix.")
    require_score_threshold(score_threshold)
    require_seed(seed)
    with Reporter(quiet) as reporter, database.opened() as db:
        sources = opening.training_sources(db, trained_on, reporter)
        scored_on = opening.open_split(db, dataset, split, reporter)
        boards = opening.boards_for(scored_on, only_classes, protocol)
        origin = _origin(db, mix, scored_on, trainer, name.strip(), seed, reporter) if mix else None

        reporter.status(f"Reading {Path(predictions).name}")
        parsed = prediction_files.parse(folders.absolute(predictions))
        if boards.protocol.task == "proposal":
            parsed = dataclasses.replace(parsed, label=[NO_CLASS] * len(parsed.label))
        hints = prediction_lookup.Hints(None if classes is None else str(classes), images_by, bool(split))
        placed = prediction_lookup.place(parsed, scored_on, hints)
        del parsed
        mapping = scored_on.dataset.map_labels(placed.names)
        board = boards.for_detector(placed.vocabulary or coco_names.vocabulary_of(placed.names, mapping))
        control = _control(db, control, name.strip(), origin, board.id)
        dropped = sorted(set(placed.names) - mapping.keys()) if board.task == "detection" else []
        if dropped and not mapping:
            known = some(scored_on.dataset.classes, 12)
            raise LowbenchError(f"None of the labels ({some(placed.names, 5)}) is a class of {dataset}: {known}.")

        entrant = importing.store(db, name.strip(), placed, scored_on, origin)
        if sources is not None:
            datasets.declare(db, training.declaration_key(entrant.definition.stages[0]), sources)
        recorder = Recorder(db, scored_on.dataset, reporter)
        run = recorder.record(entrant, scored_on, board, control, score_threshold)
        runs.take_over_as_control(db, run)
        if origin and any(each.origin == origin and each.run != run for each in runs.load(db, brief=True)):
            reporter.say(
                f"In a study, this replaces seed {seed} of {origin.trainer} on {origin.mix}. "
                "Another training needs another --seed."
            )
        opening.refresh_runs(db, recorder)
        leaderboards.refresh(db)
        return ScoredFile(
            **msgspec.structs.asdict(runs.load(db, [run])[0]),
            images_outside_split=placed.images_outside,
            images_without_predictions=len(scored_on.samples) - len(set(placed.image.tolist())),
            dropped_labels=dropped,
        )


def _origin(
    db: Database, reference: str, split: Split, trainer: str | None, name: str, seed: int, reporter: Reporter
) -> Origin:
    mix = mixing.find(db, split.dataset, reference, reporter)
    splits_of(mix, split.dataset, split)
    trainer = (
        trainer
        or re.sub(rf"[\W_]*({re.escape(mix.name)}|seed[-_]?{seed}(?!\d))", "", name, flags=re.I).strip("-_ ")
        or "outside"
    )
    return Origin(trainer, f"{ELSEWHERE}: {trainer}", seed, mix.name, mix.id)


def _control(db: Database, reference: str | None, name: str, origin: Origin | None, board: str) -> str | None:
    """Without a reference, the control that this entry had before."""
    if reference is None:
        return runs.last_control(db, board, importing.entry(name, origin))
    [raw] = runs.load(db, [runs.resolve(db, reference, [board])])
    if raw.board.id != board or raw.status == "limited" or raw.control or raw.name == name:
        raise LowbenchError(f"The control must be another run, on raw images of the same board. {raw.name} is not.")
    return raw.run

"""Turns finished pipelines into runs, and keeps stored runs true to their dataset."""

from collections.abc import Callable

import numpy as np
from sqlite_utils import Database

from lowbench.common import digests
from lowbench.common.errors import LowbenchError
from lowbench.common.reporter import Reporter
from lowbench.data import classes
from lowbench.data.dataset import Dataset, Split
from lowbench.results import training
from lowbench.store import datasets, predictions, runs
from lowbench.store.records import Board, Definition, Result, Scored
from lowbench.store.runs import Entrant, ImageSet

# Raise it when the same predictions would get other scores, so that stored runs are scored again.
SCORING_REVISION = 1


def run_id(entrant: Entrant, board: Board) -> str:
    return digests.of_value(entrant.definition.key, board.id, entrant.images, entrant.origin)[:12]


def split_of(result: Result, dataset: Dataset) -> Split | None:
    """The images and labels that a run was scored on, if the dataset still has them."""
    board = result.board
    if board.split not in dataset.splits or (split := dataset.split(board.split)).digest != board.split_digest:
        return None
    return split.limited(result.images)


def load_kernels() -> None:
    """Numba takes a second to start, which can pass while the models work."""
    from lowbench.scoring import bootstrap, matching  # noqa: F401

    matching.group(np.zeros(1, np.int64), 1)


class Recorder:
    def __init__(self, db: Database, dataset: Dataset, reporter: Reporter) -> None:
        self._db, self._dataset, self._reporter = db, dataset, reporter
        self._thresholds: dict[str, float] = {}
        self._has_scored = False

    def record(self, entrant: Entrant, split: Split, board: Board, control: str | None, score_threshold: float) -> str:
        """Returns the run's id. Call `refresh` afterwards."""
        run = run_id(entrant, board)
        self._thresholds[run] = score_threshold
        if not runs.renew(self._db, run, entrant, control):
            scored = self._score(entrant.pipeline, entrant.images, entrant.definition, split, board, score_threshold)
            runs.add(self._db, run, entrant, board, control, scored)
        return run

    def refresh(self, open_dataset: Callable[[str], Dataset | None]) -> None:
        """Score again the runs whose slices or threshold have changed, and flag those trained on their split."""
        db, stamps = self._db, runs.scored_with(self._db, self._dataset.name)
        declared, overlaps = datasets.declarations(db), training.Overlaps(self._dataset, open_dataset)
        splits: dict[tuple[str, str, int], tuple[Split, str] | None] = {}
        for result in runs.load(db, list(stamps), brief=True):
            board, key = result.board, (result.board.split, result.board.split_digest, result.images)
            if key not in splits:
                split = split_of(result, self._dataset)
                splits[key] = (split, slicing_of(split)) if split else None
            if (known := splits[key]) is None:
                continue
            split, slicing = known
            threshold = self._thresholds.get(result.run, result.score_threshold)
            if stamps[result.run] != _stamp(slicing, threshold):
                try:
                    scored = self._score(*runs.inputs(db, result.run), result.definition, split, board, threshold)
                except LowbenchError:  # another process has removed the run
                    continue
                runs.rescore(db, result.run, scored)
            trained_on = training.sources(result, declared)
            try:
                images = overlaps.count(trained_on, split)
            except LowbenchError as error:
                self._reporter.problem(f"Cannot check what {result.name} was trained on: {error}")
                images = result.trained_on_images
            if (trained_on, images) != (result.trained_on, result.trained_on_images):
                runs.set_training(db, result.run, trained_on, images)

    def _score(
        self, pipeline: int, images: ImageSet, definition: Definition, split: Split, board: Board, threshold: float
    ) -> Scored:
        if not self._has_scored:
            self._reporter.status("Scoring")
            self._has_scored = True
        from lowbench.common import compiling
        from lowbench.results import scoring  # a repeated run does not need Numba

        stored = predictions.load(self._db, pipeline, [key for _, key in images])
        with compiling.announced(self._reporter.status):
            return scoring.score(stored, definition, split, board, threshold, _stamp(slicing_of(split), threshold))


def slicing_of(split: Split) -> str:
    members = [(name, np.packbits(images).tobytes()) for name, images in split.slices.items()]
    return digests.of_value(members, split.photographs.tobytes(), [sample.label for sample in split.samples])


def _stamp(slicing: str, threshold: float) -> str:
    return digests.of_value(SCORING_REVISION, classes.ALIASES, slicing, float(threshold))[:16]

"""Turns a finished pipeline into a run: its board, its id and its scores."""

from collections.abc import Sequence

import numpy as np
from sqlite_utils import Database

from lowbench.common import digests
from lowbench.common.reporter import Reporter
from lowbench.data import classes
from lowbench.data.dataset import Split
from lowbench.plugin.identity import Model
from lowbench.running.plan import Pipeline
from lowbench.store import predictions, runs
from lowbench.store.records import Board, Result, Stage, Task, Timing

# Raise it when the same predictions would get other scores, so that stored scores are not used again.
_SCORING_REVISION = 1
_TASKS: dict[str, tuple[Task, str]] = {"detector": ("detection", "coco"), "proposer": ("proposal", "iou70-top1000")}


class Recorder:
    def __init__(self, db: Database, whole: Split, split: Split, class_set: list[str], reporter: Reporter) -> None:
        """`split` is the part of `whole` that was run."""
        self._db, self._whole, self._split, self._classes, self._reporter = (db, whole, split, class_set, reporter)
        self._images = [(sample.name, sample.image.sha256) for sample in split.samples if sample.image]
        self._images_digest = digests.of_value(self._images)
        self._has_scored = False

    def run_id(self, pipeline: Pipeline) -> str:
        scoring = (_SCORING_REVISION, classes.ALIASES)
        return digests.of_value(pipeline.definition.key, self._board(pipeline).id, self._images_digest, scoring)[:12]

    def record(self, pipeline: Pipeline, models: Sequence[Model], control: Pipeline | None) -> str:
        """Returns the run's id. A run that is stored already is not scored again."""
        definition, run = pipeline.definition, self.run_id(pipeline)
        name = "+".join(model.label for model in models) + (f"@seed{definition.seed}" if definition.seed else "")
        # A file's content tells versions of an entry apart, and its name tells entries apart.
        entry = digests.of_value([(m.offer.kind, m.offer.name, m.values) for m in models], definition.seed)[:16]
        stages = [Stage(m.label, m.offer.licence, m.offer.url, m.offer.training_data) for m in models]
        if runs.renew(self._db, run, name, entry, stages):
            return run

        if not self._has_scored:
            self._reporter.status("Scoring (the first time ever, this compiles for a few seconds)")
            self._has_scored = True
        from lowbench.running import evaluation  # it imports Numba, which a repeated run does not need

        board = self._board(pipeline)
        stored = predictions.load(self._db, pipeline.id, [sha256 for _, sha256 in self._images])
        mapping, unnamed = {}, []
        if board.task == "detection":
            labels = {*(definition.stages[-1].labels or ()), *stored.names}
            everything = classes.map_labels(labels, self._whole.dataset.classes)
            mapping = {label: target for label, target in everything.items() if target in board.classes}
            unnamed = [each for each in board.classes if each not in mapping.values()]
        overall, slices = evaluation.score(stored, mapping, self._split, board)
        names = {model.offer.kind: model.offer.name for model in models}
        result = Result(
            run=run,
            name=name,
            enhancer=names.get("enhancer"),
            denoiser=names.get("denoiser"),
            model=models[-1].offer.name,
            images=overall.images,
            objects=overall.objects,
            metrics=overall.metrics,
            classes=overall.classes,
            slices=slices,
            board=board,
            status="limited" if overall.images < board.images else "ranked",
            control=self.run_id(control) if control else None,
            stages=stages,
            definition=definition,
            mapping=mapping,
            unnamed_classes=unnamed,
            timings=_timings(stored, ["decode", *(model.offer.name for model in models)]),
            created=runs.now(),
        )
        runs.save(self._db, result, pipeline.id, entry, self._images)
        return run

    def _board(self, pipeline: Pipeline) -> Board:
        split, dataset = self._whole, self._whole.dataset
        task, protocol = _TASKS[pipeline.definition.stages[-1].kind]
        return Board(
            digests.of_value(dataset.name, split.name, split.digest, self._classes, task, protocol)[:12],
            dataset.name,
            split.name,
            split.digest,
            len(split.samples),
            self._classes,
            task,
            protocol,
            dataset.demo,
            dataset.partial,
        )


def _timings(stored: predictions.Stored, stages: list[str]) -> list[Timing]:
    return [
        Timing(stage, hardware, len(rows), seconds)
        for hardware, rows in stored.seconds.items()
        for stage, seconds in zip(stages, np.mean(rows, axis=0).tolist(), strict=True)
    ]

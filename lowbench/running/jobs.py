"""A training job as it travels to a worker, and as the trainer sees it there."""

import contextlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lowbench.data.dataset import OBJECT, Split
from lowbench.plugin.loading import LoadedModel
from lowbench.plugin.outputs import BadOutput, Detections, Image
from lowbench.plugin.parameters import spell
from lowbench.plugin.training import Example, Picture, Trained, Training
from lowbench.store.records import Product

_TRIAL_STEPS, _TRIAL_SECONDS = 3, 3.0


@dataclass(frozen=True)
class Job:
    classes: list[str]
    examples: list[Example]
    validation: list[Example]
    folder: Path
    seed: int
    from_scratch: bool


class _Enough(BaseException):
    """Ends a trial, past any `except Exception` of the trainer's."""


def classified(
    split: Split, pictures: Sequence[Picture], classes: Sequence[str], shuffle: np.random.Generator | None
) -> list[Example]:
    labels = np.array([classes.index(sample.label or "") for sample in split.samples], np.int64)[:, None]
    labels = shuffle.permutation(labels) if shuffle else labels
    return [
        Example(each.image, each.key, np.empty((0, 4), np.float32), own)
        for each, own in zip(pictures, labels, strict=True)
    ]


def boxed(split: Split, pictures: Sequence[Picture], classes: Sequence[str]) -> list[Example]:
    dataset = split.dataset
    codes = np.array([classes.index(name) if name in classes else -1 for name in dataset.classes])
    found = []
    for picture, sample in zip(pictures, split.samples, strict=True):
        assert sample.image
        objects = np.frombuffer(sample.objects, OBJECT)
        xyxy = objects["xywh"].reshape(-1, 2, 2).cumsum(axis=1).clip(0, sample.image.size(dataset.exif))
        kept = (codes[objects["label"]] >= 0) & ~objects["crowd"] & (xyxy[:, 1] > xyxy[:, 0]).all(axis=1)
        boxes = xyxy[kept].reshape(-1, 4).astype(np.float32)
        found.append(Example(picture.image, picture.key, boxes, codes[objects["label"][kept]]))
    return found


def carry_out(trainer: LoadedModel, job: Job, progress: Callable[[int, int], None]) -> Product:
    last = (0, 1)

    def note(done: int | None = None, total: int = 1) -> None:
        nonlocal last
        progress(*(last := last if done is None else (int(done), int(total))))

    def score(detect: Callable[[Image], Detections]) -> NDArray[np.float64]:
        from lowbench.scoring import validation

        found = []
        for example in job.validation:
            found.append(detect(example.image()))
            note()
        return validation.ap_by_class(job.validation, found, job.classes)

    given = Training(job.classes, job.examples, job.validation, job.folder, job.seed, job.from_scratch, note, score)
    return _product(trainer.train(given), job.folder)


def seconds_for(trainer: LoadedModel, job: Job) -> float:
    """How long the job would take, from its first steps."""
    started, marks = time.perf_counter(), list[tuple[float, float]]()

    def watch(done: int, total: int) -> None:
        share = done / max(total, 1)
        if share > (marks[-1][1] if marks else 0):
            marks.append((time.perf_counter(), share))
            if len(marks) > _TRIAL_STEPS and marks[-1][0] - marks[0][0] > _TRIAL_SECONDS:
                raise _Enough

    with contextlib.suppress(_Enough):
        carry_out(trainer, job, watch)
        return time.perf_counter() - started
    seconds, shares = np.diff(marks, axis=0).T  # by their median, since the first steps are slow
    return marks[0][0] - started + float(np.median(seconds / shares))


def _product(trained: Trained, folder: Path) -> Product:
    files, values = {}, {}
    for name, value in trained.parameters.items():
        if isinstance(value, Path) or (isinstance(value, str) and Path(value).is_relative_to(folder)):
            path = Path(value).absolute()
            if not (path.exists() and path.is_relative_to(folder)):
                raise BadOutput(f"its {name}, {path}, must lie in the job's folder")
            files[name] = path.relative_to(folder).as_posix()
        else:
            values[name] = spell(value)
    return Product(trained.model, values, files)

"""Trains models, each at most once."""

import re
import tempfile
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import filelock
import msgspec
import numpy as np
from sqlite_utils import Database

from lowbench.common import digests, folders
from lowbench.common.errors import LowbenchError, NotReady
from lowbench.common.memo import Memo
from lowbench.common.reporter import Reporter
from lowbench.data.dataset import Split
from lowbench.plugin import parameters
from lowbench.plugin.identity import Identified, Model
from lowbench.plugin.training import CHECKPOINT, Example
from lowbench.running import jobs, pictures
from lowbench.running.messages import Advanced, Event, Finished, Request
from lowbench.running.pictures import Enhanced
from lowbench.running.pool import Pool
from lowbench.store import runs, trained as registry
from lowbench.store.records import Mix, Origin, Product, TrainedModel


@dataclass(frozen=True)
class Lesson:
    """The images and classes that a model learns from."""

    train: Split
    validation: Split
    classes: list[str]
    mix: Mix | None = None

    @cached_property
    def digest(self) -> str:
        parts = (self.train, self.validation)
        return digests.of_value(
            [(each.digest, [(s.image and s.image.sha256, s.label) for s in each.samples]) for each in parts]
        )


class Coach:
    """One trainer with its settings, behind one enhancer or none."""

    def __init__(
        self, db: Database, trainer: Model, enhanced: Enhanced, from_scratch: bool, pool: Pool, reporter: Reporter
    ) -> None:
        self._db, self._trainer = db, trainer
        self._from_scratch = from_scratch = from_scratch or not has_weights(trainer)
        self._enhanced, self._pool, self._reporter = enhanced, pool, reporter
        reporter.status(f"Loading the {trainer}")
        self._models = [*enhanced.models, trainer]
        self.loaded: tuple[Model, Identified] = (trainer, pool.call_apart("identify", trainer).of(trainer))
        self._identities = [*enhanced.identities, self.loaded[1].identity]
        start = " (fine-tuned)" if trainer.values.get("weights") or not from_scratch else " (from scratch)"
        labels = (parameters.written(model.offer.name, model.changed_values) for model in self._models)
        self.label = "+".join(labels) + start * (trainer.offer.task == "detection")

    def recipe(self, lesson: Lesson) -> str:
        """Upgrading lowbench or a library, or changing machines, must not cost days of training again."""
        lasting = [
            (each.name, each.parameters, each.files, model.offer.source.origin == "bundled" or each.code)
            for model, each in zip(self._models, self._identities, strict=True)
        ]
        return digests.of_value(lasting, lesson.classes, self._from_scratch)[:12]

    def finished(self, lesson: Lesson, seed: int) -> TrainedModel | None:
        found = registry.with_key(self._db, self._key(lesson, seed))
        return found if found and all((found.folder / path).exists() for path in found.product.files.values()) else None

    def estimate(self, lesson: Lesson) -> float:
        """Seconds for one training. The trial reads the images as they are."""
        memo = Memo("trials", (self._key(lesson, 0), self._identities[-1].key, self._pool.conditions), float)
        if (known := memo.get()) is not None:
            return known
        self._reporter.status(f"Timing a few steps of {self.label}")
        folders.cache().mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folders.cache(), prefix=".trial-") as folder:
            return memo.put(self._call(self._job(lesson, Path(folder), 0, enhanced=False), "", is_trial=True))

    def train(self, lesson: Lesson, seed: int, name: str | None = None) -> TrainedModel:
        key = self._key(lesson, seed)
        if name and (other := registry.named(self._db, name)) and other.key != key:
            raise LowbenchError(f"A model called {name} was trained in another way. Choose another --name.")
        usual = self._name(lesson, seed)
        (folder := folders.trained() / key).mkdir(parents=True, exist_ok=True)
        try:
            with filelock.FileLock(f"{folder}.lock", timeout=0):
                if done := self.finished(lesson, seed):
                    return registry.add(self._db, msgspec.structs.replace(done, name=name)) if name else done
                done = registry.add(self._db, self._trained(lesson, seed, folder, name or usual))
        except filelock.Timeout:
            raise NotReady(f"Another process is training {usual} now.") from None
        if CHECKPOINT not in done.product.files.values():
            (folder / CHECKPOINT).unlink(missing_ok=True)
        return done

    def request(self, lesson: Lesson, seed: int) -> Request:
        """For another machine, which gives the job a folder of its own."""
        return Request("train", (self._trainer, self._identities[-1].key, self._job(lesson, Path(), seed, True), False))

    def accept(self, lesson: Lesson, seed: int, answer: Finished) -> TrainedModel:
        """What another machine made of `request`."""
        product, files, seconds = answer.of(self._trainer)
        for name, content in files.items():
            with folders.replacing(folders.trained() / self._key(lesson, seed) / name) as file:
                file.write(content)
        return registry.add(self._db, self._record(lesson, seed, self._name(lesson, seed), product, seconds))

    def _name(self, lesson: Lesson, seed: int) -> str:
        data = lesson.mix.name if lesson.mix else lesson.train.dataset.name
        return re.sub(r"[\s:,=+]+", "-", f"{self._trainer.offer.name}-{data}-seed{seed}-{self._key(lesson, seed)[:6]}")

    def _trained(self, lesson: Lesson, seed: int, folder: Path, name: str) -> TrainedModel:
        started, job = time.monotonic(), self._job(lesson, folder, seed, enhanced=True)
        self._reporter.status(f"Training {name} on {len(job.examples):,} images")
        product = self._call(job, f"Training {name}, steps", is_trial=False)
        return self._record(lesson, seed, name, product, time.monotonic() - started)

    def _record(self, lesson: Lesson, seed: int, name: str, product: Product, seconds: float) -> TrainedModel:
        dataset = lesson.train.dataset.name
        mix, mix_id = (lesson.mix.name, lesson.mix.id) if lesson.mix else (None, None)
        enhancer = next((each.label for each in self._enhanced.models), None)
        return TrainedModel(
            name=name,
            key=self._key(lesson, seed),
            dataset=dataset,
            classes=lesson.classes,
            images=len(lesson.train.samples),
            trained_on=sorted({f"{dataset}/{each.name}" for each in (lesson.train, lesson.validation) if each.samples}),
            task=self._trainer.offer.task,
            origin=Origin(self.label, self.recipe(lesson), seed, mix, mix_id, enhancer),
            identities=self._identities,
            product=product,
            seconds=seconds,
            created=runs.now(),
        )

    def _key(self, lesson: Lesson, seed: int) -> str:
        images = [lesson.digest, *map(self._enhanced.ready_made, (lesson.train, lesson.validation))]
        return digests.of_value(self.recipe(lesson), images, lesson.mix and lesson.mix.id, seed)[:16]

    def _job(self, lesson: Lesson, folder: Path, seed: int, enhanced: bool) -> jobs.Job:
        def examples(split: Split) -> list[Example]:
            found = self._enhanced.pictures(split) if enhanced else pictures.raw(split)
            if self._trainer.offer.task == "detection":
                return jobs.boxed(split, found, lesson.classes)
            return jobs.classified(
                split,
                found,
                lesson.classes,
                np.random.default_rng(seed) if lesson.mix and lesson.mix.shuffled else None,
            )

        return jobs.Job(
            lesson.classes, examples(lesson.train), examples(lesson.validation), folder, seed, self._from_scratch
        )

    def _call(self, job: jobs.Job, activity: str, is_trial: bool) -> Any:
        def watch(event: Event) -> None:
            if isinstance(event, Advanced):
                self._reporter.advance(activity, event.done, event.total)

        answer = self._pool.call_apart("train", self._trainer, self._identities[-1].key, job, is_trial, watch=watch)
        return answer.of(self._trainer)


def has_weights(trainer: Model) -> bool:
    """To start from, by what its spec declares."""
    return bool(trainer.offer.weights_sha256 or trainer.offer.downloads or trainer.values.get("weights"))

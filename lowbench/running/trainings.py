"""Trains models, each at most once."""

import re
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import filelock
import msgspec
from sqlite_utils import Database

from lowbench.common import digests, folders
from lowbench.common.errors import LowbenchError, NotReady
from lowbench.common.memo import Memo
from lowbench.common.reporter import Reporter
from lowbench.data.dataset import Split
from lowbench.plugin.identity import Identity, Model
from lowbench.plugin.training import CHECKPOINT
from lowbench.running import grid as grids, jobs, rendering
from lowbench.running.catalog import Catalog
from lowbench.running.messages import Advanced, Event, Finished
from lowbench.running.pool import Pool
from lowbench.store import runs, trained as registry
from lowbench.store.records import Failure, Mix, Origin, TrainedModel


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
        return digests.of_value([(each.digest, [s.image and s.image.sha256 for s in each.samples]) for each in parts])


class Coach:
    """One trainer with its settings, behind one enhancer or none."""

    def __init__(
        self,
        db: Database,
        trainer: Model,
        enhancer: str | None,
        from_scratch: bool,
        catalog: Catalog,
        pool: Pool,
        reporter: Reporter,
    ) -> None:
        self._db, self._trainer, self._from_scratch = db, trainer, from_scratch
        self._pool, self._reporter = pool, reporter
        self._chain = grids.chain(grids.stages(enhancer, None), catalog) if enhancer else None
        self._models = [*(self._chain.models.values() if self._chain else ()), trainer]
        self._identities: list[Identity] = []
        for model in self._models:
            reporter.status(f"Loading the {model}")
            self._identities.append(_value(pool.call_apart("identify", model), model).identity)
        self.label = "+".join(model.label for model in self._models)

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
        with tempfile.TemporaryDirectory(dir=folders.home(), prefix=".trial-") as folder:
            return memo.put(self._call(self._job(lesson, Path(folder), 0, enhanced=False), "", is_trial=True))

    def train(self, lesson: Lesson, seed: int, name: str | None = None) -> TrainedModel:
        key, dataset = self._key(lesson, seed), lesson.train.dataset
        data = lesson.mix.name if lesson.mix else dataset.name
        usual = re.sub(r"[\s:,=+]+", "-", f"{self._trainer.offer.name}-{data}-seed{seed}-{key[:6]}")
        if name and (other := registry.named(self._db, name)) and other.key != key:
            raise LowbenchError(f"A model called {name} was trained in another way. Choose another --name.")
        folder = folders.trained() / key
        folder.mkdir(parents=True, exist_ok=True)
        try:
            with filelock.FileLock(f"{folder}.lock", timeout=0):
                if done := self.finished(lesson, seed):
                    return registry.add(self._db, msgspec.structs.replace(done, name=name)) if name else done
                started, job = time.monotonic(), self._job(lesson, folder, seed, enhanced=True)
                self._reporter.status(f"Training {name or usual} on {len(job.examples):,} images")
                product = self._call(job, f"Training {name or usual}, steps", is_trial=False)
                mix = (lesson.mix.name, lesson.mix.id) if lesson.mix else (None, None)
                done = registry.add(
                    self._db,
                    TrainedModel(
                        name=name or usual,
                        key=key,
                        dataset=dataset.name,
                        classes=lesson.classes,
                        images=len(job.examples),
                        trained_on=sorted(
                            {f"{dataset.name}/{s.name}" for s in (lesson.train, lesson.validation) if s.samples}
                        ),
                        enhancer=self._models[0].label if self._chain else None,
                        origin=Origin(self.label, self.recipe(lesson), seed, *mix),
                        identities=self._identities,
                        product=product,
                        seconds=time.monotonic() - started,
                        created=runs.now(),
                    ),
                )
                if CHECKPOINT not in product.files.values():
                    (folder / CHECKPOINT).unlink(missing_ok=True)
                return done
        except filelock.Timeout:
            raise NotReady(f"Another process is training {usual} now.") from None

    def _key(self, lesson: Lesson, seed: int) -> str:
        return digests.of_value(self.recipe(lesson), lesson.digest, lesson.mix and lesson.mix.id, seed)[:16]

    def _job(self, lesson: Lesson, folder: Path, seed: int, enhanced: bool) -> jobs.Job:
        train, validation = (
            jobs.examples(split, lesson.classes, self._enhanced(split) if enhanced else None)
            for split in (lesson.train, lesson.validation)
        )
        return jobs.Job(lesson.classes, train, validation, folder, seed, self._from_scratch)

    def _enhanced(self, split: Split) -> Sequence[Path] | None:
        if not (self._chain and split.samples):
            return None
        folder = (
            folders.cache()
            / "enhanced"
            / digests.of_value(self._identities[0].key, self._models[0].values, split.dataset.exif)[:16]
        )
        paths = [folder / f"{sample.image and sample.image.sha256}.png" for sample in split.samples]
        with self._pool:  # the enhancer's memory is the trainer's afterwards
            if rendering.render(self._chain, split, paths, self._pool, self._reporter)[1]:
                raise NotReady("Nothing was trained.")
        return paths

    def _call(self, job: jobs.Job, activity: str, is_trial: bool) -> Any:
        def watch(event: Event) -> None:
            if isinstance(event, Advanced):
                self._reporter.advance(activity, event.done, event.total)

        answer = self._pool.call_apart("train", self._trainer, self._identities[-1].key, job, is_trial, watch=watch)
        return _value(answer, self._trainer)


def _value(answer: Finished, model: Model) -> Any:
    if answer.failure:
        raise NotReady(str(Failure(str(model), None, answer.failure.reason, answer.failure.log, [])))
    return answer.value

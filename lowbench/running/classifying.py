"""Takes pictures through a classifier."""

from collections.abc import Iterator, Sequence

import numpy as np
from sqlite_utils import Database

from lowbench.common import digests
from lowbench.common.errors import NotReady
from lowbench.common.reporter import Reporter
from lowbench.data import images
from lowbench.data.dataset import Split
from lowbench.plugin.context import FULL_PRECISION
from lowbench.plugin.identity import Identity, Model
from lowbench.plugin.training import Features, Picture
from lowbench.running.pictures import Enhanced
from lowbench.running.pool import Pool
from lowbench.store import predictions
from lowbench.store.records import Definition, Origin, Stage
from lowbench.store.runs import Entrant

_PICTURES_AT_ONCE = 64


class Classifying:
    def __init__(self, model: Model, pool: Pool, reporter: Reporter) -> None:
        self._model, self._pool, self._reporter = model, pool, reporter
        self._identity: Identity = pool.call("identify", model).of(model).identity

    def features(self, pictures: Sequence[Picture]) -> Features:
        parts = [found for _, found in self._batches(pictures)]
        labels = [label for each in parts for label in each.labels or ()]
        return Features(
            np.vstack([each.pooled for each in parts]), np.vstack([each.activation for each in parts]), labels or None
        )

    def entrant(self, db: Database, split: Split, enhanced: Enhanced, origin: Origin, hardware: str) -> Entrant:
        """Stores the answers that are missing."""
        models, decoding = [*enhanced.models, self._model], images.decoding_rule(split.dataset.exif)
        definition = Definition(
            [*enhanced.identities, self._identity], decoding, 0, self._pool.conditions.device_type, FULL_PRECISION
        )
        pipeline, pictures = predictions.pipeline_id(db, definition), enhanced.pictures(split)
        done = predictions.images_done(db, pipeline)
        for batch, found in self._batches(list({each.key: each for each in pictures if each.key not in done}.values())):
            if not found.labels:
                raise NotReady(f"The {self._model} names no class.")
            answers = (
                predictions.Boxes(np.array([predictions.WHOLE_IMAGE]), np.ones(1), np.zeros(1, int), [label])
                for label in found.labels
            )
            rows = (
                predictions.Prediction(pipeline, each.key, answer, [])
                for each, answer in zip(batch, answers, strict=True)
            )
            predictions.save(db, rows, hardware)
        name = "+".join(model.label for model in models)
        return Entrant(
            name,
            digests.of_value(name, origin)[:16],
            pipeline,
            definition,
            list(map(Stage.of, models)),
            [(sample.name, each.key) for sample, each in zip(split.samples, pictures, strict=True)],
            split.pixels,
            origin,
        )

    def _batches(self, pictures: Sequence[Picture]) -> Iterator[tuple[Sequence[Picture], Features]]:
        for start in range(0, len(pictures), _PICTURES_AT_ONCE):
            batch = pictures[start : start + _PICTURES_AT_ONCE]
            yield batch, self._pool.call("classify", self._model, self._identity.key, batch).of(self._model)
            self._reporter.advance(f"Images through {self._model.label}", start + len(batch), len(pictures))

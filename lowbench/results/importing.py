"""Stores predictions that were made elsewhere, as a pipeline of one stage."""

import numpy as np
from sqlite_utils import Database

from lowbench.common import digests
from lowbench.data.dataset import Split
from lowbench.data.prediction_lookup import Placed
from lowbench.plugin.identity import Identity
from lowbench.store import predictions
from lowbench.store.records import ELSEWHERE, Definition, Origin, Stage
from lowbench.store.runs import Entrant


def entry(name: str, origin: Origin | None) -> str:
    return digests.of_value(ELSEWHERE, name, origin)[:16]


def store(db: Database, name: str, placed: Placed, split: Split, origin: Origin | None) -> Entrant:
    arrays = [digests.of_bytes(array.tobytes()) for array in (placed.image, placed.xywh, placed.score, placed.label)]
    content = digests.of_value(arrays, placed.names, [sample.name for sample in split.samples])
    identity = Identity("detector", name, {}, {}, [("predictions", content)], {}, {}, placed.vocabulary)
    definition = Definition([identity], ELSEWHERE, 0, ELSEWHERE, "unknown")
    pipeline = predictions.pipeline_id(db, definition)
    starts = np.searchsorted(placed.image, np.arange(len(split.samples) + 1)).tolist()

    def prediction(image: int) -> predictions.Prediction:
        rows = slice(starts[image], starts[image + 1])
        used, labels = np.unique(placed.label[rows], return_inverse=True)
        boxes = predictions.Boxes(
            placed.xywh[rows], placed.score[rows], labels, [placed.names[code] for code in used.tolist()]
        )
        return predictions.Prediction(pipeline, str(image), boxes, [])

    if len(predictions.images_done(db, pipeline)) < len(split.samples):
        predictions.save(db, map(prediction, range(len(split.samples))), ELSEWHERE)
    images = [(sample.name, str(image)) for image, sample in enumerate(split.samples)]
    return Entrant(name, entry(name, origin), pipeline, definition, [Stage(name, None, None, [])], images, None, origin)

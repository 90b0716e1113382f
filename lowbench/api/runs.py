"""Stored runs."""

import msgspec

from lowbench.api import leaderboards
from lowbench.store import database, runs
from lowbench.store.records import Result


def list_runs() -> list[Result]:
    """The newest comes last."""
    with database.opened() as db:
        return runs.load(db)


def get_run(run: str) -> Result:
    """By its id, a unique prefix of it, or its name."""
    with database.opened() as db:
        return runs.load(db, [runs.resolve(db, run)])[0]


def remove_runs(*names: str) -> list[Result]:
    """Delete runs, with the predictions that no other run rests on. One unknown name, and none is deleted."""
    with database.opened() as db:
        removed = runs.load(db, list(dict.fromkeys(runs.resolve(db, name) for name in names)))
        for result in removed:
            runs.remove(db, result.run)
        leaderboards.refresh(db)
    return removed


def export_run(run: str) -> bytes:
    """A run's predictions as COCO results JSON, with images by file name and the model's own class names."""
    with database.opened() as db:
        run = runs.resolve(db, run)
        images, stored = runs.inputs(db, run)[1], runs.predictions_of(db, run)
    columns = (stored.image, stored.label, stored.xywh, stored.score)
    return msgspec.json.encode(
        [
            {"image_id": images[image][0], "category_name": stored.names[label], "bbox": box, "score": score}
            for image, label, box, score in zip(*(column.tolist() for column in columns), strict=True)
        ]
    )

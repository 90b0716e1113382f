"""Computes the missing predictions, and stores each as it arrives."""

import time

from sqlite_utils import Database

from lowbench.common.reporter import Reporter
from lowbench.running.dispatch import Dispatch
from lowbench.running.failures import Failures
from lowbench.running.grid import Grid
from lowbench.running.messages import Computed, Route
from lowbench.running.plan import Pipeline
from lowbench.running.pool import Pool
from lowbench.running.work import Work
from lowbench.store import predictions

_SECONDS_BETWEEN_COMMITS = 0.1


def infer(
    grid: Grid,
    pipelines: dict[Route, Pipeline],
    work: Work,
    pool: Pool,
    db: Database,
    hardware: str,
    failures: Failures,
    reporter: Reporter,
) -> None:
    """Afterwards, each pipeline's `missing` holds the samples that it failed on or never reached."""
    unsaved: list[predictions.Prediction] = []
    last_commit = 0.0

    def keep(event: Computed) -> None:
        pipeline, sample = pipelines[event.step.route], event.step.image
        assert sample is not None and event.output is not None
        boxes = predictions.Boxes.of(event.output)
        unsaved.append(predictions.Prediction(pipeline.id, pipeline.keys[sample], boxes, event.seconds, event.fidelity))
        pipeline.missing.discard(sample)

    def commit(at_most_every: float = _SECONDS_BETWEEN_COMMITS) -> None:
        nonlocal last_commit
        if unsaved and time.monotonic() - last_commit >= at_most_every:
            predictions.save(db, unsaved, hardware)
            unsaved.clear()
            last_commit = time.monotonic()

    models = {
        index: (grid.models[index], stage.key)
        for route, pipeline in pipelines.items()
        for index, stage in zip(route, pipeline.definition.stages, strict=True)
    }
    to_do = {route: pipeline.missing for route, pipeline in pipelines.items()}
    try:
        Dispatch(models, to_do, work, failures, reporter).run(pool, keep, commit)
    finally:
        commit(at_most_every=0)

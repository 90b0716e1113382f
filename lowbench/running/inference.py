"""Computes the missing predictions, and stores each as it arrives."""

import time
from collections import defaultdict

from sqlite_utils import Database

from lowbench.common.reporter import Reporter
from lowbench.running import shelf
from lowbench.running.dispatch import Dispatch
from lowbench.running.failures import Failures
from lowbench.running.grid import Grid
from lowbench.running.messages import Computed, Route
from lowbench.running.plan import Pipeline
from lowbench.running.pool import Executor
from lowbench.running.work import Work
from lowbench.store import predictions

_SECONDS_BETWEEN_COMMITS = 0.1


def infer(
    grid: Grid,
    pipelines: dict[Route, Pipeline],
    work: Work,
    pool: Executor,
    db: Database,
    hardware: str,
    failures: Failures,
    reporter: Reporter,
) -> None:
    """Afterwards, each pipeline's `missing` holds the samples that it failed on or never reached."""
    unsaved: dict[str, list[predictions.Prediction]] = defaultdict(list)
    next_commit = 0.0

    def keep(event: Computed) -> None:
        pipeline, sample = pipelines[event.step.route], event.step.image
        assert sample is not None and event.output is not None
        boxes = predictions.Boxes.of(event.output)
        row = predictions.Prediction(pipeline.id, pipeline.keys[sample], boxes, event.seconds, event.fidelity)
        unsaved[event.hardware or hardware].append(row)
        pipeline.missing.discard(sample)

    def commit(is_last: bool = False) -> None:
        nonlocal next_commit
        if unsaved and (is_last or time.monotonic() >= next_commit):
            for machine in list(unsaved):
                predictions.save(db, unsaved[machine], machine)
                del unsaved[machine]
            next_commit = time.monotonic() + _SECONDS_BETWEEN_COMMITS

    try:
        for routes in _passes([route for route, pipeline in pipelines.items() if pipeline.missing]):
            models = {
                index: (grid.models[index], stage.key)
                for route in routes
                for index, stage in zip(route, pipelines[route].definition.stages, strict=True)
            }
            to_do = {route: pipelines[route].missing for route in routes}
            Dispatch(models, to_do, work, failures, reporter).run(pool, keep, commit)
    finally:
        commit(is_last=True)


def _passes(routes: list[Route]) -> list[list[Route]]:
    """More detectors than fit in memory would be loaded again for every chunk, so they take turns at the split."""
    lasts, others = sorted({route[-1] for route in routes}), {index for route in routes for index in route[:-1]}
    size = max(shelf.MAX_MODELS_IN_MEMORY - len(others), shelf.MAX_MODELS_IN_MEMORY // 2)
    return [[route for route in routes if route[-1] in lasts[at : at + size]] for at in range(0, len(lasts), size)]

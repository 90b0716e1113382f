"""The main job: a grid of models over a split, to scores and a leaderboard."""

from collections.abc import Iterable
from pathlib import Path

from lowbench.api.arguments import PathLike, listed, require_range
from lowbench.api.datasets import open_dataset
from lowbench.api.runs import refresh_leaderboard
from lowbench.api.workers import pool_for
from lowbench.common.errors import LowbenchError, count, some
from lowbench.common.reporter import Reporter
from lowbench.data import classes
from lowbench.data.dataset import Split
from lowbench.running import grid as grids, plan
from lowbench.running.catalog import Catalog
from lowbench.running.failures import Failures
from lowbench.running.inference import Inference
from lowbench.running.messages import Failed, Step
from lowbench.running.recording import Recorder
from lowbench.store import database, runs
from lowbench.store.records import Failure, Result

Names = str | Iterable[str]


class Results(list[Result]):
    """A result for each pipeline that finished."""

    def __init__(self, results: Iterable[Result], failures: list[Failure], leaderboard: Path) -> None:
        super().__init__(results)
        self.failures = failures
        self.leaderboard = leaderboard


def run(
    dataset: str = "demo",
    *,
    split: str | None = None,
    detectors: Names = (),
    proposers: Names = (),
    enhancers: Names = (),
    denoisers: Names = (),
    all: bool = False,
    plugins: PathLike | Iterable[PathLike] = (),
    denoise_first: bool = False,
    only_classes: Names = (),
    limit: int | None = None,
    seed: int = 0,
    device: str = "auto",
    workers: int = 1,
    timeout: float | None = None,
    quiet: bool = False,
) -> Results:
    """Run what is missing of a grid, score it and refresh the leaderboard. The arguments are the command's.

    A plugin's failure is printed and kept in the result's `failures`. Bad input raises `LowbenchError`.
    """
    named = {"detector": detectors, "proposer": proposers, "enhancer": enhancers, "denoiser": denoisers}
    with Reporter(quiet, animate=workers > 0) as reporter, database.opened() as db:
        whole = open_dataset(db, dataset, reporter).split(split)
        part = _runnable(whole, limit)
        chosen = [name.strip() for names in listed(only_classes) for name in names.split(",") if name.strip()]
        class_set = classes.choose(chosen or whole.dataset.classes, whole.dataset.classes)
        pool, hardware = pool_for(device, workers, seed, timeout, reporter)
        with pool:
            catalog = Catalog(listed(plugins), pool)
            grid = grids.span({kind: listed(each) for kind, each in named.items()}, all, denoise_first, catalog)
            for broken in () if grid.unusable else catalog.broken:
                reporter.problem(str(broken))
            reporter.say(
                f"{count(len(grid.routes), 'pipeline')} × {count(len(part.samples), 'image')} = "
                f"{count(len(grid.routes) * len(part.samples), 'prediction')}, on {hardware}"
            )
            failures = Failures(grid, part, reporter)
            try:
                for index, reason in grid.unusable.items():
                    failures.add(Failed(Step((index,)), reason))
                pipelines = plan.make(grid, part, pool, db, reporter, failures.add)
                if missing := sum(len(pipeline.missing) for pipeline in pipelines.values()):
                    reporter.say(f"{missing:,} to compute")
                    Inference(grid, pipelines, part, db, hardware, failures, reporter).run(pool)
                elif pipelines:
                    reporter.say("Nothing to compute: the predictions are stored")
            finally:
                runs.record_failures(db, failures.recorded)

        recorder = Recorder(db, whole, part, class_set, reporter)
        ids = [
            recorder.record(pipeline, [grid.models[i] for i in route], pipelines[route[-1:]] if route[1:] else None)
            for route, pipeline in pipelines.items()
            if not pipeline.missing
        ]
        return Results(runs.load(db, list(dict.fromkeys(ids))), failures.recorded, refresh_leaderboard(db))


def _runnable(split: Split, limit: int | None) -> Split:
    title = f"{split.dataset.name} / {split.name}"
    if not split.samples:
        filled = [name for name, members in split.dataset.splits.items() if members]
        raise LowbenchError(f"{title} holds no image. Choose another with --split: {', '.join(filled)}.")
    if missing := [sample.name for sample in split.samples if sample.image is None]:
        raise LowbenchError(
            f"{len(missing):,} of the {len(split.samples):,} images of {title} are missing: {some(missing)}. "
            f"To run on those present: lowbench data add {split.dataset.name} PATH --partial"
        )
    if limit is None:
        return split
    require_range("The limit", limit, 1, 1e9)
    return split.limited(limit)

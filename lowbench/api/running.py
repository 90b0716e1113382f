"""The main job: a grid of models over a split, to scores and a leaderboard."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path

from lowbench.api import opening
from lowbench.api.arguments import PathLike, listed, require_range, require_score_threshold
from lowbench.api.runs import refresh_leaderboard
from lowbench.api.workers import pool_for
from lowbench.common import digests
from lowbench.common.errors import count
from lowbench.common.reporter import Reporter
from lowbench.data.dataset import Split
from lowbench.plugin.identity import Model
from lowbench.results import training
from lowbench.results.recording import Recorder, run_id
from lowbench.running import grid as grids, plan
from lowbench.running.catalog import Catalog
from lowbench.running.failures import Failures
from lowbench.running.inference import infer
from lowbench.running.messages import Failed, Step
from lowbench.running.work import Work
from lowbench.scoring.protocols import DEFAULT_SCORE_THRESHOLD
from lowbench.store import database, datasets, runs
from lowbench.store.records import Failure, Result, Stage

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
    split: PathLike | None = None,
    detectors: Names = (),
    proposers: Names = (),
    enhancers: Names = (),
    denoisers: Names = (),
    all: bool = False,
    plugins: PathLike | Iterable[PathLike] = (),
    denoise_first: bool = False,
    only_classes: Names = (),
    protocol: str = "coco",
    score_threshold: float = DEFAULT_SCORE_THRESHOLD,
    trained_on: Names = (),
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
    require_range("The limit", 1 if limit is None else limit, 1, 1e9)
    require_score_threshold(score_threshold)
    named = {"detector": detectors, "proposer": proposers, "enhancer": enhancers, "denoiser": denoisers}
    with Reporter(quiet, animate=workers > 0) as reporter, database.opened() as db:
        sources = opening.training_sources(db, trained_on, reporter)
        whole = opening.open_split(db, dataset, split, reporter)
        opening.require_images(whole)
        boards = opening.boards_for(whole, only_classes, protocol)
        part = whole.limited(limit) if limit else whole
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
            work, failures = Work.of(grid, part, reporter), Failures(grid, part, reporter)
            try:
                for index, reason in grid.unusable.items():
                    failures.add(Failed(Step((index,)), reason))
                pipelines = plan.make(grid, work, pool, db, reporter, failures.add)
                if missing := sum(len(pipeline.missing) for pipeline in pipelines.values()):
                    reporter.say(f"{missing:,} to compute")
                    infer(grid, pipelines, work, pool, db, hardware, failures, reporter)
                elif not failures.recorded:
                    reporter.say("Nothing to compute: the predictions are stored")
            finally:
                runs.record_failures(db, failures.recorded)

        pixels = digests.of_value([sample.image.sha256 for sample in part.samples if sample.image])
        entrants = {
            route: _entrant(each, [grid.models[i] for i in route], part, pixels) for route, each in pipelines.items()
        }
        recorder, ids = Recorder(db, whole.dataset, reporter), []
        for route, pipeline in pipelines.items():
            last = pipeline.definition.stages[-1]
            if sources is not None:
                datasets.declare(db, training.declaration_key(last), sources)
            for board in () if pipeline.missing else (boards[role] for role in grid.roles[route[-1]]):
                entrant = entrants[route]
                if board.task == "proposal" and last.kind == "detector":
                    entrant = dataclasses.replace(entrant, name=f"{entrant.name}@proposals")
                control = run_id(entrants[route[-1:]], board) if route[1:] else None
                ids.append(recorder.record(entrant, part, board, control, score_threshold))
        opening.refresh_runs(db, recorder)
        return Results(runs.load(db, list(dict.fromkeys(ids))), failures.recorded, refresh_leaderboard(db))


def _entrant(pipeline: plan.Pipeline, models: list[Model], split: Split, pixels: str) -> runs.Entrant:
    seed = pipeline.definition.seed
    return runs.Entrant(
        "+".join(model.label for model in models) + (f"@seed{seed}" if seed else ""),
        # A file's content tells versions of an entry apart, and its name tells entries apart.
        digests.of_value([(each.offer.kind, each.offer.name, each.changed_values) for each in models], seed)[:16],
        pipeline.id,
        pipeline.definition,
        [Stage(m.label, m.offer.licence, m.offer.url, m.offer.training_data, m.offer.classical) for m in models],
        [(sample.name, key) for sample, key in zip(split.samples, pipeline.keys, strict=True)],
        pixels,
    )

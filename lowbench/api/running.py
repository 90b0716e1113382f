"""The main job: a grid of models over a split, to scores and a leaderboard."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sqlite_utils import Database

from lowbench.api import leaderboards, mixing, opening
from lowbench.api.arguments import PathLike, listed, require_range, require_score_threshold
from lowbench.api.workers import cluster_at, wishes
from lowbench.common import digests
from lowbench.common.errors import LowbenchError, count, some
from lowbench.common.reporter import Reporter
from lowbench.data.dataset import Split
from lowbench.plugin.context import FULL_PRECISION
from lowbench.plugin.identity import Model
from lowbench.results import recording, training
from lowbench.results.recording import Recorder, run_id
from lowbench.running import grid as grids, plan, pool as pools
from lowbench.running.catalog import Catalog
from lowbench.running.failures import Failures
from lowbench.running.hardware import require_precision
from lowbench.running.inference import infer
from lowbench.running.messages import Failed, Step
from lowbench.running.work import Work
from lowbench.scoring.protocols import DEFAULT_SCORE_THRESHOLD, PROPOSALS
from lowbench.store import database, datasets, runs, trained as registry
from lowbench.store.records import Board, Failure, Origin, Result, Stage, TrainedModel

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
    mixes: Names = (),
    only_classes: Names = (),
    protocol: str | None = None,
    score_threshold: float = DEFAULT_SCORE_THRESHOLD,
    trained_on: Names = (),
    limit: int | None = None,
    seed: int = 0,
    device: str = "auto",
    precision: str = FULL_PRECISION,
    batch_size: int | None = None,
    workers: int = 1,
    ray: str | None = None,
    timeout: float | None = None,
    quiet: bool = False,
) -> Results:
    """Run what is missing of a grid, score it and refresh the leaderboard. The arguments are the command's.

    A plugin's failure is printed and kept in the result's `failures`. Bad input raises `LowbenchError`.
    """
    require_range("The limit", 1 if limit is None else limit, 1, 1e9)
    require_score_threshold(score_threshold)
    wanted = wishes(device, workers, seed, timeout, precision, batch_size)
    asked = {"detector": detectors, "proposer": proposers, "enhancer": enhancers, "denoiser": denoisers}
    named = {kind: listed(each) for kind, each in asked.items()}
    with Reporter(quiet, animate=workers > 0) as reporter, database.opened() as db:
        sources = opening.training_sources(db, trained_on, reporter)
        whole = opening.open_split(db, dataset, split, reporter)
        opening.require_images(whole)
        boards = opening.boards_for(whole, only_classes, protocol)
        part = whole.limited(limit) if limit else whole
        trained = registry.load(db)
        for model in (each for mix in listed(mixes) for each in _trained_on(db, mix, whole, trained, reporter)):
            named["detector"].append(model.name)
            named["enhancer"] += filter(None, [model.origin.enhancer])
        # For a cluster, this machine only loads the models, to learn their digests.
        pool, hardware = pools.for_this_machine(wanted._replace(device="auto") if ray else wanted, reporter.bytes)
        if not ray:
            require_precision(wanted.precision, pool.conditions.device)
        with pool, cluster_at(ray, wanted, reporter) as cluster, ThreadPoolExecutor(1) as warming:
            catalog = Catalog(listed(plugins), pool, trained)
            grid = grids.span(named, all, denoise_first, catalog)
            for broken in () if grid.unusable else catalog.broken:
                reporter.problem(str(broken))
            place = "the cluster" if cluster else hardware
            reporter.say(
                f"{count(len(grid.routes), 'pipeline')} × {count(len(part.samples), 'image')} = "
                f"{count(len(grid.routes) * len(part.samples), 'prediction')}, on {place}"
            )
            work, failures = Work.of(grid, part, reporter), Failures(grid, part, reporter)
            try:
                for index, reason in grid.unusable.items():
                    failures.add(Failed(Step((index,)), reason))
                pipelines = plan.make(
                    grid, work, pool, db, reporter, failures.add, (cluster or pool).conditions.device_type
                )
                if full := {
                    grid.labels[route[-1]]
                    for route, each in pipelines.items()
                    if each.definition.precision != wanted.precision
                }:
                    reporter.problem(f"No {wanted.precision} path, so in float32: {some(sorted(full))}")
                if missing := sum(len(pipeline.missing) for pipeline in pipelines.values()):
                    reporter.say(f"{missing:,} to compute")
                    if cluster:
                        pool.close()
                        for route, pipeline in pipelines.items():
                            cluster.send(zip([grid.models[index] for index in route], pipeline.identified, strict=True))
                    if workers:  # imports must not run beside plugin code
                        warming.submit(recording.load_kernels)
                    infer(grid, pipelines, work, cluster or pool, db, hardware, failures, reporter)
                elif not failures.recorded:
                    reporter.say("Nothing to compute: the predictions are stored")
            finally:
                runs.record_failures(db, failures.recorded)

        recorder, ids = Recorder(db, whole.dataset, reporter), []
        for route, pipeline in pipelines.items():
            last, models = pipeline.definition.stages[-1], [grid.models[index] for index in route]
            if sources is not None:
                datasets.declare(db, training.declaration_key(last), sources)
            own = catalog.trained.get(models[-1].label.partition(":")[0])
            for role in () if pipeline.missing else grid.roles[route[-1]]:
                if role == "proposer":
                    board = boards.board(PROPOSALS)
                else:
                    board = boards.for_detector(last.labels, own.classes if own and own.dataset == dataset else None)
                origin = own.origin if own else None
                control = (
                    run_id(_entrant(pipelines[route[-1:]], models[-1:], part, board, origin), board)
                    if route[1:]
                    else None
                )
                ids.append(
                    recorder.record(
                        _entrant(pipeline, models, part, board, origin), part, board, control, score_threshold
                    )
                )
        opening.refresh_runs(db, recorder)
        return Results(runs.load(db, list(dict.fromkeys(ids))), failures.recorded, leaderboards.refresh(db))


def _trained_on(
    db: Database, reference: str, split: Split, trained: list[TrainedModel], reporter: Reporter
) -> list[TrainedModel]:
    mix = mixing.find(db, split.dataset, reference, reporter)
    if found := {each.key: each for each in trained if each.origin.mix_id == mix.id}:
        return list(found.values())
    raise LowbenchError(
        f"No detector was trained on {mix.name} here. Train one with `lowbench train --mix {reference}`, "
        f"or bring its predictions with `lowbench score --mix {reference}`."
    )


def _entrant(
    pipeline: plan.Pipeline, models: list[Model], split: Split, board: Board, origin: Origin | None
) -> runs.Entrant:
    seed, is_recast = pipeline.definition.seed, board.task == "proposal" and models[-1].offer.kind == "detector"
    precision = pipeline.definition.precision
    marks = [f"seed{seed}"] * bool(seed) + [precision] * (precision != FULL_PRECISION) + ["proposals"] * is_recast
    # A file's content tells versions of an entry apart, and its name tells entries apart.
    stages = [(each.offer.kind, each.offer.name, each.changed_values) for each in models]
    return runs.Entrant(
        "@".join(["+".join(model.label for model in models), *marks]),
        digests.of_value(stages, seed, precision, origin)[:16],
        pipeline.id,
        pipeline.definition,
        list(map(Stage.of, models)),
        [(sample.name, key) for sample, key in zip(split.samples, pipeline.keys, strict=True)],
        split.pixels,
        origin,
    )

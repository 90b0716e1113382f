"""The day/night study, from mixes through training to a recommendation."""

from collections.abc import Iterable

from sqlite_utils import Database

from lowbench.api import cells as engine, leaderboards, mixing, opening, training
from lowbench.api.arguments import PathLike, listed, require_range
from lowbench.api.running import Results, run
from lowbench.api.workers import cluster_at, pool_for, wishes
from lowbench.common.errors import LowbenchError, unknown
from lowbench.common.reporter import Reporter
from lowbench.data.dataset import Split
from lowbench.reports import day_night_report, study_files
from lowbench.running.catalog import Catalog
from lowbench.running.pictures import Enhanced
from lowbench.running.trainings import Coach, has_weights
from lowbench.scoring.protocols import PROTOCOLS
from lowbench.store import database, mixes as registry, runs
from lowbench.store.records import Board, Mix, Result, TrainedModel
from lowbench.studies import designs
from lowbench.studies.findings import Study


def study_day_night(
    dataset: str,
    *,
    trainers: str | Iterable[str] = (),
    ratios: str | Iterable[str] = (),
    size: int | None = None,
    dusk: int | None = None,
    by: str | None = None,
    validation: int | None = None,
    mix_seed: int = 0,
    drop_overlap: bool = False,
    seeds: int = 3,
    only_classes: str | Iterable[str] = "common",
    pretrained: bool = False,
    epochs: int | None = None,
    batch: int | None = None,
    image_size: int | None = None,
    metric: str = "ap50",
    night_share: float = 0.5,
    estimate_only: bool = False,
    out: PathLike | None = None,
    plugins: PathLike | Iterable[PathLike] = (),
    device: str = "auto",
    workers: int = 1,
    ray: str | None = None,
    timeout: float | None = None,
    quiet: bool = False,
) -> Study:
    """Train what is missing, score it and report. With no trainer, report on the runs that are stored."""
    require_range("The number of seeds", seeds, 1, 100)
    require_range("The share of night", night_share, 0, 1)
    require_range("The number of added images", dusk or 0, 0, 1e9)
    places = study_files.places(out, "day-night", dataset)
    with Reporter(quiet, animate=workers > 0) as reporter, database.opened() as db:
        split = opening.open_split(db, dataset, None, reporter)
        board = opening.boards_for(split, only_classes, None).board()
        if metric not in (known := PROTOCOLS[board.protocol].headline):
            raise LowbenchError(unknown("headline metric", metric, known))
        if not listed(trainers):
            mixes, results = _stored(db, board, size, dusk, listed(ratios))
            study = _concluded(db, split, board, mixes, results, metric, night_share, reporter)
            return leaderboards.with_study(study, day_night_report.files(study), places)

        opening.require_images(split)
        size = designs.SIZE if size is None else size
        mixer, design, shares = mixing.planned(
            split.dataset, size, listed(ratios), by, validation, mix_seed, drop_overlap
        )
        added = min(round(designs.DUSK_SHARE * size), mixer.most_added(design)) if dusk is None else dusk
        families = (mixing.made(db, split.dataset, mixer, design, each, reporter) for each in sorted({0, added}))
        mixes = [mix for family in families for mix in family if mix.share in shares]
        lessons = [training.lesson_of(mix, split.dataset, board.classes) for mix in mixes]
        files = listed(plugins)

        def score(models: list[TrainedModel]) -> Results:
            names = [model.name for model in models]
            return run(
                dataset,
                detectors=names,
                plugins=files,
                device=device,
                workers=workers,
                ray=ray,
                timeout=timeout,
                quiet=quiet,
            )

        with pool_for("auto" if ray else device, workers, 0, timeout, reporter)[0] as pool:
            catalog, settings = Catalog(files, pool), {"epochs": epochs, "batch": batch, "size": image_size}
            models = {
                model.label: model
                for model in (training.trainer_with(catalog, text, settings) for text in listed(trainers))
            }
            if pretrained and (bare := [label for label, model in models.items() if not has_weights(model)]):
                raise LowbenchError(
                    f"{bare[0]} has no published weights. Give it weights=FILE, or leave out --pretrained."
                )
            coaches = [
                Coach(db, model, Enhanced(None, catalog, pool, reporter), not pretrained, pool, reporter)
                for model in models.values()
            ]
            cells = engine.Cells(coaches, lessons, seeds, reporter)
            if estimate_only or not ray:
                cells.estimate()
            results = (
                []
                if estimate_only
                else cells.work(score, cluster_at(ray, wishes(device, workers, 0, timeout), reporter))
            )
        study = _concluded(db, split, board, mixes, results, metric, night_share, reporter)
        study = cells.qualified(study)
        return study if estimate_only else leaderboards.with_study(study, day_night_report.files(study), places)


def _stored(
    db: Database, board: Board, size: int | None, dusk: int | None, ratios: list[str]
) -> tuple[list[Mix], list[Result]]:
    """Those of the family of mixes that was scored last."""
    known = [
        m
        for m in registry.load(db, board.dataset)
        if size in (None, m.design.size) and (dusk is None or m.added in (0, dusk))
    ]
    by_id = {mix.id: mix for mix in known}
    found = [
        (by_id[each.origin.mix_id], each)
        for each in runs.load(db)
        if each.origin and each.origin.mix_id in by_id and each.status == "ranked"
        if "+".join(stage.label for stage in each.stages[:-1]) == (each.origin.enhancer or "")
        if (each.board.dataset, each.board.split_digest) == (board.dataset, board.split_digest)
    ]
    if not found:
        raise LowbenchError(
            f"No run on {board.title} belongs to such a mix yet. Name a --trainer, such as yolov5s, or bring an "
            "outside trainer's predictions with `lowbench score --mix`."
        )
    newest = found[-1][0]
    added = next((mix.added for mix, _ in reversed(found) if mix.family == newest.family and mix.added), 0)
    shares = designs.shares(ratios, newest.design.values) if ratios else newest.design.shares
    mixes = [mix for mix in known if mix.family == newest.family and mix.added in (0, added) and mix.share in shares]
    return mixes, [result for mix, result in found if mix.id in {each.id for each in mixes}]


def _concluded(
    db: Database,
    split: Split,
    board: Board,
    mixes: list[Mix],
    results: list[Result],
    metric: str,
    night_share: float,
    reporter: Reporter,
) -> Study:
    from lowbench.studies import day_night, measuring

    design = mixes[0].design
    conditions = day_night.conditions(split, design)
    if not conditions:
        raise LowbenchError(f"No image of {split.title} has the {design.attribute} {' or '.join(design.values)}.")
    measurer = measuring.Measurer(db, split, board, conditions, reporter)
    notes = engine.size_notes(design.size)
    if (spread := max(mix.spread[name] for mix in mixes for name in board.classes)) > 0.02:
        notes.append(f"The mixes differ by up to {spread:.0%} in a class's instances, and so not in their light alone.")
    return Study(
        name="day-night",
        board=board,
        size=design.size,
        values=design.values,
        metric=metric,
        conditions={name: int(members.sum()) for name, members in conditions.items()},
        trainers=[
            day_night.conclude(trainer, own, measurer, metric, night_share)
            for trainer, own in engine.grouped(results, mixes).items()
        ],
        notes=notes,
    )

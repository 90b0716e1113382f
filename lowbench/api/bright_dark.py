"""The bright/dark study: classifiers that are trained on mixes of a bright and a dark dataset."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sqlite_utils import Database

import lowbench_plugins
from lowbench.api import cells as engine, leaderboards, opening, training
from lowbench.api.arguments import PathLike, listed, require_range, require_seed
from lowbench.api.workers import cluster_at, pool_for, wishes
from lowbench.common import digests
from lowbench.common.errors import LowbenchError, count, some
from lowbench.common.reporter import Reporter
from lowbench.data import exdark
from lowbench.data.dataset import Dataset, Split
from lowbench.reports import bright_dark_report, study_files
from lowbench.results import boards
from lowbench.results.recording import Recorder
from lowbench.running.catalog import Catalog
from lowbench.running.classifying import Classifying
from lowbench.running.pictures import Enhanced
from lowbench.running.trainings import Coach, Lesson
from lowbench.scoring.protocols import CLASSIFICATION, DEFAULT_SCORE_THRESHOLD
from lowbench.store import database, datasets, mixes as registry, runs
from lowbench.store.records import Board, Mix, Result, TrainedModel
from lowbench.studies import class_mixes
from lowbench.studies.findings import Study


def study_bright_dark(
    dataset: str,
    bright: str,
    *,
    backbone: str | None = None,
    trainer: str | None = None,
    last_layer: bool = False,
    enhancer: str | None = None,
    ratios: str | Iterable[str] = (),
    only_classes: str | Iterable[str] = (),
    per_class: Sequence[int] | None = None,
    seeds: int = 3,
    mix_seed: int = 0,
    epochs: int | None = None,
    batch: int | None = None,
    estimate_only: bool = False,
    out: PathLike | None = None,
    plugins: PathLike | Iterable[PathLike] = (),
    device: str = "auto",
    workers: int = 1,
    ray: str | None = None,
    timeout: float | None = None,
    quiet: bool = False,
) -> Study:
    """Train what is missing, score it and report. The arguments are the command's."""
    require_range("The number of seeds", seeds, 1, 100)
    require_seed(mix_seed)
    if per_class and (len(per_class) != 2 or per_class[0] < 1 or per_class[1] < 0):
        raise LowbenchError("Give the images of a class as TRAIN,VAL, such as 250,150.")
    wanted, places = class_mixes.ratios(listed(ratios)), study_files.places(out, "bright-dark", dataset)
    with Reporter(quiet, animate=workers > 0) as reporter, database.opened() as db:
        joined, classes = joined_with_classes(db, bright, dataset, only_classes, reporter)
        parts = class_mixes.parts(joined, classes, per_class, mix_seed)
        mixes = class_mixes.draw(parts, classes, wanted, per_class or class_mixes.PER_CLASS, mix_seed)
        train, validation, test = (_kept(db, each) for each in parts)
        if not test.samples:
            raise LowbenchError("No image is left for testing. Lower --per-class.")
        opening.require_images(test)
        lessons = [
            training.usable(Lesson(_only(train, mix.images), _only(validation, mix.validation), classes, mix))
            for mix in mixes
        ]
        registry.add(db, mixes)
        board = boards.Boards(test, CLASSIFICATION, classes).board()
        pool, hardware = pool_for("auto" if ray else device, workers, 0, timeout, reporter)
        with pool:
            catalog, recorder = Catalog(listed(plugins), pool), Recorder(db, test.dataset, reporter)
            enhanced = Enhanced(enhancer, catalog, pool, reporter)

            def cells_for(layers: str | None) -> engine.Cells:
                settings = {"model": backbone, "layers": layers, "epochs": epochs, "batch": batch}
                model = training.trainer_with(
                    catalog, trainer or lowbench_plugins.DEFAULT_CLASSIFIER_TRAINER, settings, "classification"
                )
                if layers and model.values["layers"] != layers:
                    raise LowbenchError(f"--last-layer and {trainer} contradict each other.")
                return engine.Cells([Coach(db, model, enhanced, False, pool, reporter)], lessons, seeds, reporter)

            def score(models: list[TrainedModel]) -> list[Result]:
                ids = []
                for each in models:
                    catalog.trained[each.name] = each
                    classifying = Classifying(catalog.model(each.name, ["classifier"]), pool, reporter)
                    entrant = classifying.entrant(db, test, enhanced, each.origin, hardware)
                    ids.append(recorder.record(entrant, test, board, None, DEFAULT_SCORE_THRESHOLD))
                return runs.load(db, ids)

            baseline = [cells_for("last")] if last_layer or not trainer else []
            tuned = [] if last_layer else [cells_for(None)]
            for each in tuned if estimate_only or not ray else ():
                each.estimate()
            if baseline:
                images = len({name for mix in mixes for name in mix.images + mix.validation}) + len(test.samples)
                reporter.say(
                    f"The last layer alone: one pass over {count(images, 'image')}, then seconds for each training"
                )
            results = []
            for each in () if estimate_only else baseline + tuned:
                # The last layers stay here, since they share one pass over the images.
                address = ray if any(each is cells for cells in tuned) else None
                results += each.work(score, cluster_at(address, wishes(device, workers, 0, timeout), reporter))
        opening.refresh_runs(db, Recorder(db, opening.open_dataset(db, joined.name, reporter), reporter))
        is_full = per_class is None and classes == exdark.CLASSES and not joined.partial and bool(tuned)
        study = _concluded(db, test, board, mixes, results, is_full, reporter)
    for each in baseline + tuned:
        study = each.qualified(study)
    return study if estimate_only else leaderboards.with_study(study, bright_dark_report.files(study), places)


def joined_with_classes(
    db: Database, bright: str, dark: str, only_classes: str | Iterable[str], reporter: Reporter
) -> tuple[Dataset, list[str]]:
    joined = opening.open_dataset(db, f"{bright}+{dark}", reporter)
    for source, name in (("bright", bright), ("dark", dark)):
        if not any(sample.label for sample in joined.samples if sample.attributes["source"] == source):
            raise LowbenchError(
                f"The images of {name} have no class of their own, as ExDark's and `lowbench data bright`'s have."
            )
    classes = boards.class_set(joined, opening.class_names(joined, only_classes)) or joined.classes
    if len(classes) < 2:
        raise LowbenchError("Classification needs at least two classes.")
    return joined, classes


def _kept(db: Database, split: Split) -> Split:
    """A split that is not the dataset's own is stored under a name of its own, so that its runs can be reopened."""
    dataset, names = split.dataset, [sample.name for sample in split.samples]
    if not names or (split.name in dataset.splits and dataset.split(split.name).samples == split.samples):
        return split
    name = f"{split.name}-{digests.of_value(names)[:6]}"
    datasets.add_split(db, dataset.name, name, names)
    return replace(split, name=name)


def _only(split: Split, names: list[str]) -> Split:
    wanted = set(names)
    return replace(split, samples=[sample for sample in split.samples if sample.name in wanted])


def _concluded(
    db: Database, test: Split, board: Board, mixes: list[Mix], results: list[Result], is_full: bool, reporter: Reporter
) -> Study:
    from lowbench.studies import bright_dark, measuring

    conditions, size = bright_dark.conditions(test), mixes[0].design.size
    measurer = measuring.Measurer(db, test, board, conditions, reporter)
    notes = engine.size_notes(size)
    if lacking := bright_dark.gaps(test, board.classes):
        notes.append(f"No image is left to test {some(lacking, 6)}.")
    if rounded := [
        f"{mix.name} has {mix.counts['bright']} and {mix.counts['dark']}"
        for mix in mixes
        if not mix.shuffled and abs(100 * mix.counts["bright"] / len(mix.images) - mix.share) > 2
    ]:
        notes.append(f"Whole images cannot keep every ratio: {some(rounded)}.")
    return Study(
        name="bright-dark",
        board=board,
        size=size,
        values=mixes[0].design.values,
        metric=bright_dark.METRIC,
        conditions={name: int(members.sum()) for name, members in conditions.items()},
        trainers=[
            bright_dark.conclude(db, name, own, measurer, test) for name, own in engine.grouped(results, mixes).items()
        ],
        notes=notes,
        published=bright_dark.PUBLISHED if is_full else {},
    )

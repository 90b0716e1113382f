"""Training one detector."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from sqlite_utils import Database

from lowbench.api import mixing, opening
from lowbench.api.arguments import PathLike, listed, require_range, require_seed
from lowbench.api.workers import pool_for
from lowbench.common.errors import LowbenchError, count, some
from lowbench.common.reporter import Reporter
from lowbench.data.dataset import Dataset, Split
from lowbench.plugin import parameters, specs
from lowbench.plugin.identity import Model
from lowbench.results import boards
from lowbench.running.catalog import Catalog
from lowbench.running.pictures import Enhanced
from lowbench.running.trainings import Coach, Lesson, has_weights
from lowbench.store import database, trained as registry
from lowbench.store.records import Mix, TrainedModel
from lowbench.studies import designs, leaks
from lowbench.studies.mixing import splits_of

_MOST_SET_ASIDE = round(designs.VALIDATION_SHARE * designs.SIZE)


def train(
    dataset: str,
    trainer: str,
    *,
    mix: str | None = None,
    split: PathLike | None = None,
    enhancer: str | None = None,
    only_classes: str | Iterable[str] = (),
    validation: int | None = None,
    from_scratch: bool = False,
    epochs: int | None = None,
    batch: int | None = None,
    image_size: int | None = None,
    name: str | None = None,
    plugins: PathLike | Iterable[PathLike] = (),
    seed: int = 0,
    device: str = "auto",
    workers: int = 1,
    timeout: float | None = None,
    quiet: bool = False,
) -> TrainedModel:
    """Train a detector, or resume or return the one that was trained so before. Its `name` is then a model."""
    require_seed(seed)
    require_range("The number of validation images", validation or 0, 0, 1e9)
    if mix and (split or validation is not None):
        raise LowbenchError("A mix has its own training and validation lists. Leave out --split and --validation.")
    with Reporter(quiet, animate=workers > 0) as reporter, database.opened() as db:
        opened = opening.open_dataset(db, dataset, reporter)
        classes = boards.class_set(opened, opening.class_names(opened, only_classes)) or opened.classes
        if mix:
            lesson = lesson_of(mixing.find(db, opened, mix, reporter), opened, classes)
        else:
            lesson = _whole_lesson(db, opened, split, classes, validation, reporter)
        with pool_for(device, workers, 0, timeout, reporter)[0] as pool:
            catalog = Catalog(listed(plugins), pool)
            if name is not None and (
                not specs.NAME.fullmatch(name) or any(each.name == name for each in catalog.offers)
            ):
                raise LowbenchError(f"'{name}' cannot name the model. Use no spaces or ':,=+', and no plugin's name.")
            model = trainer_with(catalog, trainer, {"epochs": epochs, "batch": batch, "size": image_size})
            coach = Coach(db, model, Enhanced(enhancer, catalog, pool, reporter), from_scratch, pool, reporter)
            if coach.finished(lesson, seed):
                reporter.say("Nothing to train: it was trained in this way before")
            elif not (from_scratch or has_weights(model)):
                reporter.say(f"{model.offer.name} has no published weights, so it starts from scratch")
            return coach.train(lesson, seed, name)


def list_trained() -> list[TrainedModel]:
    with database.opened() as db:
        return registry.load(db)


def trainer_with(catalog: Catalog, text: str, settings: Mapping[str, object], task: str = "detection") -> Model:
    """`settings` stand for the parameters that the text does not give."""
    name, given = parameters.parse(text)
    model = catalog.registered(name, {key: str(v) for key, v in settings.items() if v is not None} | given, ["trainer"])
    if model.offer.task != task:
        raise LowbenchError(f"{name} is a trainer for {model.offer.task}, and this is {task}.")
    return model


def lesson_of(mix: Mix, dataset: Dataset, classes: list[str]) -> Lesson:
    return usable(Lesson(*splits_of(mix, dataset, dataset.split()), classes, mix))


def _whole_lesson(
    db: Database,
    dataset: Dataset,
    split: PathLike | None,
    classes: list[str],
    validation: int | None,
    reporter: Reporter,
) -> Lesson:
    """Validation is the split `val` unless that is scored on. Then it is set aside from the training images."""
    whole = opening.open_split(db, dataset.name, split, reporter) if split else leaks.training_split(dataset)
    # A split that the user names is taken as it is. A run on its images is flagged, and not ranked.
    held_out = [] if split else dataset.split().samples
    train = leaks.without(whole, held_out)
    if dataset.splits.get("val") and dataset.default_split != "val" and not split:
        aside = leaks.without(dataset.split("val"), held_out)
        aside = aside if validation is None else aside.limited(validation)
    else:
        usual = min(int(designs.VALIDATION_SHARE * len(train.samples)), _MOST_SET_ASIDE)
        rows = np.sort(train.scattered("validation")[: usual if validation is None else validation])
        aside = replace(train, samples=[train.samples[row] for row in rows])
    kept = leaks.without(train, aside.samples)
    if copies := len(whole.samples) - len(kept.samples) - len(aside.samples) * (aside.name == whole.name):
        reporter.say(f"Leaving out {count(copies, 'training image')} with a copy among the validation or test images")
    return usable(Lesson(kept, aside, classes))


def usable(lesson: Lesson) -> Lesson:
    for split in (lesson.train, lesson.validation):
        opening.require_images(split)
        _require_readable(split)
    columns = [lesson.train.dataset.classes.index(name) for name in lesson.classes]
    if not (lesson.train.instances()[:, columns].any() or any(each.label for each in lesson.train.samples)):
        raise LowbenchError(f"The training images hold no object of {some(lesson.classes, 12)}.")
    return lesson


def _require_readable(split: Split) -> None:
    if names := [sample.name for sample in split.samples if sample.image and not sample.image.width]:
        raise LowbenchError(f"{count(len(names), 'image')} of {split.title} cannot be decoded: {some(names)}.")

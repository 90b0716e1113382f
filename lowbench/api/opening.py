"""From the names that users give to datasets, splits, boards and training data."""

from collections.abc import Iterable
from pathlib import Path

from sqlite_utils import Database

from lowbench.api.arguments import PathLike, listed
from lowbench.common import digests, folders
from lowbench.common.errors import LowbenchError, count, some, unknown
from lowbench.common.reporter import Reporter
from lowbench.data import demo, files, joining, reading, user_lists
from lowbench.data.dataset import Dataset, Split
from lowbench.results import recording
from lowbench.results.boards import Boards
from lowbench.results.recording import Recorder
from lowbench.scoring.protocols import CLASSIFICATION
from lowbench.store import datasets as registry
from lowbench.store.records import Result


def open_dataset(db: Database, name: str, reporter: Reporter) -> Dataset:
    locations = registry.locations(db)
    if name == demo.NAME:
        dataset = demo.build(reporter)
    elif name.count("+") == 1:
        dataset = joining.join(*(open_dataset(db, part, reporter) for part in name.split("+")))
    elif name not in locations:
        known = unknown("dataset", name, [demo.NAME, *locations])
        raise LowbenchError(f"{known} Add one with: lowbench data add NAME PATH")
    else:
        path, partial, slices = locations[name]
        if gone := next((each for each in (path, slices) if each and not each.exists()), None):
            options = " --partial" * partial + " --slices FILE" * bool(slices)
            raise LowbenchError(
                f"{name} is no longer at {gone}. Give its new place with: lowbench data add {name} PATH{options}."
                " Its predictions are kept."
            )
        dataset = reading.open_dataset(name, path, partial, reporter, slices)
    return user_lists.with_splits(dataset, registry.splits(db, name))


def open_split(db: Database, dataset: str, split: PathLike | None, reporter: Reporter) -> Split:
    """`split` is a name, or a file that lists images. A list is kept under its file's name."""
    opened = open_dataset(db, dataset, reporter)
    name = str(split) if split else None
    # The dataset's own splits come first, so that a stray file called `test` changes nothing.
    is_own = name in opened.splits and name not in registry.splits(db, dataset)
    if name and not is_own and folders.absolute(name).is_file():
        images, file = user_lists.listed_names(files.one(folders.absolute(name)), opened), Path(name)
        name = file.name
        if name in opened.splits and registry.splits(db, dataset).get(name) != images:
            name = f"{file.stem}-{digests.of_value(images)[:6]}{file.suffix}"
        registry.add_split(db, dataset, name, images)
        opened = user_lists.with_splits(opened, {name: images})
    found = opened.split(name)
    if not found.samples:
        filled = [each for each, members in opened.splits.items() if members]
        raise LowbenchError(f"{found.title} holds no image. Choose another with --split: {', '.join(filled)}.")
    return found


def split_of(db: Database, result: Result, reporter: Reporter) -> Split:
    split = recording.split_of(result, open_dataset(db, result.board.dataset, reporter))
    if split is None:
        raise LowbenchError(f"{result.board.title} has changed since {result.name} was scored. Run or score it again.")
    return split


def require_images(split: Split) -> None:
    if missing := [sample.name for sample in split.samples if sample.image is None]:
        raise LowbenchError(
            f"{len(missing):,} of the {len(split.samples):,} images of {split.title} are missing: {some(missing)}. "
            f"To use those present: lowbench data add {split.dataset.name} PATH --partial"
        )
    if resized := [
        each.name
        for each in split.samples
        if each.image and each.image.width and each.stated_size not in (None, each.image.size(split.dataset.exif))
    ]:
        raise LowbenchError(
            f"{split.title} has {count(len(resized), 'image')} of another size than its labels state, so the boxes "
            f"would not fit: {some(resized)}."
        )


def boards_for(split: Split, only_classes: str | Iterable[str], protocol: str | None) -> Boards:
    if (protocol or "").lower() == CLASSIFICATION.name:
        raise LowbenchError("Classifiers are trained and scored by `lowbench study bright-dark`.")
    return Boards.of(split, class_names(split.dataset, only_classes), protocol)


def class_names(dataset: Dataset, texts: str | Iterable[str]) -> list[str]:
    """A class whose name holds a comma is taken whole."""
    names = [name for text in listed(texts) for name in ([text] if text in dataset.classes else text.split(","))]
    return [name.strip() for name in names if name.strip()]


def training_sources(db: Database, trained_on: str | Iterable[str], reporter: Reporter) -> list[str] | None:
    """None where nothing is declared. Each is checked, since a misspelt one would hide an overlap."""
    texts = listed(trained_on)
    sources = []
    for text in texts if texts != ["none"] else ():
        dataset, _, split = text.partition("/")
        found = open_dataset(db, dataset, reporter)
        is_known = not split or (split in found.splits and not Path(split).is_file())
        sources.append(text if is_known else open_split(db, dataset, split, reporter).title.replace(" / ", "/", 1))
    return sources if texts else None


def refresh_runs(db: Database, recorder: Recorder) -> None:
    added = {demo.NAME, *registry.locations(db)}
    recorder.refresh(lambda name: open_dataset(db, name, Reporter(quiet=True)) if name in added else None)


def require_outside(db: Database, dataset: str, target: Path) -> None:
    """A dataset is everything below its folder, so a copy there would become a part of it."""
    if location := registry.locations(db).get(dataset):
        root, inner = reading.root_of(location.path).resolve(), target.resolve()
        if inner.is_relative_to(root) and all(map(digests.is_visible, inner.relative_to(root).parts)):
            raise LowbenchError(f"{target} lies inside the dataset {dataset}. Choose a folder outside {root}.")

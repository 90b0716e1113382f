"""Adding, listing, checking and counting datasets."""

import re

import msgspec
from sqlite_utils import Database

from lowbench.api.arguments import PathLike
from lowbench.common import folders
from lowbench.common.errors import LowbenchError, unknown
from lowbench.common.reporter import Reporter
from lowbench.data import audit, demo, exdark, exdark_download, reading, statistics
from lowbench.data.dataset import Dataset
from lowbench.store import database, datasets as registry


class DatasetSummary(msgspec.Struct, frozen=True):
    name: str
    path: str | None = None
    format: str | None = None
    demo: bool = False
    partial: bool = False
    splits: dict[str, statistics.SplitStatistics] = {}
    notes: list[str] = []
    error: str | None = None
    """Why it cannot be opened now."""


def add_dataset(name: str, path: PathLike, *, partial: bool = False, quiet: bool = False) -> DatasetSummary:
    """Register the dataset in a folder or zip, which stays where it is. Adding a name again re-points it.

    With `partial`, its splits hold only the images that are present.
    """
    if name == demo.NAME or not re.fullmatch(r"\w[\w.-]*", name):
        raise LowbenchError(f"'{name}' cannot name a dataset. Use letters, digits and hyphens, and not 'demo'.")
    location = registry.Location(folders.absolute(path), partial)
    with Reporter(quiet) as reporter, database.opened() as db:
        dataset = reading.open_folder(name, location.path, partial, reporter)
        registry.add(db, name, location)
    return _summary(dataset, location)


def fetch_dataset(
    name: str, folder: PathLike | None = None, *, accept_terms: bool, mirror: str | None = None, quiet: bool = False
) -> DatasetSummary:
    """Download a dataset, verify it and add it. A broken-off download resumes."""
    terms = dataset_terms(name)
    if not accept_terms:
        raise LowbenchError(f"{terms}\nNothing was downloaded, since the terms were not accepted.")
    target = folders.absolute(folder) if folder else folders.home() / "data" / name
    with Reporter(quiet) as reporter:
        exdark_download.download(target, mirror, reporter)
    return add_dataset(name, target, quiet=quiet)


def dataset_terms(name: str) -> str:
    if name != exdark.FORMAT:
        raise LowbenchError(unknown("dataset to fetch named", name, [exdark.FORMAT]))
    return exdark_download.TERMS


def list_datasets(*, quiet: bool = False) -> list[DatasetSummary]:
    summaries = []
    with Reporter(quiet) as reporter, database.opened() as db:
        for name, location in ({demo.NAME: None} | registry.locations(db)).items():
            try:
                summaries.append(_summary(open_dataset(db, name, reporter), location))
            except LowbenchError as error:
                summaries.append(DatasetSummary(name, location and str(location.path), error=str(error)))
    return summaries


def dataset_stats(name: str, *, quiet: bool = False) -> DatasetSummary:
    with Reporter(quiet) as reporter, database.opened() as db:
        return _summary(open_dataset(db, name, reporter), registry.locations(db).get(name))


def check_dataset(name: str, *, quiet: bool = False) -> audit.Audit:
    """Decode every image, and look for missing files, stray boxes and copies across splits."""
    with Reporter(quiet) as reporter, database.opened() as db:
        return audit.audit(open_dataset(db, name, reporter), reporter)


def open_dataset(db: Database, name: str, reporter: Reporter) -> Dataset:
    if name == demo.NAME:
        return demo.build(reporter)
    locations = registry.locations(db)
    if name not in locations:
        known = unknown("dataset", name, [demo.NAME, *locations])
        raise LowbenchError(f"{known} Add one with: lowbench data add NAME PATH")
    path, partial = locations[name]
    if not path.exists():
        raise LowbenchError(
            f"{name} is no longer at {path}. Give its new place with: lowbench data add {name} PATH"
            f"{' --partial' if partial else ''}. Its predictions are kept."
        )
    return reading.open_folder(name, path, partial, reporter)


def _summary(dataset: Dataset, location: registry.Location | None) -> DatasetSummary:
    splits = {name: statistics.of_split(dataset.split(name)) for name in dataset.splits}
    path = str(location.path) if location else None
    return DatasetSummary(dataset.name, path, dataset.format, dataset.demo, dataset.partial, splits, dataset.notes)

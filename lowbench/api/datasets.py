"""Adding, listing, checking and counting datasets."""

import re

import msgspec

from lowbench.api import leaderboards
from lowbench.api.arguments import PathLike
from lowbench.api.opening import open_dataset, refresh_runs
from lowbench.common import folders
from lowbench.common.errors import LowbenchError, unknown
from lowbench.common.reporter import Reporter
from lowbench.data import audit, demo, exdark, exdark_download, reading, statistics, user_lists
from lowbench.data.dataset import Dataset
from lowbench.results.recording import Recorder
from lowbench.store import database, datasets as registry, runs


class DatasetSummary(msgspec.Struct, frozen=True):
    name: str
    path: str | None = None
    format: str | None = None
    demo: bool = False
    partial: bool = False
    default_split: str | None = None
    splits: dict[str, statistics.SplitStatistics] = {}
    notes: list[str] = []
    release: str | None = None
    error: str | None = None
    """Why it cannot be opened now."""


def add_dataset(
    name: str, path: PathLike, *, partial: bool = False, slices: PathLike | None = None, quiet: bool = False
) -> DatasetSummary:
    """Register a dataset, which stays where it is. Adding a name again re-points it.

    With `partial`, its splits hold only the images that are present. `slices` is a CSV file of image attributes.
    """
    require_dataset_name(name)
    location = registry.Location(folders.absolute(path), partial, folders.absolute(slices) if slices else None)
    with Reporter(quiet) as reporter, database.opened() as db:
        dataset = reading.open_dataset(name, location.path, partial, reporter, location.slices)
        registry.add(db, name, location)
        dataset = user_lists.with_splits(dataset, registry.splits(db, name))
        if runs.scored_with(db, name):
            refresh_runs(db, Recorder(db, dataset, reporter))
            leaderboards.refresh(db)
    return _summary(dataset, location)


def fetch_dataset(
    name: str,
    folder: PathLike | None = None,
    *,
    accept_terms: bool,
    mirror: str | None = None,
    labels_only: bool = False,
    quiet: bool = False,
) -> DatasetSummary:
    """Download a dataset, verify it and add it. A broken-off download resumes."""
    terms = dataset_terms(name)
    if not accept_terms:
        raise LowbenchError(f"{terms}\nNothing was downloaded, since the terms were not accepted.")
    target = folders.absolute(folder) if folder else folders.home() / "data" / name
    with Reporter(quiet) as reporter:
        exdark_download.download(target, mirror, labels_only, reporter)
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


def dataset_stats(name: str, *, figure: PathLike | None = None, quiet: bool = False) -> DatasetSummary:
    """`figure` is an .svg, .pdf or .png file for charts of all the images."""
    target = folders.absolute(figure) if figure else None
    if target and target.suffix.lower() not in (".svg", ".pdf", ".png"):
        raise LowbenchError(f"{target.name} must end in .svg, .pdf or .png.")
    with Reporter(quiet) as reporter, database.opened() as db:
        summary = _summary(open_dataset(db, name, reporter), registry.locations(db).get(name))
    if target:
        from lowbench.reports import dataset_figure

        widest = max(summary.splits.values(), key=lambda split: split.images)
        with folders.replacing(target) as file:
            file.write(
                dataset_figure.draw(name + " (partial data)" * summary.partial, widest, target.suffix[1:].lower())
            )
    return summary


def check_dataset(name: str, *, quiet: bool = False) -> audit.Audit:
    """Decode every image, and look for missing files, stray boxes and copies across splits."""
    with Reporter(quiet) as reporter, database.opened() as db:
        return audit.audit(open_dataset(db, name, reporter), reporter)


def require_dataset_name(name: str) -> None:
    if name == demo.NAME or not re.fullmatch(r"\w[\w.-]*", name):
        raise LowbenchError(f"'{name}' cannot name a dataset. Use letters, digits and hyphens, and not 'demo'.")


def _summary(dataset: Dataset, location: registry.Location | None) -> DatasetSummary:
    splits = {name: statistics.of_split(dataset.split(name)) for name in dataset.splits}
    path = str(location.path) if location else None
    return DatasetSummary(
        dataset.name,
        path,
        dataset.format,
        dataset.demo,
        dataset.partial,
        dataset.default_split,
        splits,
        dataset.notes,
        dataset.release,
    )

"""Writing submissions, and verifying them."""

import contextlib
import functools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

import msgspec
from sqlite_utils import Database

from lowbench.api import opening
from lowbench.api.arguments import PathLike, listed
from lowbench.common import compiling, folders
from lowbench.common.errors import LowbenchError, NotReady
from lowbench.common.reporter import Reporter
from lowbench.common.terms import Metrics
from lowbench.data import bdd100k, demo, exdark, reading, writing
from lowbench.data.dataset import Dataset
from lowbench.results.training import Overlaps
from lowbench.store import database, datasets as registry, runs
from lowbench.store.records import Result
from lowbench.submitting import labels, manifest as manifests, packing, verdicts, verifying

SUBMISSIONS = "submissions"


class Verification(msgspec.Struct, frozen=True):
    folder: str
    status: Literal["rescored", "reproduced", "not rescored", "refused"]
    reason: str | None = None
    name: str | None = None
    metrics: Metrics = {}
    protocol: str | None = None


def submit(
    run: str | Result,
    *,
    authors: str | Iterable[str] = (),
    links: str | Iterable[str] = (),
    licence: str | None = None,
    trained_on: str | Iterable[str] = (),
    out: PathLike = SUBMISSIONS,
    quiet: bool = False,
) -> Path:
    """Write a run, with its raw control, as a new folder below `out`. The arguments are the command's."""
    with Reporter(quiet) as reporter, database.opened() as db:
        [result] = runs.load(db, [runs.resolve(db, run.run if isinstance(run, Result) else run)])
        if result.status == "limited":
            raise LowbenchError(
                f"{result.name} covers only {result.images:,} of {result.board.images:,} images: drop --limit."
            )
        if result.board.task == "classification":
            raise LowbenchError("Only detectors and proposers can be submitted.")
        control = next(iter(runs.load(db, [result.control])), None) if result.control else None
        if result.control and not control:
            raise LowbenchError(f"The raw control of {result.name} was removed. Run or score that again.")
        split = opening.split_of(db, result, reporter)
        credit = manifests.Credit(listed(authors), listed(links))
        target = folders.absolute(out) / packing.folder_name(result)
        if target.exists():
            raise LowbenchError(f"{result.name} is in {target} already. To write it anew, remove that folder.")
        if split.dataset.format not in (exdark.FORMAT, bdd100k.FORMAT) and not split.dataset.demo:
            reporter.say(f"Only those who have the labels of {split.dataset.name} can verify this.")
        reporter.status("Packing the predictions")
        try:
            with compiling.announced(reporter.status):
                files = packing.files(db, result, control, split, credit, licence, listed(trained_on))
        except msgspec.ValidationError as error:
            raise LowbenchError(f"That makes no valid manifest: {error}.") from error
    with writing.new_folder(target) as folder:
        for name, content in files.items():
            (folder / name).write_bytes(content)
    return target


def verify(folder: PathLike = SUBMISSIONS, *, check: bool = False, quiet: bool = False) -> list[Verification]:
    """Check and rescore one submission, or each in a folder. Only one that passes gets scores beside its manifest.

    With `check` nothing is written, and the scores that lie there must be the right ones.
    """
    submissions, found = verdicts.folders_in(folders.absolute(folder)), []
    with Reporter(quiet) as reporter, database.opened() as db, compiling.announced(reporter.status):
        known, local, entered = _Labels(db, reporter), runs.load(db, brief=True), dict[str, Path]()
        for submission in submissions:
            reporter.status(f"Verifying {submission.name}")
            try:
                manifest = manifests.read(submission)
                split = labels.find(manifest.data, known.starting_with(manifest.data.dataset))
                overlap = functools.partial(Overlaps(split.dataset, known.named).count, split=split)
                verified = verifying.verify(submission, manifest, split, overlap, local)
                if (first := entered.setdefault(verified.runs[-1].result.run, submission)) != submission:
                    raise LowbenchError(f"It is the same run as {first.name}.")
                if check:
                    verifying.require_stored(submission, verified)
            except LowbenchError as error:
                status: Literal["not rescored", "refused"] = (
                    "not rescored" if isinstance(error, NotReady) else "refused"
                )
                found.append(Verification(str(submission), status, str(error)))
                continue
            if not check:
                verdicts.write(submission, verified)
            mark, result = verified.runs[-1].mark, verified.runs[-1].result
            found.append(Verification(str(submission), mark, None, result.name, result.metrics, result.board.protocol))
    return found


class _Labels:
    """The added datasets, each with all of its labels, even where `--partial` keeps only the images that are here."""

    def __init__(self, db: Database, reporter: Reporter) -> None:
        self._db, self._reporter, self._locations = db, reporter, registry.locations(db)
        self.named = functools.cache(self._open)

    def starting_with(self, name: str) -> Iterator[Dataset]:
        return filter(None, map(self.named, dict.fromkeys([name, *self._locations])))

    def _open(self, name: str) -> Dataset | None:
        if (location := self._locations.get(name)) and location.partial:
            with contextlib.suppress(LowbenchError):  # some labels may be missing too
                return reading.open_dataset(name, location.path, False, self._reporter, location.slices)
        try:
            return opening.open_dataset(self._db, name, self._reporter) if location or name == demo.NAME else None
        except LowbenchError as error:
            self._reporter.problem(str(error))
            return None

"""Building the site: the local view, a copy for publishing, or the board of the submissions."""

import functools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import filelock
import msgspec
from sqlite_utils import Database

from lowbench.api.arguments import PathLike, listed
from lowbench.common import folders, privacy
from lowbench.common.errors import LowbenchError
from lowbench.reports import study_files, wording
from lowbench.reports.study_files import Findings
from lowbench.site import folder as site_folder, pages
from lowbench.site.content import Content, Submitted
from lowbench.store import database, runs
from lowbench.store.records import Result
from lowbench.submitting import verdicts

_PUBLISHED = "leaderboard"


def leaderboard(
    out: PathLike | None = None,
    *,
    submissions: PathLike | None = None,
    galleries: str | Iterable[str] = (),
    plugins: PathLike | Iterable[PathLike] = (),
    quiet: bool = False,
) -> Path:
    """Write the site, and return its front page. One in `out` shows no local folder and no picture of a dataset.

    With `submissions`, it is built from that folder alone, by default into ./leaderboard.
    """
    if (out or submissions) and (galleries or plugins):
        raise LowbenchError(
            "Galleries hold the datasets' pictures, so they are only in the local view. Leave out --out."
        )
    if out and folders.absolute(out).resolve().is_relative_to(_local().resolve()):
        raise LowbenchError(f"{_local()} holds the local view. Choose another folder for publishing.")
    if submissions:
        return _write(_submitted(folders.absolute(submissions)), folders.absolute(out or _PUBLISHED))
    with database.opened() as db:
        if out:
            with db.atomic():
                return _write(_stored(db, local=False), folders.absolute(out))
        from lowbench.api import galleries as drawing

        drawing.draw_missing(db, listed(galleries), listed(plugins), quiet)
        return refresh(db)


def refresh(db: Database) -> Path:
    # Without the lock an older view could be written last, and without the transaction a run could vanish midway.
    with filelock.FileLock(f"{_local()}.lock"), db.atomic():
        return _write(_stored(db, local=True), _local())


def with_study(study: Findings, files: Mapping[str, bytes], places: Sequence[Path]) -> Findings:
    """Write a study's report, and show it on the site."""
    written = study_files.write(study, files, places)
    with database.opened() as db:
        refresh(db)
    return written


def _local() -> Path:
    return folders.home() / "leaderboard"


def _write(content: Content, folder: Path) -> Path:
    site_folder.write(pages.Site(content).parts(), folder, is_ours=content.local)
    return folder / pages.FRONT


def _stored(db: Database, local: bool) -> Content:
    results = runs.load(db, brief=True)
    shown = results if local else _told_apart(list(map(privacy.without_folders, results)))
    return Content(shown, functools.partial(runs.resamples, db), local, study_files.filed())


def _submitted(root: Path) -> Content:
    found: dict[str, tuple[Result, bytes, Submitted]] = {}
    entered: dict[str, Path] = {}
    for folder in verdicts.folders_in(root):
        try:
            manifest, rescored, resamples = verdicts.read(folder)
        except LowbenchError as error:
            raise LowbenchError(f"{folder}: {error}") from error
        if (first := entered.setdefault(rescored[-1].result.run, folder)) != folder:
            raise LowbenchError(f"{first} and {folder} hold the same run. Keep the one that came first.")
        for each, packed in zip(rescored, resamples, strict=True):
            if each is rescored[-1] or each.result.run not in found:  # several submissions may share one control
                found[each.result.run] = (each.result, packed, Submitted(folder.name, manifest, each.mark))
    results = sorted((result for result, *_ in found.values()), key=lambda result: (result.created, result.run))
    shown = _told_apart(_one_of_each_control(results, set(entered)))
    return Content(shown, lambda run: found[run][1], False, [], {run: each[2] for run, each in found.items()})


def _one_of_each_control(results: list[Result], entered: set[str]) -> list[Result]:
    """Each machine's raw run of one model differs in its last digits. The others serve only their own variants."""
    ranked: dict[tuple[str, str], str] = {}
    for result in sorted(results, key=lambda each: (each.status != "ranked", each.run not in entered)):
        ranked.setdefault((result.board.id, result.name), result.run)
    kept = entered | set(ranked.values())
    return [each if each.run in kept else msgspec.structs.replace(each, status="superseded") for each in results]


def _told_apart(results: list[Result]) -> list[Result]:
    """Without their folders, two checkpoints called best.pt would have one name."""
    times = Counter((each.board.id, wording.run_name(each)) for each in results if each.status == "ranked")
    return [
        msgspec.structs.replace(each, name=f"{each.name} ({each.run[:6]})")
        if times[each.board.id, wording.run_name(each)] > 1
        else each
        for each in results
    ]

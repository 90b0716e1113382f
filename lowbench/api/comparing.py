"""Comparisons between stored runs, and their tables and figures."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
from sqlite_utils import Database

from lowbench.api import opening
from lowbench.api.arguments import PathLike, listed, require_range, require_score_threshold, require_seed
from lowbench.common import folders
from lowbench.common.errors import LowbenchError, unknown
from lowbench.common.reporter import Reporter
from lowbench.data.dataset import Split
from lowbench.reports import comparison_tables, tables
from lowbench.results import pairing
from lowbench.results.comparisons import Comparison
from lowbench.scoring.protocols import DEFAULT_RESAMPLES, DEFAULT_SCORE_THRESHOLD, PROTOCOLS
from lowbench.store import database, runs
from lowbench.store.records import Result

FORMATS_BY_SUFFIX = {".md": "markdown", ".csv": "csv", ".json": "json", ".tex": "latex", ".svg": "svg", ".pdf": "pdf"}

Comparisons = Comparison | Sequence[Comparison]


def compare(
    a: str | Result,
    b: str | Result,
    *,
    resamples: int = DEFAULT_RESAMPLES,
    seed: int = 0,
    score_threshold: float = DEFAULT_SCORE_THRESHOLD,
    quiet: bool = False,
) -> Comparison:
    """The difference B − A overall, by slice and by class, with intervals, verdicts and the reasons for it."""
    references = [each.run if isinstance(each, Result) else each for each in (a, b)]
    with Reporter(quiet) as reporter, database.opened() as db:
        first, second = ({row["board"] for row in runs.fitting(db, reference)} for reference in references)
        ids = [runs.resolve(db, reference, first & second) for reference in references]
        run_a, run_b = runs.load(db, ids)
        pairing.require_alike(run_a, run_b, (runs.pixels(db, ids[0]), runs.pixels(db, ids[1])))
        split = opening.split_of(db, run_a, reporter)
        return _compare(db, split, [(run_a, run_b)], (resamples, seed, score_threshold), reporter, in_full=True)[0]


def compare_to_baselines(
    dataset: str | None = None, *, resamples: int = DEFAULT_RESAMPLES, seed: int = 0, quiet: bool = False
) -> list[Comparison]:
    """For each detector, every enhancer and denoiser against raw images and against each classical baseline."""
    found = []
    with Reporter(quiet) as reporter, database.opened() as db:
        if dataset:
            opening.open_dataset(db, dataset, reporter)
        stored = [result for result in runs.load(db, brief=True) if dataset in (None, result.board.dataset)]
        for pairs in pairing.against_baselines(stored):
            try:
                split = opening.split_of(db, pairs[0][0], reporter)
            except LowbenchError as error:
                reporter.problem(f"Leaving out {pairs[0][0].name}: {error}")
                continue
            found += _compare(db, split, pairs, (resamples, seed, DEFAULT_SCORE_THRESHOLD), reporter, in_full=False)
    if not found:
        raise LowbenchError(
            "No run of an enhancer or denoiser covers a whole split beside its raw control. "
            "Make one with `lowbench run --enhancer MODEL`, or name two runs."
        )
    return found


def format_comparison(comparisons: Comparisons, file_format: str, metrics: str | Iterable[str] = ()) -> bytes:
    """As markdown, csv, json, latex, svg or pdf. `metrics` chooses what the tables and figures break down."""
    each = [comparisons] if isinstance(comparisons, Comparison) else comparisons
    if file_format == "json":
        return msgspec.json.format(msgspec.json.encode(comparisons), indent=1) + b"\n"
    if file_format == "csv":
        return comparison_tables.as_csv(each).encode()
    if file_format in ("markdown", "latex"):
        write = tables.markdown if file_format == "markdown" else tables.latex
        return write(readable_tables(comparisons, metrics)).encode()
    if file_format not in FORMATS_BY_SUFFIX.values():
        raise LowbenchError(unknown("format", file_format, FORMATS_BY_SUFFIX.values()))
    from lowbench.reports import figures

    return figures.forest(each, next(iter(_metrics(each, metrics)), None), each is not comparisons, file_format)


def save_comparison(comparisons: Comparisons, path: PathLike, metrics: str | Iterable[str] = ()) -> Path:
    """In the format that the file's extension names."""
    target = folders.absolute(path)
    content = format_comparison(comparisons, format_of(target), metrics)
    with folders.replacing(target) as file:
        file.write(content)
    return target


def format_of(path: Path) -> str:
    if path.suffix.lower() not in FORMATS_BY_SUFFIX:
        raise LowbenchError(f"{path.name} must end in one of {', '.join(FORMATS_BY_SUFFIX)}.")
    return FORMATS_BY_SUFFIX[path.suffix.lower()]


def readable_tables(comparisons: Comparisons, metrics: str | Iterable[str]) -> list[tables.Table]:
    if not isinstance(comparisons, Comparison):
        return comparison_tables.of_baselines(comparisons, _metrics(comparisons, metrics))
    usual = PROTOCOLS[comparisons.board.protocol].slice_metric
    return comparison_tables.of_pair(comparisons, _metrics([comparisons], metrics) or [usual])


def _metrics(comparisons: Sequence[Comparison], wanted: str | Iterable[str]) -> list[str]:
    known = {metric for each in comparisons for metric in PROTOCOLS[each.board.protocol].headline}
    names = listed(wanted)
    for name in names:
        if name not in known:
            raise LowbenchError(unknown("headline metric", name, known))
    return names


def _compare(
    db: Database,
    split: Split,
    pairs: list[pairing.Pair],
    options: tuple[int, int, float],
    reporter: Reporter,
    in_full: bool,
) -> list[Comparison]:
    from lowbench.common import compiling
    from lowbench.results import comparing

    settings = comparing.Settings(*options)
    require_range("The number of resamples", settings.resamples, 50, 20_000)
    require_seed(settings.seed)
    require_score_threshold(settings.score_threshold)
    reporter.status(f"Resampling {split.title}")
    with compiling.announced(reporter.status):
        return comparing.compare(db, split, pairs, settings, in_full)

"""lowbench compare"""

import sys
from pathlib import Path
from typing import Annotated

import typer

import lowbench
from lowbench.cli import options
from lowbench.cli.output import print_tables, say
from lowbench.common.errors import LowbenchError, unknown

_FORMATS = ("terminal", "markdown", "csv", "json", "latex")
_OUT_HELP = "Also write a .md, .csv, .json or .tex table, or an .svg or .pdf figure. May be repeated."
_METRIC_HELP = "What to show by slice and class, ap50 by default. May be repeated."


def compare(
    runs: Annotated[
        list[str] | None, typer.Argument(metavar="[RUN_A RUN_B]", help="Ids, their prefixes, or names.")
    ] = None,
    dataset: Annotated[str | None, typer.Option("--dataset", "-d", help="With no run named, only this one.")] = None,
    resamples: Annotated[int, typer.Option(help="Of the bootstrap.")] = 1000,
    seed: Annotated[int, typer.Option(help="Of the bootstrap.")] = 0,
    score_threshold: options.ScoreThreshold = 0.5,
    metrics: Annotated[list[str] | None, typer.Option("--metric", help=_METRIC_HELP)] = None,
    file_format: Annotated[str, typer.Option("--format", help=f"For stdout: {', '.join(_FORMATS)}.")] = "terminal",
    files: Annotated[list[Path] | None, typer.Option("--out", metavar="FILE", help=_OUT_HELP)] = None,
    as_json: options.Json = False,
) -> None:
    """Say whether run B beats run A by more than noise.

    With no run named, compare every enhancer and denoiser with its raw control and with each classical baseline.
    """
    from lowbench.api import comparing

    file_format = "json" if as_json else file_format
    if file_format not in _FORMATS:
        raise LowbenchError(unknown("format", file_format, _FORMATS))
    if runs and (len(runs) != 2 or dataset):
        raise LowbenchError("Name two runs, or none. --dataset goes with none.")
    for file in files or ():
        comparing.format_of(file)
    found = (
        lowbench.compare(*runs, resamples=resamples, seed=seed, score_threshold=score_threshold)
        if runs
        else lowbench.compare_to_baselines(dataset, resamples=resamples, seed=seed)
    )
    if file_format == "terminal":
        print_tables(comparing.readable_tables(found, metrics or ()))
    else:
        sys.stdout.buffer.write(lowbench.format_comparison(found, file_format, metrics or ()))
    for file in files or ():
        say(f"Wrote {lowbench.save_comparison(found, file, metrics or ())}", aside=True)

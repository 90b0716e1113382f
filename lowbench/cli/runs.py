"""lowbench runs"""

import sys
from pathlib import Path
from typing import Annotated

import typer

import lowbench
from lowbench.cli import options
from lowbench.cli.output import print_json, print_table

app = typer.Typer(no_args_is_help=True, help="List, show, export and remove stored runs.")

_HELP = "A run's id, a unique prefix of it, or its name."
_Run = Annotated[str, typer.Argument(help=_HELP)]


@app.command("list")
def list_all(as_json: options.Json = False) -> None:
    """List the runs, the newest last."""
    from lowbench.reports import wording
    from lowbench.scoring.protocols import PROTOCOLS

    results = lowbench.list_runs()
    if as_json:
        print_json(results)
        return
    if not results:
        print("No run is stored yet. Start with: lowbench run")
        return
    rows = []
    for result in results:
        metric = PROTOCOLS[result.board.protocol].headline[0]
        score = f"{wording.METRIC_NAMES[metric]} {wording.percent(result.metrics[metric]):>5}"
        sizes = (f"{result.images:,}", str(len(result.board.classes)))
        rows.append(
            (
                result.run[:8],
                wording.run_name(result),
                result.board.title,
                result.board.protocol,
                result.status,
                *sizes,
                score,
            )
        )
    print_table(["Run", "Name", "Data", "Protocol", "Status", "Images", "Classes", "%"], rows, text_columns=range(5))


@app.command()
def show(run: _Run, as_json: options.Json = False) -> None:
    """Show a run's scores by slice and class, its times and what it was made with."""
    from lowbench.cli.run_tables import print_run

    (print_json if as_json else print_run)(lowbench.get_run(run))


@app.command()
def export(
    run: _Run, out: Annotated[Path | None, typer.Option(metavar="FILE", help="By default, stdout.")] = None
) -> None:
    """Write a run's predictions as COCO results JSON."""
    content = lowbench.export_run(run)
    (out.write_bytes if out else sys.stdout.buffer.write)(content)


@app.command()
def remove(runs: Annotated[list[str], typer.Argument(help=_HELP)], as_json: options.Json = False) -> None:
    """Delete runs, with the predictions that no other run rests on."""
    removed = lowbench.remove_runs(*runs)
    if as_json:
        print_json(removed)
    for result in () if as_json else removed:
        print(f"Removed {result.run}: {result.name} on {result.board.title}")

"""lowbench submit"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

import lowbench
from lowbench.cli import options
from lowbench.cli.output import print_json, say


def submit(
    run: Annotated[str, typer.Argument(help="A run's id, a unique prefix of it, or its name.")],
    authors: Annotated[list[str] | None, typer.Option("--author", metavar="NAME", help="May be repeated.")] = None,
    links: Annotated[
        list[str] | None, typer.Option("--link", metavar="URL", help="To a paper or code. May be repeated.")
    ] = None,
    licence: Annotated[
        str | None, typer.Option("--licence", "--license", help="Of the stages that state none.")
    ] = None,
    trained_on: Annotated[
        list[str] | None, typer.Option(metavar="DATASET[/SPLIT]", help="Beside what is declared. May be repeated.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where its folder goes.")] = Path("submissions"),
    as_json: options.Json = False,
) -> None:
    """Write a run's predictions and manifest as a folder that anyone can verify."""
    folder = lowbench.submit(
        run, authors=authors or (), links=links or (), licence=licence, trained_on=trained_on or (), out=out
    )
    if as_json:
        return print_json({"path": str(folder)})
    say(f"Wrote {folder}")
    if not authors:
        say("It names no author. Add authors and links in its manifest.json, or give --author and --link.")
    return print(f"Next: lowbench verify {shlex.quote(str(folder))}")

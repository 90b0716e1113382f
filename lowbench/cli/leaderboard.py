"""lowbench leaderboard"""

from pathlib import Path
from typing import Annotated

import typer

import lowbench
from lowbench.cli import options


def leaderboard(
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write a copy for publishing here.")] = None,
    submissions: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Build it from these alone, by default into ./leaderboard.")
    ] = None,
    galleries: Annotated[
        list[str] | None, typer.Option("--gallery", metavar="RUN", help="Draw its gallery.  [default: the 20 newest]")
    ] = None,
    plugins: options.PluginFiles = None,
    show: Annotated[bool, typer.Option("--open", help="Open it in the browser.")] = False,
) -> None:
    """Write the static leaderboard, with galleries of what each enhancer changed."""
    page = lowbench.leaderboard(out, submissions=submissions, galleries=galleries or (), plugins=plugins or ())
    print(f"Leaderboard: {page}")
    if show:
        typer.launch(page.as_uri())

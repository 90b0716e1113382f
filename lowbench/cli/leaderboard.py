"""lowbench leaderboard"""

from pathlib import Path
from typing import Annotated

import typer

import lowbench


def leaderboard(
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write a copy for publishing here.")] = None,
    show: Annotated[bool, typer.Option("--open", help="Open it in the browser.")] = False,
) -> None:
    """Write the static leaderboard."""
    page = lowbench.leaderboard(out)
    print(f"Leaderboard: {page}")
    if show:
        typer.launch(page.as_uri())

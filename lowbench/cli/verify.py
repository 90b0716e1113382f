"""lowbench verify"""

from pathlib import Path
from typing import Annotated

import typer

import lowbench
from lowbench.cli import options
from lowbench.cli.output import print_json, say


def verify(
    folder: Annotated[Path, typer.Argument(help="A submission, or a folder of them.")] = Path("submissions"),
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and refuse stored scores that differ.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Check submissions and score them again, without running anything in them."""
    from lowbench.reports import wording
    from lowbench.scoring.protocols import PROTOCOLS

    found = lowbench.verify(folder, check=check)
    if as_json:
        print_json(found)
    for each in found:
        metrics = PROTOCOLS[each.protocol].headline if each.protocol else ()
        scores = ", ".join(f"{wording.METRIC_NAMES[name]} {wording.percent(each.metrics[name])}" for name in metrics)
        say(f"{Path(each.folder).name}: {each.status}. {each.reason or scores}", aside=as_json or bool(each.reason))
    statuses = {each.status for each in found}
    raise typer.Exit(2 if "refused" in statuses else int("not rescored" in statuses))

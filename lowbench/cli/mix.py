"""lowbench mix"""

from typing import Annotated

import typer

import lowbench
from lowbench.cli import options
from lowbench.cli.output import print_json, print_table, say


def mix(
    dataset: options.Dataset,
    size: Annotated[int, typer.Option(help="Images in each mix.")] = 20_000,
    ratios: options.Ratios = None,
    dusk: Annotated[int, typer.Option(metavar="N", help="Add the same N dawn/dusk images to each mix.")] = 0,
    by: options.By = None,
    validation: options.Validation = None,
    seed: Annotated[int, typer.Option(help="Of the draw.")] = 0,
    drop_overlap: options.DropOverlap = False,
    stored: Annotated[bool, typer.Option("--list", help="Show the mixes that were made, and make none.")] = False,
    as_json: options.Json = False,
) -> None:
    """Draw class-balanced training lists at day:night ratios."""
    mixes = (
        lowbench.list_mixes(dataset)
        if stored
        else lowbench.mix(
            dataset,
            size=size,
            ratios=ratios or (),
            dusk=dusk,
            by=by,
            validation=validation,
            seed=seed,
            drop_overlap=drop_overlap,
        )
    )
    if as_json:
        return print_json(mixes)
    rows = [
        (
            f"{each.name}@{each.id}",
            ", ".join(f"{number:,} {value}" for value, number in each.counts.items() if number),
            f"{len(each.validation):,}",
            f"{each.design.seed}{' (standard)' * each.standard}",
        )
        for each in mixes
    ]
    print_table(["Mix", "Training images", "Validation", "Seed"], rows, text_columns=(0, 1, 3))
    if not stored:
        counts = [
            [name, *(f"{each.instances[name]:,}" for each in mixes), f"{spread:.1%}"]
            for name, spread in mixes[0].spread.items()
        ]
        print_table(["Class", *(each.name for each in mixes), "Spread"], counts, "Instances")
        say("The spread is (max − min) / mean.")
        say(f"Next: lowbench train -d {dataset} --trainer yolov5s --mix {mixes[0].name}@{mixes[0].id}")
    return None

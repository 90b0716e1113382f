"""Options that several commands take."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from lowbench.common.errors import LowbenchError

Number = TypeVar("Number")

Json = Annotated[bool, typer.Option("--json", help="Print JSON alone on stdout.")]
PluginFiles = Annotated[
    list[Path] | None, typer.Option("--plugin", metavar="FILE", help="A plugin file. May be repeated.")
]
Device = Annotated[str, typer.Option(help="auto (CUDA if there is one), cpu, cuda (every GPU), cuda:N or mps.")]
Workers = Annotated[
    int, typer.Option(help="Processes for each device. 0 runs plugins in this process, for a debugger.")
]
Ray = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Work on this Ray cluster: HOST:PORT, or auto.")]
Timeout = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS",
        envvar="LOWBENCH_TIMEOUT",
        help="How long one call may take for each megapixel before it counts as hung.  [default: 120]",
    ),
]
Dataset = Annotated[str, typer.Option("--dataset", "-d", help="A name from `data list`.")]
Split = Annotated[str | None, typer.Option(help="A name, or a file that lists images. By default, the test split.")]
OnlyClasses = Annotated[str, typer.Option(metavar="A,B", help="Score these classes, or the set all, coco or common.")]
Protocol = Annotated[
    str | None, typer.Option(help="coco, bdd100k, voc, voc07, exdark10 or proposals. By default, the dataset's.")
]
ScoreThreshold = Annotated[float, typer.Option(help="The least score at which boxes are counted as found or false.")]
TrainedOn = Annotated[
    list[str] | None,
    typer.Option(metavar="DATASET[/SPLIT]", help="What the model was trained on. May be repeated; `none` clears it."),
]
Seed = Annotated[int, typer.Option(help="Seeds what is done to each image, together with that image.")]
DenoiseFirst = Annotated[bool, typer.Option("--denoise-first", help="Denoise, then enhance.")]
OneModel = Annotated[list[str] | None, typer.Option(metavar="MODEL", help="Written name or name:key=value.")]
Mix = Annotated[str | None, typer.Option(metavar="NAME", help="A mix of `lowbench mix`, as NAME or NAME@ID.")]
Ratios = Annotated[
    list[str] | None, typer.Option("--ratio", help="Such as D70N30. May be repeated.  [default: the five]")
]
By = Annotated[
    str | None, typer.Option(metavar="ATTRIBUTE=A,B[,C]", help="Mix A and B, and add C. By default, the time of day.")
]
Validation = Annotated[
    int | None, typer.Option(metavar="N", help="Images to set aside for validation.  [default: 12%]")
]
DropOverlap = Annotated[bool, typer.Option("--drop-overlap", help="Leave out training images that are also scored on.")]
Epochs = Annotated[int | None, typer.Option(help="The trainer's parameter epochs.")]
Batch = Annotated[int | None, typer.Option(help="The trainer's parameter batch.")]
ImageSize = Annotated[int | None, typer.Option(help="The trainer's parameter size.")]


def only(kind: str, models: list[str] | None) -> str | None:
    """`run` takes several. Where one is all that can be used, the others must not be dropped in silence."""
    if models and len(models) > 1:
        raise LowbenchError(f"This command takes one --{kind}, not {len(models)}.")
    return models[0] if models else None


def numbers(option: str, text: str, kind: Callable[[str], Number]) -> list[Number]:
    try:
        return [kind(each) for each in text.split(",")]
    except ValueError:
        raise LowbenchError(f"{option} takes numbers with commas between them, not '{text}'.") from None

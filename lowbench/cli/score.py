"""lowbench score"""

from pathlib import Path
from typing import Annotated

import typer

import lowbench
from lowbench.cli import options
from lowbench.cli.output import print_json, say
from lowbench.common.errors import count, some

_CLASSES_HELP = "What class numbers mean: dataset, coco80, coco91, coco80+1, or a file with one name on each line."


def score(
    predictions: Annotated[Path, typer.Argument(help="COCO results, Scalabel JSON, or a folder of YOLO text files.")],
    dataset: options.Dataset,
    name: Annotated[str, typer.Option("--name", help="The run's name on the leaderboard.")],
    split: options.Split = None,
    classes: Annotated[str | None, typer.Option(metavar="NUMBERING", help=_CLASSES_HELP)] = None,
    images_by: Annotated[
        str | None, typer.Option(metavar="id|name", help="For an image_id that may be either.")
    ] = None,
    mix: options.Mix = None,
    trainer: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --mix: what groups runs in a study.")
    ] = None,
    seed: Annotated[int, typer.Option(help="With --mix: which of the trainings on it this is.")] = 0,
    only_classes: options.OnlyClasses = "",
    protocol: options.Protocol = None,
    score_threshold: options.ScoreThreshold = 0.5,
    control: Annotated[str | None, typer.Option(metavar="RUN", help="The same detector's run on raw images.")] = None,
    trained_on: options.TrainedOn = None,
    as_json: options.Json = False,
) -> None:
    """Score predictions that were made elsewhere."""
    from lowbench.cli.run_tables import print_scores

    result = lowbench.score(
        predictions,
        dataset,
        name=name,
        split=split,
        classes=classes,
        images_by=images_by,
        mix=mix,
        trainer=trainer,
        seed=seed,
        only_classes=only_classes,
        protocol=protocol,
        score_threshold=score_threshold,
        control=control,
        trained_on=trained_on or (),
    )
    (print_json if as_json else print_scores)(result)
    dropped = f" Labels that are no class here: {some(result.dropped_labels, 5)}." if result.dropped_labels else ""
    say(
        f"\n{count(result.images_outside_split, 'image')} outside the split left out; "
        f"{count(result.images_without_predictions, 'image')} without predictions counted as empty.{dropped}",
        aside=as_json,
    )

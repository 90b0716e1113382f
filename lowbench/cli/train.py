"""lowbench train"""

import shlex
from typing import Annotated

import typer

import lowbench
from lowbench.cli import options
from lowbench.cli.output import print_json, print_table
from lowbench.common.errors import LowbenchError


def train(
    dataset: Annotated[str | None, typer.Option("--dataset", "-d", help="A name from `data list`.")] = None,
    trainer: options.OneModel = None,
    mix: options.Mix = None,
    split: Annotated[str | None, typer.Option(help="A name, or a file that lists images.  [default: train]")] = None,
    enhancer: options.OneModel = None,
    only_classes: Annotated[str, typer.Option(metavar="A,B", help="Learn these, or the set coco or common.")] = "",
    validation: options.Validation = None,
    from_scratch: Annotated[bool, typer.Option("--from-scratch", help="Start from no published weights.")] = False,
    epochs: options.Epochs = None,
    batch: options.Batch = None,
    image_size: options.ImageSize = None,
    name: Annotated[str | None, typer.Option("--name", help="Of the new detector.")] = None,
    plugins: options.PluginFiles = None,
    seed: Annotated[int, typer.Option(help="Of the training.")] = 0,
    device: options.Device = "auto",
    workers: options.Workers = 1,
    timeout: options.Timeout = None,
    stored: Annotated[bool, typer.Option("--list", help="Show the models that were trained, and train none.")] = False,
    as_json: options.Json = False,
) -> None:
    """Fine-tune a detector, which `run` then takes by its name.

    Stop it at any time: the same command resumes from the last checkpoint.
    """
    if stored:
        models = [each for each in lowbench.list_trained() if dataset in (None, each.dataset)]
        rows = [
            (m.name, m.origin.trainer, m.dataset, m.origin.mix or "", f"{m.images:,}", str(m.folder)) for m in models
        ]
        headers = ["Name", "Trainer", "Dataset", "Mix", "Images", "Folder"]
        return print_json(models) if as_json else print_table(headers, rows, text_columns=(0, 1, 2, 3, 5))
    if not (dataset and (chosen := options.only("trainer", trainer))):
        raise LowbenchError("Name a --dataset and a --trainer, such as yolov5s. `lowbench plugins list` shows them.")
    model = lowbench.train(
        dataset,
        chosen,
        mix=mix,
        split=split,
        enhancer=options.only("enhancer", enhancer),
        only_classes=only_classes,
        validation=validation,
        from_scratch=from_scratch,
        epochs=epochs,
        batch=batch,
        image_size=image_size,
        name=name,
        plugins=plugins or (),
        seed=seed,
        device=device,
        workers=workers,
        timeout=timeout,
    )
    if as_json:
        return print_json(model)
    words = [
        "lowbench",
        "run",
        "-d",
        dataset,
        "--detector",
        model.name,
        *(("--enhancer", model.origin.enhancer) if model.origin.enhancer else ()),
    ]
    words += [word for file in plugins or () for word in ("--plugin", str(file))]
    return print(f"Trained {model.name}, in {model.folder}\nNext: {shlex.join(words)}")

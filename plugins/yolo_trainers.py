"""Trainers for any detection model of the Ultralytics library."""

import functools
from pathlib import Path

import lowbench as lb

from . import _recipes, _ultralytics, _yolov7

_OWN = "yolov7-tiny"
_TITLES = {
    "yolov5s": "YOLOv5s, with Ultralytics' anchor-free head",
    "yolo26s": "YOLO26s",
    _OWN: "YOLOv7-tiny's backbone and neck, with Ultralytics' anchor-free head and loss",
    "rtdetr-l": "Ultralytics' RT-DETR-L",
}
_PUBLISHED = {"yolov5s": _ultralytics.PUBLISHED["yolov5su"], "yolo26s": _ultralytics.PUBLISHED["yolo26s"]}


def load(
    ctx: lb.Context,
    model: str | None = None,
    weights: Path | None = None,
    epochs: int = _recipes.EPOCHS,
    batch: int = _recipes.BATCH,
    lr: float = _recipes.LR,
    size: int = _recipes.SIZE,
    optimizer: str = "sgd",
    weighting: bool = True,
) -> lb.TrainFn:
    """`model` is a name such as yolo11n, or a .yaml file. `weights` is a checkpoint to start from."""
    recipe = _recipes.Recipe(epochs, batch, lr, size, optimizer, weighting)
    if not (model or weights) or (model or "").endswith(".pt"):
        raise ValueError("give model=NAME, such as yolo11n, or model=FILE.yaml, and a checkpoint as weights=FILE")
    _ultralytics.library(ctx)

    from ultralytics.nn import tasks

    from . import _yolo_training

    start = _ultralytics.from_checkpoint(ctx, weights).model if weights else None
    if model is None:
        definition = dict(start.yaml if start else {})
    elif model == _OWN:
        definition = _yolov7.definition()
    else:
        definition = tasks.yaml_model_load(model if model.endswith((".yaml", ".yml")) else f"{model}.yaml")
    if (task := tasks.guess_model_task(definition)) not in ("detect", None):  # None for RT-DETR
        raise ValueError(f"{model or weights} is a model for the task '{task}', and not for detection")

    def train(job: lb.Training) -> lb.Trained:
        published = None if weights or job.from_scratch else _PUBLISHED.get(model or "")
        first = _ultralytics.from_checkpoint(ctx, ctx.fetch(published)).model if published else start
        return _yolo_training.train(ctx, job, recipe, definition, first)

    return train


@lb.hookimpl
def lowbench_trainers() -> list[lb.Trainer]:
    trainer = functools.partial(lb.Trainer, licence=_ultralytics.LICENCE, requires=_ultralytics.REQUIRES)
    return [
        trainer("ultralytics", load, description="Any Ultralytics detection model"),
        *(
            trainer(
                name.removesuffix("-l"),
                functools.partial(load, model=name),
                description=title,
                weights=_PUBLISHED.get(name),
            )
            for name, title in _TITLES.items()
        ),
    ]

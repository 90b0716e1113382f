"""The trainer for torchvision's Faster R-CNN."""

from pathlib import Path

import lowbench as lb

from . import _rcnn, _recipes


def load(
    ctx: lb.Context,
    weights: Path | None = None,
    epochs: int = _recipes.EPOCHS,
    batch: int = _recipes.BATCH,
    lr: float = _recipes.LR,
    size: int = _recipes.SIZE,
    optimizer: str = "sgd",
    weighting: bool = True,
) -> lb.TrainFn:
    """`weights` is a state dict to start from."""
    recipe = _recipes.Recipe(epochs, batch, lr, size, optimizer, weighting)

    from . import _rcnn_training

    return lambda job: _rcnn_training.train(ctx, job, recipe, weights or (None if job.from_scratch else ctx.weights))


@lb.hookimpl
def lowbench_trainers() -> list[lb.Trainer]:
    return [
        lb.Trainer(
            "fasterrcnn",
            load,
            description="torchvision's Faster R-CNN with a ResNet-50 FPN backbone",
            licence=_rcnn.LICENCE,
            weights=_rcnn.COCO_WEIGHTS,
            requires=_rcnn.REQUIRES,
        )
    ]

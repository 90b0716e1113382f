"""Any detection weights of the Ultralytics library."""

from pathlib import Path

import lowbench as lb

from ._ultralytics import LICENCE, PUBLISHED, REQUIRES, SOURCE, detector, from_checkpoint, library


def load_published(ctx: lb.Context, size: int | None = None, iou: float = 0.7) -> lb.DetectFn:
    return detector(ctx, from_checkpoint(ctx, ctx.weights), size, iou)


def load(ctx: lb.Context, weights: Path, size: int | None = None, iou: float = 0.7) -> lb.DetectFn:
    """`weights` is a checkpoint or an export. `size` is the longest side, by default that of training."""
    if weights.suffix.lower() in (".yaml", ".yml"):
        raise ValueError(f"{weights.name} describes a model but holds no trained weights")
    is_checkpoint = weights.suffix.lower() in (".pt", ".pth")
    return detector(ctx, from_checkpoint(ctx, weights) if is_checkpoint else library(ctx).YOLO(weights), size, iou)


@lb.hookimpl
def lowbench_detectors() -> list[lb.Detector]:
    return [
        lb.Detector("yolo", load, description="Any Ultralytics weights", licence=LICENCE, requires=REQUIRES),
        *(
            lb.Detector(
                name,
                load_published,
                description=f"Ultralytics' {name}",
                licence=LICENCE,
                source=SOURCE,
                weights=weights,
                training_data=["coco/train"],
                requires=REQUIRES,
            )
            for name, weights in PUBLISHED.items()
        ),
    ]

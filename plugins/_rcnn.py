"""What the Faster R-CNN detectors and trainer share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import lowbench as lb

from ._detection import MAX_BOXES, MIN_SCORE

REQUIRES = ("torch", "torchvision")
LICENCE = "BSD-3-Clause"
COCO_WEIGHTS = lb.Weights(
    "https://download.pytorch.org/models/fasterrcnn_resnet50_fpn_coco-258fb6c6.pth",
    "258fb6c638b15964ddcdd1ae0748c5eef1be9e732750120cc857feed3faac384",
)


def read(weights: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The tensors, and whatever lies beside them where they are under `model`, as training scripts save them."""
    from ._networks import read_checkpoint

    checkpoint = read_checkpoint(weights)
    return (checkpoint.pop("model"), checkpoint) if "model" in checkpoint else (checkpoint, {})


def build(classes: int, size: int | None) -> Any:
    """`size` is the longest side. By default the shortest is 800, as in torchvision."""
    from torchvision.models import detection

    return detection.fasterrcnn_resnet50_fpn(
        weights=None,
        weights_backbone=None,
        num_classes=classes + 1,
        box_score_thresh=MIN_SCORE,
        box_detections_per_img=MAX_BOXES,
        **({"min_size": size, "max_size": size} if size else {}),
    )


def detector(ctx: lb.Context, network: Any, names: Sequence[str]) -> lb.DetectFn:
    import torch

    @torch.inference_mode()
    def detect(batch: torch.Tensor) -> list[lb.Detections]:
        return [
            lb.Detections(found["boxes"], found["scores"], [names[index - 1] for index in found["labels"].tolist()])
            for found in network(list(batch / 255))
        ]

    return ctx.batched(detect)

"""torchvision's Faster R-CNN with a ResNet-50 FPN backbone."""

from pathlib import Path

import lowbench as lb

from . import _rcnn
from ._detection import MAX_BOXES, MIN_SCORE


def load_published(ctx: lb.Context) -> lb.DetectFn:
    # These weights were trained with no epsilon in their batch norms, and torchvision loads them so.
    return load(ctx, ctx.weights, eps=0.0)


def load(ctx: lb.Context, weights: Path, classes: str | None = None, eps: float = 1e-5) -> lb.DetectFn:
    """`weights` is a state dict. `classes` names those after the background, with commas; by default COCO's."""
    import torch
    from torchvision.models import detection

    from . import _fusing

    state, extras = _rcnn.read(weights)
    coco = detection.FasterRCNN_ResNet50_FPN_Weights.COCO_V1.meta["categories"][1:]
    names = [name.strip() for name in classes.split(",")] if classes else extras.get("classes", coco)
    trained = len(state["roi_heads.box_predictor.cls_score.bias"]) - 1
    if trained != len(names):
        raise ValueError(
            f"the weights have {trained} classes after the background, not {len(names)}: "
            "name them in order with classes=A,B,C"
        )
    network = _rcnn.build(len(names), extras.get("size"))
    network.load_state_dict(state)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.eps = eps or torch.finfo(torch.float32).tiny  # torch refuses 0; this adds nothing
    network.eval().to(ctx.device, memory_format=torch.channels_last)
    for part in (
        network.backbone,
        network.rpn.head,
        network.roi_heads.box_head,
    ):  # what works out boxes stays in float32
        _fusing.fuse(part, ctx.device, ctx.precision)
    ctx.record(min_score=MIN_SCORE, max_boxes=MAX_BOXES)
    ctx.declare_labels(names)
    return _rcnn.detector(ctx, network, names)


@lb.hookimpl
def lowbench_detectors() -> list[lb.Detector]:
    return [
        lb.Detector(
            "fasterrcnn",
            load,
            description="Your own weights for torchvision's Faster R-CNN",
            licence=_rcnn.LICENCE,
            requires=_rcnn.REQUIRES,
        ),
        lb.Detector(
            "fasterrcnn-r50",
            load_published,
            description="torchvision's Faster R-CNN with a ResNet-50 FPN backbone",
            licence=_rcnn.LICENCE,
            source="https://github.com/pytorch/vision",
            weights=_rcnn.COCO_WEIGHTS,
            training_data=["coco/train"],
            requires=_rcnn.REQUIRES,
        ),
    ]

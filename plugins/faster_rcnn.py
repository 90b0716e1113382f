"""torchvision's Faster R-CNN with a ResNet-50 FPN backbone."""

from pathlib import Path

import lowbench as lb

from ._detection import MAX_BOXES, MIN_SCORE

_REQUIRES = ("torch", "torchvision")
_LICENCE = "BSD-3-Clause"
_COCO_WEIGHTS = lb.Weights(
    "https://download.pytorch.org/models/fasterrcnn_resnet50_fpn_coco-258fb6c6.pth",
    "258fb6c638b15964ddcdd1ae0748c5eef1be9e732750120cc857feed3faac384",
)


def load_published(ctx: lb.Context) -> lb.DetectFn:
    # These weights were trained with no epsilon in their batch norms, and torchvision loads them so.
    return load(ctx, ctx.weights, eps=0.0)


def load(ctx: lb.Context, weights: Path, classes: str | None = None, eps: float = 1e-5) -> lb.DetectFn:
    """`weights` is a state dict. `classes` names those after the background, with commas; by default COCO's."""
    import torch
    from torchvision.models import detection

    from ._networks import read_checkpoint

    coco = detection.FasterRCNN_ResNet50_FPN_Weights.COCO_V1.meta["categories"]
    names = ["__background__", *(name.strip() for name in classes.split(","))] if classes else coco
    state = read_checkpoint(weights)
    state = state.get("model", state)  # as torchvision's training script saves it
    trained = len(state["roi_heads.box_predictor.cls_score.bias"])
    if trained != len(names):
        raise ValueError(
            f"the weights have {trained - 1} classes after the background, not {len(names) - 1}: "
            "name them in order with classes=A,B,C"
        )
    network = detection.fasterrcnn_resnet50_fpn(
        weights=None,
        weights_backbone=None,
        num_classes=len(names),
        box_score_thresh=MIN_SCORE,
        box_detections_per_img=MAX_BOXES,
    )
    network.load_state_dict(state)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.eps = eps or torch.finfo(torch.float32).tiny  # torch refuses 0; this adds nothing
    network.eval().to(ctx.device)
    ctx.record(min_score=MIN_SCORE, max_boxes=MAX_BOXES)
    ctx.declare_labels(names[1:])

    @torch.inference_mode()
    def detect(image: lb.Image) -> lb.Detections:
        [found] = network([torch.from_numpy(image).to(ctx.device).permute(2, 0, 1) / 255])
        return lb.Detections(found["boxes"], found["scores"], [names[index] for index in found["labels"].tolist()])

    return detect


@lb.hookimpl
def lowbench_detectors() -> list[lb.Detector]:
    return [
        lb.Detector(
            "fasterrcnn",
            load,
            description="Your own weights for torchvision's Faster R-CNN",
            licence=_LICENCE,
            requires=_REQUIRES,
        ),
        lb.Detector(
            "fasterrcnn-r50",
            load_published,
            description="torchvision's Faster R-CNN with a ResNet-50 FPN backbone",
            licence=_LICENCE,
            source="https://github.com/pytorch/vision",
            weights=_COCO_WEIGHTS,
            training_data=["coco/train"],
            requires=_REQUIRES,
        ),
    ]

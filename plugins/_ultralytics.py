"""What the Ultralytics detectors and trainers share."""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import lowbench as lb

from ._detection import MAX_BOXES, MIN_SCORE

REQUIRES = ("torch", "ultralytics")
LICENCE = "AGPL-3.0"
SOURCE = "https://github.com/ultralytics/ultralytics"
PUBLISHED = {
    name: lb.Weights(f"https://github.com/ultralytics/assets/releases/download/v8.4.0/{name}.pt", sha256)
    for name, sha256 in (
        ("yolov5su", "054272ddbbb3035cea7ff6b97e5becea63d2cc57a4f06a2a8133f4d1a56e74ed"),
        ("yolo26s", "646f8bc3fe0a656803d95c294f7852321748cb29d13466a1af8862e2db384a1b"),
    )
}
_USUAL_SIZE = 640


def detector(ctx: lb.Context, model: Any, size: int | None, iou: float) -> lb.DetectFn:
    import torch

    if model.task not in ("detect", "segment", "pose"):
        raise ValueError(f"these weights are for the task '{model.task}', which gives no upright boxes")
    ctx.record(min_score=MIN_SCORE, max_boxes=MAX_BOXES, size=str(size or model.overrides.get("imgsz", "default")))
    ctx.declare_labels(model.names.values())
    side = size or model.overrides.get("imgsz", _USUAL_SIZE)
    is_usual = (
        type(model.model).__name__ in ("DetectionModel", "PoseModel") and model.model.yaml.get("channels", 3) == 3
    )
    if is_usual and isinstance(side, int):
        from . import _yolo_batches

        return ctx.batched(_yolo_batches.detector(ctx, model, side, iou))

    # Given a device by name, Ultralytics would change the whole process's number of threads.
    options = {"conf": MIN_SCORE, "max_det": MAX_BOXES, "iou": iou, "device": torch.device(ctx.device)}
    options |= {"imgsz": size} if size else {}

    def detect(image: lb.Image) -> lb.Detections:
        bgr = np.ascontiguousarray(image[..., ::-1])
        [result] = model.predict(bgr, verbose=False, save=False, **options)
        boxes = result.boxes.cpu().numpy()
        # Heads that regress distances directly can turn an unlikely box inside out.
        xyxy = np.hstack([boxes.xyxy[:, :2], np.maximum(boxes.xyxy[:, :2], boxes.xyxy[:, 2:])])
        return lb.Detections(xyxy, boxes.conf, [result.names[int(index)] for index in boxes.cls])

    return detect


def from_checkpoint(ctx: lb.Context, weights: Path) -> Any:
    # Under a neutral name: Ultralytics goes by the name, and swaps a file called yolov5s.pt for a download.
    with tempfile.TemporaryDirectory() as folder:
        return library(ctx).YOLO(shutil.copyfile(weights, Path(folder, "weights.pt")))


def library(ctx: lb.Context) -> Any:
    """Ultralytics without analytics, without installing packages, and away from the user's own settings."""
    if "ultralytics" not in sys.modules:
        settings = str(ctx.scratch)
        os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=settings)
    import ultralytics
    from ultralytics.utils import checks, events

    # Another plugin may have imported it first, and then the variables come too late.
    events.events.enabled = checks.AUTOINSTALL = False
    return ultralytics

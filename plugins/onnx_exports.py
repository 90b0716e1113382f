"""YOLOv5 and YOLOv7 models that were trained elsewhere and exported to ONNX."""

import ast
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import lowbench as lb

from ._detection import MAX_BOXES, MIN_SCORE

_GREY = 114
_MOST_CANDIDATES = 30_000

Found = tuple[NDArray[np.floating[Any]], NDArray[np.float32], NDArray[np.int64]]


def load(ctx: lb.Context, weights: Path, classes: str | None = None, size: int = 640, iou: float = 0.6) -> lb.DetectFn:
    """`classes` is names with commas, or coco, for a file that holds none. `size` is for one of no fixed size."""
    import cv2
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = ctx.threads
    providers: list[object] = ["CPUExecutionProvider"]
    if ctx.device.startswith("cuda") and "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        providers.insert(0, ("CUDAExecutionProvider", {"device_id": ctx.device[5:] or 0, "use_tf32": 0}))
    session = onnxruntime.InferenceSession(weights, options, providers)
    given = session.get_inputs()[0]
    batch, _, height, width = (
        each if isinstance(each, int) else usual for each, usual in zip(given.shape, (1, 3, size, size), strict=True)
    )
    names = _names(classes, session.get_modelmeta().custom_metadata_map.get("names"))
    ctx.record(min_score=MIN_SCORE, max_boxes=MAX_BOXES, size=f"{width}x{height}", provider=session.get_providers()[0])
    ctx.declare_labels(names)

    def detect(image: lb.Image) -> lb.Detections:
        own = np.array(image.shape[1::-1])
        inner = np.maximum(np.rint(own * min(width / own[0], height / own[1])).astype(int), 1)
        left, top = (np.array((width, height)) - inner) // 2
        canvas = np.full((batch, height, width, 3), _GREY, np.uint8)
        canvas[0, top : top + inner[1], left : left + inner[0]] = cv2.resize(image, inner.tolist())
        pixels = (canvas.transpose(0, 3, 1, 2) / np.float32(255)).astype("f2" if "float16" in given.type else "f4", "C")
        xyxy, scores, labels = _boxes(session.run(None, {given.name: pixels})[0].astype(np.float32), len(names), iou)
        xyxy = ((xyxy.reshape(-1, 2, 2) - (left, top)) * own / inner).clip(0, own)
        return lb.Detections(np.sort(xyxy, axis=1).reshape(-1, 4), scores, [names[label] for label in labels])

    detect(np.zeros((height, width, 3), np.uint8))  # an output of another form fails the load, and not each image
    return detect


def _names(given: str | None, stored: str | None) -> list[str]:
    if given == "coco":
        from torchvision.models.detection import FasterRCNN_ResNet50_FPN_Weights

        return [name for name in FasterRCNN_ResNet50_FPN_Weights.COCO_V1.meta["categories"][1:] if name != "N/A"]
    if given:
        return [name.strip() for name in given.split(",")]
    if not stored:
        raise ValueError("the file holds no class names: give them in order with classes=A,B,C, or classes=coco")
    names = ast.literal_eval(stored)
    return [str(names[index]) for index in range(len(names))]


def _boxes(output: NDArray[np.float32], classes: int, iou: float) -> Found:
    import cv2

    if output.ndim == 2 and output.shape[1] == 7:  # YOLOv7 with --end2end: image, box, class, score
        rows = output[output[:, 0] == 0]
        if rows[:, 5].max(initial=0) >= classes:
            raise ValueError(f"the model has more classes than the {classes} that are named")
        return rows[:, 1:5], rows[:, 6], rows[:, 5].astype(np.int64)
    if output.ndim == 3 and output.shape[1] == 4 + classes:  # Ultralytics' anchor-free head, without objectness
        boxes, scores = output[0, :4].T, output[0, 4:].T
    elif (
        output.ndim == 3 and output.shape[2] == 5 + classes and output.shape[1] != MAX_BOXES
    ):  # that many are after NMS
        boxes, scores = output[0, :, :4], output[0, :, 5:] * output[0, :, 4:5]
    else:
        raise ValueError(
            f"an output of the shape {output.shape} is not that of a YOLOv5 or YOLOv7 with {classes} classes. Check "
            "the classes, export YOLOv7 with --grid, and give Ultralytics' other exports as yolo:weights=FILE"
        )
    rows, labels = np.nonzero(scores > MIN_SCORE)
    best = np.argsort(-scores[rows, labels], kind="stable")[:_MOST_CANDIDATES]
    rows, labels = rows[best], labels[best]
    corners, sizes, scores = boxes[rows, :2] - boxes[rows, 2:] / 2, boxes[rows, 2:], scores[rows, labels]
    xywh = np.hstack([corners, sizes]).tolist()
    kept = np.array(cv2.dnn.NMSBoxesBatched(xywh, scores.tolist(), labels.tolist(), 0, iou), np.int64)[:MAX_BOXES]
    return np.hstack([corners, corners + sizes])[kept], scores[kept], labels[kept]


@lb.hookimpl
def lowbench_detectors() -> list[lb.Detector]:
    return [lb.Detector("onnx", load, description="YOLOv5 and YOLOv7 exports", requires=["onnxruntime", "cv2"])]

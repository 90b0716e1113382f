"""An Ultralytics network on batches that stay on the device, with the results of the library's own `predict`."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchvision import ops

import lowbench as lb

from . import _fusing
from ._detection import MAX_BOXES, MIN_SCORE

_GREY = 114
_MOST_CANDIDATES = 30_000
# NMS compares all pairs, so images share a call only while that costs less than another call would.
_CANDIDATES_IN_A_CALL = 6000


def detector(ctx: lb.Context, model: Any, size: int, iou: float) -> Callable[[Tensor], list[lb.Detections]]:
    from ultralytics.nn.autobackend import AutoBackend

    backend = AutoBackend(model.model, torch.device(ctx.device), fuse=True, verbose=False, end2end=False).eval()
    network, stride, names = backend.model.to(memory_format=torch.channels_last), backend.stride, model.names
    *body, head = network.model
    precision, side = ctx.precision, -(-size // stride) * stride
    for layer in body:
        _fusing.fuse(layer, ctx.device, precision, ends_in_float32=False)
    for name, branches in head.named_children():
        for branch in branches if name.endswith(("cv2", "cv3", "cv4")) else ():  # decoding boxes stays in float32
            _fusing.fuse(branch, ctx.device, precision)

    @torch.inference_mode()
    def detect(batch: Tensor) -> list[lb.Detections]:
        own = np.array(batch.shape[2:])
        inner = np.maximum(np.rint(own * (side / own).min()).astype(int), 1)
        before, after = (padding := (side - inner) % stride) // 2, padding - padding // 2
        boxed = functional.pad(resized(batch, *inner.tolist()), [before[1], after[1], before[0], after[0]], value=_GREY)
        output = network(boxed.float().div_(255))
        while isinstance(output, tuple | list):
            output = output[0]
        output = output if output.is_cuda else output.cpu()  # Apple's GPUs have no float64
        rows = (_listed(output) if backend.end2end else best_boxes(output, len(names), iou)).cpu().numpy()
        corners = ((rows[:, 1:5].reshape(-1, 2, 2) - before[::-1]) * (own / inner)[::-1]).clip(0, own[::-1])
        corners[:, 1] = corners.max(axis=1)  # heads that regress distances can turn an unlikely box inside out
        found = []
        for image in range(len(batch)):
            kept = np.flatnonzero(rows[:, 0] == image)[:MAX_BOXES]
            labels = [names[label] for label in rows[kept, 6].astype(int).tolist()]
            found.append(lb.Detections(corners[kept].reshape(-1, 4), rows[kept, 5], labels))
        return found

    return detect


def resized(batch: Tensor, height: int, width: int) -> Tensor:
    if batch.shape[2:] == (height, width):
        return batch
    if not batch.is_cpu:
        return resized_on_the_device(batch, height, width)
    images = [cv2.resize(image, (width, height)) for image in batch.permute(0, 2, 3, 1).numpy()]
    return torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2)


def resized_on_the_device(batch: Tensor, height: int, width: int) -> Tensor:
    """Within one grey level of OpenCV's, which rounds halves up."""
    return functional.interpolate(batch.float(), (height, width), mode="bilinear").add_(0.5).floor_()


def best_boxes(output: Tensor, classes: int, iou: float) -> Tensor:
    """NMS for a whole batch. Each row is the image's number, the corners, the score and the class, best first."""
    scores, labels = output[:, 4 : 4 + classes].max(dim=1)
    if scores.shape[1] > _MOST_CANDIDATES:
        scores = scores * (scores >= scores.topk(_MOST_CANDIDATES).values[:, -1:])
    image, anchor = (scores > MIN_SCORE).nonzero(as_tuple=True)
    boxes = ops.box_convert(output[image, :4, anchor], "cxcywh", "xyxy")
    rows = torch.column_stack([image, boxes, scores[image, anchor], labels[image, anchor]])
    # Images are moved apart downwards, and classes sideways, so that no box suppresses another's.
    step = 2 * boxes.abs().max().double() + 1 if len(boxes) else 0
    apart = boxes.double() + rows[:, [6, 0, 6, 0]].double() * step
    kept, start, end = [image[:0]], 0, 0
    for number, count in enumerate(counts := torch.bincount(image).tolist(), 1):
        end += count
        if number == len(counts) or end - start + counts[number] > _CANDIDATES_IN_A_CALL:
            kept.append(start + ops.nms(apart[start:end], rows[start:end, 5].double(), iou))
            start = end
    return rows[torch.cat(kept)]


def _listed(output: Tensor) -> Tensor:
    """The same rows from a head that needs no NMS."""
    image, place = (output[..., 4] > MIN_SCORE).nonzero(as_tuple=True)
    return torch.column_stack([image, output[image, place, :6]])

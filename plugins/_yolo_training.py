"""Ultralytics' models, losses and augmentations, in lowbench's loop. Import it after `_ultralytics.library`.

Its own trainer rewrites damaged JPEG files in place, calls the network, and resumes from rounded, averaged weights.
"""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from ultralytics.cfg import get_cfg
from ultralytics.data import augment
from ultralytics.data.dataset import YOLODataset
from ultralytics.nn import tasks
from ultralytics.utils.instance import Instances

import lowbench as lb

from . import _fitting, _ultralytics
from ._recipes import Recipe

_EPOCHS_WITHOUT_MOSAIC = 10
_NOMINAL_BATCH = 64


class _Augmented:
    """What Ultralytics' transforms need of a dataset. A mosaic takes its other images from the last few read."""

    cache, use_keypoints = None, False

    def __init__(self, examples: Sequence[lb.Example], recipe: Recipe, stretched: bool, settings: Any) -> None:
        self._examples, self._recipe, self._stretched = examples, recipe, stretched
        self.data: dict[str, Any] = {}
        self.buffer: dict[int, tuple[np.ndarray, tuple[int, int]]] = {}
        self._transforms = augment.v8_transforms(self, recipe.size, settings)
        self._transforms.append(augment.Format(bbox_format="xywh", normalize=True, batch_idx=True))

    def __len__(self) -> int:
        return len(self._examples)

    def __getitem__(self, index: int) -> Any:
        return self._transforms(self.get_image_and_label(index))

    def get_image_and_label(self, index: int) -> dict[str, Any]:
        example, side = self._examples[index], self._recipe.size
        if index not in self.buffer:
            image = example.image()
            height, width = image.shape[:2]
            size = [
                side if self._stretched else max(1, round(each * side / max(height, width))) for each in (width, height)
            ]
            self.buffer[index] = cv2.cvtColor(cv2.resize(image, size), cv2.COLOR_RGB2BGR), (height, width)
            if len(self.buffer) > min(8 * self._recipe.batch, 1000):
                del self.buffer[next(iter(self.buffer))]
        bgr, shape = self.buffer[index]
        boxes = example.xyxy / np.array(shape[::-1] * 2, np.float32)
        return {
            "im_file": "",
            "img": bgr.copy(),
            "ori_shape": shape,
            "resized_shape": bgr.shape[:2],
            "cls": example.labels[:, None].astype(np.float32),
            "instances": Instances(boxes, np.zeros((0, 1000, 2), np.float32), bbox_format="xyxy", normalized=True),
        }


def train(ctx: lb.Context, job: lb.Training, recipe: Recipe, definition: dict[str, Any], start: Any) -> lb.Trained:
    """`start` is a network whose weights are taken where they fit, or None."""
    is_detr = definition["head"][-1][-2] == "RTDETRDecoder"
    network = (tasks.RTDETRDetectionModel if is_detr else tasks.DetectionModel)(
        definition, nc=len(job.classes), verbose=False
    )
    network.names, network.nc = dict(enumerate(job.classes)), len(job.classes)
    if start is not None:
        network.load(start)
    network.args = get_cfg(overrides={"epochs": recipe.epochs, "imgsz": recipe.size})
    network.to(ctx.device, memory_format=torch.channels_last)
    file = job.folder / "detector.pt"

    def dataset(epoch: int) -> _Augmented:
        settings = copy.copy(network.args)
        settings.mosaic *= epoch < recipe.epochs - min(_EPOCHS_WITHOUT_MOSAIC, recipe.epochs // 2)
        return _Augmented(job.examples, recipe, is_detr, settings)

    def loss(batch: dict[str, Any], epoch: int) -> torch.Tensor:
        batch = {key: value.to(ctx.device) if torch.is_tensor(value) else value for key, value in batch.items()}
        network.criterion = getattr(network, "criterion", None) or network.init_criterion()
        while getattr(network.criterion, "updates", epoch) < epoch:  # the end-to-end heads shift their loss's weights
            network.criterion.update()
        total: torch.Tensor = network(batch | {"img": batch["img"] / 255})[0].sum()
        return total

    def save(result: torch.nn.Module, path: Path) -> Path:
        plain = copy.deepcopy(result).to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
        torch.save({"model": plain, "train_args": {"task": "detect", "imgsz": recipe.size}}, path)
        return path

    def score(result: torch.nn.Module) -> np.ndarray:
        return job.score(_ultralytics.detector(ctx, _ultralytics.from_checkpoint(ctx, save(result, file)), None, 0.7))

    optimizer = recipe.optimizer_for(
        network, 0.937, 5e-4 * recipe.batch / _NOMINAL_BATCH
    )  # the loss is a sum over images
    learner = _fitting.Learner(
        network,
        optimizer,
        dataset,
        YOLODataset.collate_fn,
        loss,
        score,
        recipe.rate,
        averaged=True,
        bears_float16=not is_detr,
    )
    result = _fitting.fit(ctx, job, learner, recipe.epochs, recipe.batch, recipe.weighting)
    return lb.Trained("yolo", {"weights": save(result, file)})

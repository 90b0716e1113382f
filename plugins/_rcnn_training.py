"""torchvision's Faster R-CNN in lowbench's loop, with horizontal flips as in torchvision's own recipe."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

import lowbench as lb

from . import _fitting, _rcnn
from ._recipes import Recipe

Item = tuple[torch.Tensor, dict[str, torch.Tensor]]


@dataclass(frozen=True)
class _Flipped:
    examples: Sequence[lb.Example]

    def __getitem__(self, index: int) -> Item:
        example = self.examples[index]
        image, boxes = torch.from_numpy(example.image()).permute(2, 0, 1), torch.tensor(example.xyxy)
        if random.random() < 0.5:
            image, boxes[:, [0, 2]] = image.flip(2), image.shape[2] - boxes[:, [2, 0]]
        kept = (boxes[:, 2:] - boxes[:, :2] > 0.01).all(dim=1)  # torchvision refuses a box that scales to nothing
        return image, {"boxes": boxes[kept], "labels": torch.tensor(example.labels + 1)[kept]}


def train(ctx: lb.Context, job: lb.Training, recipe: Recipe, start: Path | None) -> lb.Trained:
    network = _rcnn.build(len(job.classes), recipe.size)
    if start:
        own, given = network.state_dict(), _rcnn.read(start)[0]
        network.load_state_dict(given | {key: own[key] for key in own if "box_predictor" in key})
    network.to(ctx.device)

    def loss(batch: list[Item], epoch: int) -> Any:
        images = [image.to(ctx.device) / 255 for image, _ in batch]
        targets = [{key: value.to(ctx.device) for key, value in target.items()} for _, target in batch]
        return sum(network(images, targets).values())

    learner = _fitting.Learner(
        network,
        recipe.optimizer_for(network, 0.9, 1e-4),
        lambda epoch: _Flipped(job.examples),
        list,
        loss,
        lambda result: job.score(_rcnn.detector(ctx, result, job.classes)),
        recipe.rate,
        averaged=True,
        bears_float16=True,
        keeps_statistics=start is not None,
    )
    result = _fitting.fit(ctx, job, learner, recipe.epochs, recipe.batch, recipe.weighting)
    torch.save(
        {"model": result.cpu().state_dict(), "classes": job.classes, "size": recipe.size}, job.folder / "detector.pt"
    )
    return lb.Trained("fasterrcnn", {"weights": job.folder / "detector.pt"})

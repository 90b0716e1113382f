"""A new last layer on a timm backbone, by the recipe of Loh and Chan: SGD at constant rates, with crops and jitter."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import PIL.Image
import torch
from torchvision.transforms import v2

import lowbench as lb

from . import _fitting
from ._backbones import Arrays, Backbone

_PICTURES_AT_ONCE = 64


@dataclass(frozen=True)
class _Augmented:
    examples: Sequence[lb.Example]
    size: tuple[int, int]

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        example = self.examples[index]
        picture = v2.RandomResizedCrop(self.size, (0.5, 1), (1 / 2, 2))(PIL.Image.fromarray(example.image()))
        jitter = v2.Compose([v2.RandomHorizontalFlip(), v2.ColorJitter(0.1, 0.1, 0.1), v2.PILToTensor()])
        return jitter(picture), int(example.labels[0])


def train(
    ctx: lb.Context, job: lb.Training, backbone: Backbone, epochs: int, batch: int, lr: float, backbone_lr: float
) -> dict[str, Any]:
    """With a `backbone_lr` of 0, it learns from each image's features, without augmentation."""
    labels, answers = (torch.tensor([each.labels[0] for each in own]) for own in (job.examples, job.validation))

    def pooled(examples: Sequence[lb.Example], total: int | None = None) -> torch.Tensor:
        parts: list[Arrays] = []
        for start in range(0, len(examples), _PICTURES_AT_ONCE):
            own = examples[start : start + _PICTURES_AT_ONCE]
            parts.append(backbone.features(own) if backbone_lr else backbone.kept_features(own))
            job.progress(*((start + len(own), total) if total else ()))
        return torch.tensor(np.vstack([each for each, _ in parts])).to(ctx.device)

    # Nearly all the time of a last layer goes into the features, so they are its progress.
    fixed = None if backbone_lr else pooled([*job.examples, *job.validation], len(labels) + len(answers))
    known = pooled(job.examples[:: max(len(labels) // _PICTURES_AT_ONCE, 1)]) if fixed is None else fixed[: len(labels)]
    # The layer starts at zero on centred features: at these rates, a random start would outweigh a short training.
    centre, head = known.mean(dim=0), torch.nn.Linear(known.shape[1], len(job.classes), device=ctx.device)
    for parameter in head.parameters():
        torch.nn.init.zeros_(parameter)
    network = torch.nn.ModuleList([head, backbone.network] if backbone_lr else [head])

    def loss(items: tuple[torch.Tensor, torch.Tensor], epoch: int) -> torch.Tensor:
        features = backbone.network(backbone.normalised(items[0])) if backbone_lr else known[items[0]]
        return torch.nn.functional.cross_entropy(head(features - centre), items[1].to(ctx.device))

    @torch.no_grad()
    def score(_: torch.nn.Module) -> np.ndarray:
        features = pooled(job.validation) if fixed is None else fixed[len(labels) :]
        right = (head(features - centre).argmax(dim=1).cpu() == answers).numpy()
        return np.bincount(answers, right, len(job.classes)) / np.maximum(
            np.bincount(answers, minlength=len(job.classes)), 1
        )

    groups = [{"params": part.parameters(), "lr": rate} for part, rate in zip(network, (lr, backbone_lr), strict=False)]
    dataset = _Augmented(job.examples, backbone.size) if backbone_lr else list(enumerate(labels.tolist()))
    learner = _fitting.Learner(
        network,
        torch.optim.SGD(groups, momentum=0.9, weight_decay=5e-4),
        lambda epoch: dataset,
        torch.utils.data.default_collate,
        loss,
        score,
        lambda epochs_done: 1.0,
        averaged=False,
        keeps_statistics=True,
        is_quick=not backbone_lr,
    )
    _fitting.fit(ctx, job, learner, epochs, batch, weighting=False)
    weight, bias = head.weight.detach(), head.bias.detach() - head.weight.detach() @ centre
    result = {"classes": job.classes, "weight": weight.cpu(), "bias": bias.cpu()}
    return result | ({"backbone": backbone.network.cpu().state_dict()} if backbone_lr else {})

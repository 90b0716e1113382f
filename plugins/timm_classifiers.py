"""Any pretrained network of the timm library, as a backbone, and trained into a classifier."""

from collections.abc import Sequence
from pathlib import Path

import lowbench as lb

_RESNET = "resnet50.a1_in1k"


def load(ctx: lb.Context, model: str = _RESNET, weights: Path | None = None) -> lb.ClassifyFn:
    """`weights` is what the trainer wrote."""
    from . import _backbones, _networks

    trained = _networks.read_checkpoint(weights) if weights else {}
    is_tuned = "backbone" in trained
    backbone = _backbones.Backbone(ctx, model) if is_tuned else _backbones.frozen(ctx, model)
    if is_tuned:
        backbone.network.load_state_dict(trained.pop("backbone"))
    ctx.record(pretrained=backbone.digest)
    if trained:
        ctx.declare_labels(trained["classes"])

    def classify(pictures: Sequence[lb.Picture]) -> lb.Features:
        pooled, activation = backbone.features(pictures) if is_tuned else backbone.kept_features(pictures)
        if not trained:
            return lb.Features(pooled, activation)
        best = (pooled @ trained["weight"].numpy().T + trained["bias"].numpy()).argmax(axis=1)
        return lb.Features(pooled, activation, [trained["classes"][each] for each in best])

    return classify


def load_trainer(
    ctx: lb.Context,
    model: str = _RESNET,
    layers: str = "all",
    epochs: int = 50,
    batch: int = 32,
    lr: float = 0.001,
    backbone_lr: float = 0.0001,
) -> lb.TrainFn:
    """`layers` is all, or last for the new layer alone, whose rate is `lr`."""
    if layers not in ("all", "last") or min(epochs, batch, lr, backbone_lr) <= 0:
        raise ValueError("layers must be all or last, and epochs, batch and the two rates above 0")

    import torch

    from . import _backbones, _classifier_training

    backbone = _backbones.Backbone(ctx, model)
    ctx.record(pretrained=backbone.digest)

    def train(job: lb.Training) -> lb.Trained:
        rate = backbone_lr if layers == "all" else 0.0
        torch.save(
            _classifier_training.train(ctx, job, backbone, epochs, batch, lr, rate), job.folder / "classifier.pt"
        )
        return lb.Trained("timm", {"model": model, "weights": job.folder / "classifier.pt"})

    return train


@lb.hookimpl
def lowbench_classifiers() -> list[lb.Classifier]:
    description = "Any pretrained timm network, with or without a trained last layer"
    return [lb.Classifier("timm", load, description=description, downloads=True, requires=["timm"])]


@lb.hookimpl
def lowbench_trainers() -> list[lb.Trainer]:
    description = "Fine-tunes any timm network to classify whole images"
    return [
        lb.Trainer(
            "timm", load_trainer, description=description, downloads=True, requires=["timm"], task="classification"
        )
    ]

"""The one training loop. Each epoch is seeded apart, so a job that resumes ends as one that never stopped."""

import contextlib
import copy
import math
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

import lowbench as lb

_WORK_FOR_A_SAVE = 20
"""Epochs that are short beside the time that saving takes do not each get a checkpoint."""
_LARGEST_GRADIENT = 10.0


@dataclass(frozen=True)
class Learner:
    network: torch.nn.Module
    optimizer: torch.optim.Optimizer
    dataset: Callable[[int], Any]
    """For an epoch, the augmented examples by their index."""
    collate: Callable[[list[Any]], Any]
    loss: Callable[[Any, int], torch.Tensor]
    """Of a batch, in an epoch."""
    score: Callable[[torch.nn.Module], NDArray[np.float64]]
    """By class, on the validation images."""
    rate: Callable[[float], float]
    """The factor on the learning rates, after this many epochs."""
    averaged: bool
    """Whether the result is a moving average of the weights."""
    bears_float16: bool = False
    keeps_statistics: bool = False
    """Whether batch norms keep the statistics that they start with, as is usual in fine-tuning."""
    is_quick: bool = False
    """Whether its steps are too short for progress and for processes that load batches."""


def fit(
    ctx: lb.Context, job: lb.Training, learner: Learner, epochs: int, batch: int, weighting: bool
) -> torch.nn.Module:
    """The network of the epoch with the best validation score, or of the last where there is no validation."""
    network, optimizer, file = learner.network, learner.optimizer, job.checkpoint
    result = copy.deepcopy(network).eval().requires_grad_(False) if learner.averaged else network
    is_mixed = learner.bears_float16 and ctx.device.startswith("cuda")  # bfloat16 would round boxes to 2 pixels
    scaler = torch.amp.GradScaler("cuda" if is_mixed else "cpu", enabled=is_mixed)
    parts: dict[str, Any] = {"network": network, "result": result, "optimizer": optimizer, "scaler": scaler}
    rates, steps = [group["lr"] for group in optimizer.param_groups], math.ceil(len(job.examples) / batch)
    state: dict[str, Any] = {"epoch": 0, "scores": [0.0] * len(job.classes), "best": None, "best_score": -1.0}
    if file.exists():
        state = torch.load(file, map_location=ctx.device, weights_only=True)
        for name, part in parts.items():
            if saved := state.pop(name):  # a scaler that was off saved nothing
                part.load_state_dict(saved)
    due = 0.0
    for epoch in range(state["epoch"], epochs):
        network.train()
        for module in network.modules() if learner.keeps_statistics else ():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.eval()
        chances = image_weights(job, np.array(state["scores"])) if weighting else None
        for step, images in enumerate(_batches(ctx, job, learner, epoch, batch, chances), epoch * steps + 1):
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * learner.rate(step / steps)
            with torch.autocast("cuda", torch.float16) if is_mixed else contextlib.nullcontext():
                loss = learner.loss(images, epoch)
            if not loss.isfinite():
                raise ArithmeticError(f"the loss became {loss.item()} in epoch {epoch + 1}; lower lr")
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.unscale_(optimizer)
            if learner.averaged:
                torch.nn.utils.clip_grad_norm_(network.parameters(), _LARGEST_GRADIENT)
            scaler.step(optimizer)
            scaler.update()
            if learner.averaged:
                _average(result, network, step)
            if not learner.is_quick:
                job.progress(step, epochs * steps)
        state["epoch"] = epoch + 1
        if job.validation:
            scores = learner.score(result.eval())
            state["scores"], mean = np.nan_to_num(scores).tolist(), float(np.nansum(scores))
            with (job.folder / "validation.txt").open("a") as log:
                print(epoch + 1, *(f"{each:.4f}" for each in scores), file=log)
            if mean >= state["best_score"]:
                state |= {"best": copy.deepcopy(result.state_dict()), "best_score": mean}
        if (now := time.monotonic()) >= due:
            torch.save(state | {name: part.state_dict() for name, part in parts.items()}, file.with_suffix(".new"))
            file.with_suffix(".new").replace(file)
            due = now + _WORK_FOR_A_SAVE * (time.monotonic() - now)
    if state["best"]:
        result.load_state_dict(state["best"])
    return result.eval()


def image_weights(job: lb.Training, ap: NDArray[np.float64]) -> NDArray[np.float64]:
    """YOLOv5's rule: each object counts (1 − its class's AP)² / its class's instances."""
    counts = np.array([np.bincount(example.labels, minlength=len(ap)) for example in job.examples])
    weights = counts @ ((1 - ap) ** 2 / np.maximum(counts.sum(axis=0), 1)) + 1e-12
    return np.asarray(weights / weights.sum())


def _batches(
    ctx: lb.Context, job: lb.Training, learner: Learner, epoch: int, batch: int, chances: NDArray[np.float64] | None
) -> Iterator[Any]:
    rng, count = np.random.default_rng([job.seed, epoch]), len(job.examples)
    order = rng.permutation(count) if chances is None else rng.choice(count, count, p=chances)
    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(int(rng.integers(2**31)))
    # On a CPU, processes that load batches would take the network's cores.
    workers = 0 if ctx.device == "cpu" or learner.is_quick else min(ctx.threads, 16)
    return iter(
        torch.utils.data.DataLoader(
            learner.dataset(epoch), batch, sampler=order.tolist(), num_workers=workers, collate_fn=learner.collate
        )
    )


@torch.no_grad()
def _average(result: torch.nn.Module, network: torch.nn.Module, step: int) -> None:
    """The memory grows with the steps, as in Ultralytics, so that a short job forgets its random start."""
    own, new = ([v for v in each.state_dict().values() if v.is_floating_point()] for each in (result, network))
    torch._foreach_lerp_(own, new, 1 - 0.9999 * (1 - math.exp(-step / 2000)))

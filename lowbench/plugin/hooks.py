"""The hooks that a plugin implements. They only register: each takes no argument and returns specs."""

from collections.abc import Sequence

import pluggy

from lowbench.plugin.specs import Classifier, Denoiser, Detector, Enhancer, Proposer, Trainer

PROJECT = "lowbench"

hookimpl = pluggy.HookimplMarker(PROJECT)
_hookspec = pluggy.HookspecMarker(PROJECT)


@_hookspec
def lowbench_detectors() -> Sequence[Detector] | None:
    """Models that turn an image into labelled boxes."""


@_hookspec
def lowbench_enhancers() -> Sequence[Enhancer] | None:
    """Models that brighten an image."""


@_hookspec
def lowbench_denoisers() -> Sequence[Denoiser] | None:
    """Models that take noise out of an image."""


@_hookspec
def lowbench_proposers() -> Sequence[Proposer] | None:
    """Models that turn an image into boxes without classes."""


@_hookspec
def lowbench_classifiers() -> Sequence[Classifier] | None:
    """Models that turn images into features and, once trained, into one class each."""


@_hookspec
def lowbench_trainers() -> Sequence[Trainer] | None:
    """Ways to turn labelled images into a model."""

"""What a plugin says about a model, apart from loading it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Generic, TypeVar

from lowbench.plugin.outputs import Detections, Image, Proposals
from lowbench.plugin.training import Features, Picture, Trained, Training

ImageFn = Callable[[Image], Image]
DetectFn = Callable[[Image], Detections]
ProposeFn = Callable[[Image], Proposals]
ClassifyFn = Callable[[Sequence[Picture]], Features]
TrainFn = Callable[[Training], Trained]

Fn = TypeVar("Fn")

NAME = re.compile(r"[^\s:,=+]+")


@dataclass(frozen=True)
class Weights:
    url: str
    sha256: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "sha256", self.sha256.lower())
        if not re.fullmatch(r"[0-9a-f]{64}", self.sha256):
            raise ValueError(f"a sha256 is 64 hexadecimal digits, not '{self.sha256}'")


@dataclass(frozen=True)
class Spec(Generic[Fn]):
    """A model. `load(ctx, **parameters)` returns the function that is called on each image."""

    kind: ClassVar[str]

    name: str
    load: Callable[..., Fn]
    _: KW_ONLY
    description: str = ""
    licence: str | None = None
    source: str | None = None
    weights: Weights | None = None
    training_data: Sequence[str] = ()
    requires: Sequence[str] = ()
    """Modules that must be installed for the model to be ready."""
    downloads: bool = False
    """Whether `load` downloads files by its own means, and not through `weights`."""
    random: bool = False
    """Whether the output is meant to depend on the seed."""
    classical: bool = False
    """Whether this is one of the simple baselines that `compare` holds every other enhancer or denoiser to."""
    stand_in: str | None = None
    """A parameter that names a folder. The model is then given that folder's image of the same name."""
    task: str = "detection"
    """Of a trainer: detection or classification."""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not NAME.fullmatch(self.name):
            raise ValueError(f"a model's name is text without spaces or any of ':,=+', not {self.name!r}")
        if not callable(self.load):
            raise TypeError(f"the second argument of '{self.name}' must be its load function")
        if not isinstance(self.weights, Weights | None):
            raise TypeError(f"the weights of '{self.name}' must be lowbench.Weights(url, sha256)")
        for field in ("training_data", "requires"):
            value = getattr(self, field)
            object.__setattr__(self, field, (value,) if isinstance(value, str) else tuple(value))


class Detector(Spec[DetectFn]):
    kind = "detector"


class Enhancer(Spec[ImageFn]):
    kind = "enhancer"


class Denoiser(Spec[ImageFn]):
    kind = "denoiser"


class Proposer(Spec[ProposeFn]):
    kind = "proposer"


class Classifier(Spec[ClassifyFn]):
    kind = "classifier"


class Trainer(Spec[TrainFn]):
    kind = "trainer"


STAGE_TYPES = {spec.kind: spec for spec in (Detector, Proposer, Enhancer, Denoiser)}
"""The kinds that are called on an image."""
SPEC_TYPES = {**STAGE_TYPES, Classifier.kind: Classifier, Trainer.kind: Trainer}

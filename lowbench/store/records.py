"""A run as it is stored, returned from Python and printed by `--json`."""

from pathlib import Path
from typing import Literal

import msgspec

from lowbench.common import digests, folders
from lowbench.common.terms import Curves, Metrics, Task
from lowbench.plugin.identity import Identity, Model

ELSEWHERE = "elsewhere"
"""In place of what lowbench cannot know of predictions that it did not make."""


class Definition(msgspec.Struct, frozen=True):
    """All that decides a pipeline's prediction, apart from the image."""

    stages: list[Identity]
    decoding: str
    seed: int
    device: str
    precision: str

    @property
    def key(self) -> str:
        return digests.of_value(self)


class Board(msgspec.Struct, frozen=True):
    id: str
    dataset: str
    split: str
    split_digest: str
    images: int
    classes: list[str]
    task: Task
    protocol: str
    demo: bool
    partial: bool
    release: str | None = None

    @property
    def title(self) -> str:
        marks = [mark for mark, applies in (("demo", self.demo), ("partial", self.partial)) if applies]
        release = f" ({self.release} labels)" if self.release else ""
        return f"{self.dataset} / {self.split}{release}" + "".join(f" ({mark} data)" for mark in marks)


class Stage(msgspec.Struct, frozen=True):
    label: str
    licence: str | None
    source: str | None
    training_data: list[str]
    classical: bool = False
    plugin: str | None = None
    """The file that `--plugin` named for it."""

    @classmethod
    def of(cls, model: Model) -> "Stage":
        offer = model.offer
        plugin = offer.source.target if offer.source.origin == "file" else None
        return cls(model.label, offer.licence, offer.url, offer.training_data, offer.classical, plugin)


class Design(msgspec.Struct, frozen=True):
    """What a family of mixes was drawn by."""

    attribute: str
    values: list[str]
    """The two that are mixed, then the one that may be added, if there is any."""
    size: int
    validation: int
    shares: list[int]
    """Of the first value in each mix, in percent."""
    seed: int


class Mix(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    id: str
    """A digest of its two lists."""
    dataset: str
    family: str
    """Shared by the mixes that were balanced together."""
    design: Design
    standard: bool
    share: int
    added: int
    """Images beyond the design's size."""
    counts: dict[str, int]
    """Images of each value."""
    instances: dict[str, int]
    spread: dict[str, float]
    """(max − min) / mean of each class's instances, across the mixes that were made with it."""
    images: list[str]
    validation: list[str]
    shuffled: bool = False
    """Whether the images' classes are shuffled for training, as a control."""

    def __repr__(self) -> str:
        return f"<Mix {self.name}@{self.id} of {self.dataset}: {self.counts}>"


class Origin(msgspec.Struct, frozen=True):
    """How a model was trained, here or elsewhere."""

    trainer: str
    recipe: str
    """Shared by the models that differ only in their mix and seed."""
    seed: int
    mix: str | None
    mix_id: str | None
    enhancer: str | None = None
    """The one that it was trained behind."""


class Product(msgspec.Struct, frozen=True):
    """A registered model and its parameters. Those in `files` are paths within the training's folder."""

    model: str
    values: dict[str, str]
    files: dict[str, str]


class TrainedModel(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    key: str
    dataset: str
    classes: list[str]
    images: int
    trained_on: list[str]
    task: str
    origin: Origin
    identities: list[Identity]
    product: Product
    seconds: float
    """Since training last began or resumed."""
    created: str

    @property
    def folder(self) -> Path:
        return folders.trained() / self.key


class Timing(msgspec.Struct, frozen=True):
    stage: str
    hardware: str
    images: int
    seconds: float
    """The mean for one image."""


class Interval(msgspec.Struct, frozen=True):
    """A standard error and a 95% interval, over the choice of images."""

    se: float
    low: float
    high: float


class ClassResult(msgspec.Struct, frozen=True):
    objects: int
    detections: int
    false_positives: int
    """At IoU 0.5 and the score threshold."""
    metrics: Metrics
    intervals: dict[str, Interval]


class SliceResult(msgspec.Struct, frozen=True):
    images: int
    objects: int
    metrics: Metrics
    intervals: dict[str, Interval]
    classes: dict[str, ClassResult]
    curves: Curves


class Diagnosis(msgspec.Struct, frozen=True):
    images_by_objects: dict[str, int]
    errors: dict[str, tuple[int, float | None]] = {}
    """Of each kind: how many at the score threshold, and how much AP50 would rise without them."""
    precision: dict[str, list[float]] = {}
    """For each class with objects: at IoU 0.5, and at 101 even steps of recall."""


class Scored(msgspec.Struct, frozen=True):
    """What follows from a run's predictions and the labels."""

    whole: SliceResult
    slices: dict[str, SliceResult]
    mapping: dict[str, str]
    unnamed_classes: list[str]
    timings: list[Timing]
    score_threshold: float
    scored_with: str
    diagnosis: Diagnosis
    resamples: bytes


class Result(msgspec.Struct, frozen=True, kw_only=True):
    """One pipeline's scores on one split. Metrics are fractions, and None where they are undefined."""

    run: str
    name: str
    enhancer: str | None
    denoiser: str | None
    model: str
    images: int
    objects: int
    metrics: Metrics
    intervals: dict[str, Interval]
    classes: dict[str, ClassResult]
    curves: Curves
    slices: dict[str, SliceResult]
    board: Board
    status: Literal["ranked", "superseded", "limited", "trained-on-split"]
    control: str | None
    origin: Origin | None
    stages: list[Stage]
    definition: Definition
    mapping: dict[str, str]
    unnamed_classes: list[str]
    timings: list[Timing]
    score_threshold: float
    diagnosis: Diagnosis
    trained_on: list[str]
    trained_on_images: int
    created: str

    def __repr__(self) -> str:
        name = "ap50" if "ap50" in self.metrics else next(iter(self.metrics))
        value = self.metrics[name]
        return f"<Result {self.run} {self.name!r} on {self.board.title}: {name}={value and round(value, 4)}>"

    @property
    def made_elsewhere(self) -> bool:
        return self.definition.device == ELSEWHERE

    @property
    def seconds(self) -> float | None:
        """For one image, from the file to the boxes. None for predictions that were made elsewhere."""
        return sum(each.seconds * each.images for each in self.timings) / self.images if self.timings else None


class Failure(msgspec.Struct, frozen=True):
    plugin: str | None
    image: str | None
    reason: str
    log: str | None
    pipelines: list[str]
    """The names of the pipelines that it left unfinished."""

    def __str__(self) -> str:
        subject = f"The {self.plugin} failed" if self.plugin else "The work failed"
        where = f" on {self.image}" if self.image else ""
        return f"{subject}{where}: {self.reason}" + (f"\n  Traceback: {self.log}" if self.log else "")

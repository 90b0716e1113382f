"""A run as it is stored, returned from Python and printed by `--json`."""

from typing import Literal

import msgspec

from lowbench.common import digests
from lowbench.plugin.identity import Identity

Metrics = dict[str, float | None]
Curves = dict[str, dict[str, list[float | None]]]
Task = Literal["detection", "proposal"]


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

    @property
    def title(self) -> str:
        marks = [mark for mark, applies in (("demo", self.demo), ("partial", self.partial)) if applies]
        return f"{self.dataset} / {self.split}" + "".join(f" ({mark} data)" for mark in marks)


class Stage(msgspec.Struct, frozen=True):
    label: str
    licence: str | None
    source: str | None
    training_data: list[str]
    classical: bool = False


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
    metrics: Metrics
    intervals: dict[str, Interval]


class SliceResult(msgspec.Struct, frozen=True):
    images: int
    objects: int
    metrics: Metrics
    intervals: dict[str, Interval]
    classes: dict[str, ClassResult]
    curves: Curves


class Scored(msgspec.Struct, frozen=True):
    """What follows from a run's predictions and the labels."""

    whole: SliceResult
    slices: dict[str, SliceResult]
    mapping: dict[str, str]
    unnamed_classes: list[str]
    timings: list[Timing]
    score_threshold: float
    scored_with: str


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
    stages: list[Stage]
    definition: Definition
    mapping: dict[str, str]
    unnamed_classes: list[str]
    timings: list[Timing]
    score_threshold: float
    trained_on: list[str]
    trained_on_images: int
    created: str

    def __repr__(self) -> str:
        name = "ap50" if "ap50" in self.metrics else "detection_rate"
        value = self.metrics[name]
        return f"<Result {self.run} {self.name!r} on {self.board.title}: {name}={value and round(value, 4)}>"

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

"""What scoring returns for one set of images."""

from dataclasses import dataclass, field

Metrics = dict[str, float | None]


@dataclass(frozen=True)
class ClassScores:
    objects: int
    detections: int
    metrics: Metrics


@dataclass(frozen=True)
class Scores:
    images: int
    objects: int
    metrics: Metrics
    classes: list[ClassScores] = field(default_factory=list)

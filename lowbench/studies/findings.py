"""What a study reports. Scores are fractions."""

import msgspec

from lowbench.store.records import Board

BRIGHTEST_SHARE = 0.01


class Score(msgspec.Struct, frozen=True):
    value: float
    """The mean over the seeds."""
    low: float | None
    high: float | None
    by_seed: list[float] = []
    verdict: str | None = None
    """Of a difference: better, worse or unclear."""


class Row(msgspec.Struct, frozen=True):
    """One mix under one trainer."""

    mix: str
    mix_id: str
    share: int
    added: int
    seeds: list[int]
    runs: list[str]
    scores: dict[str, dict[str, Score]]
    """By metric, then by condition."""
    shuffled: bool = False


class Advice(msgspec.Struct, frozen=True):
    goal: str
    mix: str | None
    """A mix, or `unclear`, or None where the study cannot say."""
    reason: str
    contenders: list[str] = []
    """The mix with the best score, then those that cannot be told from it."""
    scores: dict[str, Score] = {}


class TrainerFindings(msgspec.Struct, frozen=True):
    trainer: str
    rows: list[Row]
    added_effect: dict[str, dict[str, Score]] = {}
    """By mix, then by condition: the score with the added images less that without."""
    recommendations: list[Advice] = []
    over_control: dict[str, Score] = {}
    """By mix: the score less that of training on shuffled labels."""
    confusion: dict[str, dict[str, list[list[int]]]] = {}
    """By mix and source: true classes × answers, summed over the seeds."""


class Study(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    board: Board
    size: int
    values: list[str]
    metric: str
    """The one that effects and recommendations are in."""
    conditions: dict[str, int]
    """Each one's images."""
    trainers: list[TrainerFindings]
    notes: list[str]
    published: dict[str, dict[str, float]] = {}
    """The paper's accuracy by mix and condition, beside a full run."""
    failures: list[str] = []
    estimated_seconds: float | None = None
    files: list[str] = []


class Probe(msgspec.Struct, frozen=True):
    """How well a linear model tells two sets of images apart by their features. 0.5 is chance."""

    first: str
    second: str
    enhancer: str | None
    images: int
    """In each set."""
    accuracy: Score


class Attention(msgspec.Struct, frozen=True):
    """Mean activation on an image's brightest pixels over that inside its boxes: the geometric mean of images."""

    source: str
    answers: str
    images: int
    ratio: Score


class FeatureStudy(msgspec.Struct, frozen=True, kw_only=True):
    name: str = "features"
    model: str
    dataset: str
    classes: list[str]
    images: dict[str, int]
    stops: float
    """By which the bright images were darkened."""
    probes: list[Probe]
    closed_by: dict[str, Score]
    """By enhancer: the bright/dark probe's accuracy on raw images less that on enhanced ones."""
    attention: list[Attention]
    notes: list[str]
    failures: list[str] = []
    files: list[str] = []

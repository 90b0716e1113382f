"""What a study reports. Scores are fractions."""

import msgspec

from lowbench.store.records import Board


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
    failures: list[str] = []
    estimated_seconds: float | None = None
    files: list[str] = []

"""What a comparison of two runs holds. Differences are B minus A."""

import msgspec

from lowbench.common.terms import Verdict
from lowbench.store.records import Board


class Difference(msgspec.Struct, frozen=True):
    a: float | None
    b: float | None
    delta: float | None
    low: float | None = None
    high: float | None = None
    verdict: Verdict | None = None
    se: float | None = None
    supported_delta: float | None = None
    """The difference over the classes that the verdict rests on."""
    left_out: list[str] = []
    """Classes that too few images hold."""
    no_verdict: str | None = None
    """Why there is neither an interval nor a verdict."""


class Group(msgspec.Struct, frozen=True):
    images: int
    metrics: dict[str, Difference]


class ErrorKind(msgspec.Struct, frozen=True):
    count_a: int
    count_b: int
    cost_a: float | None
    """How much AP50 would rise without these errors."""
    cost_b: float | None


class Change(msgspec.Struct, frozen=True):
    objects_gained: int
    objects_lost: int
    false_positives_added: int | None = None
    """None for proposals, nearly all of which are false."""
    false_positives_removed: int | None = None


class Explanation(msgspec.Struct, frozen=True):
    score_threshold: float | None
    """None for proposals, whose scores only rank them."""
    total: Change
    errors: dict[str, ErrorKind]
    most_helped: dict[str, Change]
    most_hurt: dict[str, Change]


class Named(msgspec.Struct, frozen=True):
    run: str
    name: str


class Family(msgspec.Struct, frozen=True):
    """The differences whose intervals hold all at once."""

    description: str
    size: int
    resamples: int
    seed: int


class Comparison(msgspec.Struct, frozen=True, kw_only=True):
    a: Named
    b: Named
    model: str
    """The detector or proposer of A, or of the raw control."""
    board: Board
    images: int
    metrics: dict[str, Difference]
    slices: dict[str, Group]
    classes: dict[str, Group]
    family: Family
    explanation: Explanation | None
    warnings: list[str]

"""Checks and conversions that several calls share."""

import os
from collections.abc import Iterable
from typing import TypeVar

from lowbench.common.errors import LowbenchError

PathLike = str | os.PathLike[str]
T = TypeVar("T", bound=PathLike)


def listed(values: T | Iterable[T] | None) -> list[T]:
    """One name is as good as a list of names."""
    if isinstance(values, str | os.PathLike):
        return [values]
    return list(values or ())


def require_range(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise LowbenchError(f"{name} must be from {least:,.10g} to {most:,.10g}, not {value}.")


def require_seed(seed: int) -> None:
    require_range("The seed", seed, 0, 2**32 - 1)


def require_score_threshold(threshold: float) -> None:
    require_range("The score threshold", threshold, -1e9, 1e9)

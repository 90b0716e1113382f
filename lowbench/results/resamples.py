"""A run's bootstrap resamples as bytes. Runs on one board share the weights, so they can be paired without labels."""

from collections.abc import Mapping

import msgspec
import numpy as np

from lowbench.data.dataset import leading_slices
from lowbench.scoring.bootstrap import LEAST_IMAGES_IN_A_SLICE, Draws
from lowbench.scoring.protocols import DEFAULT_RESAMPLES, Protocol

WHOLE = ""

Resampled = dict[str, dict[str, Draws]]
"""By slice, then by metric."""


class _Packed(msgspec.Struct, array_like=True):
    measured: list[float]
    holders: list[int]
    photographs: int
    rows: list[int]
    """The classes that a verdict can rest on. The others' resamples are never read."""
    resampled: memoryview


def pack(whole: dict[str, Draws], slices: Mapping[str, dict[str, Draws]], protocol: Protocol) -> bytes:
    def packed(draws: Draws) -> _Packed:
        rows = np.flatnonzero(draws.supported & (draws.photographs >= LEAST_IMAGES_IN_A_SLICE))
        values = memoryview(draws.resampled[rows].astype("<f4").tobytes())
        return _Packed(draws.measured.tolist(), draws.holders.tolist(), draws.photographs, rows.tolist(), values)

    kept = {WHOLE: {metric: packed(draws) for metric, draws in whole.items()}}
    for name in leading_slices(slices) if whole else ():
        kept[name] = {protocol.slice_metric: packed(slices[name][protocol.slice_metric])}
    return msgspec.msgpack.encode(kept)


def unpack(content: bytes, only: str | None = None) -> Resampled:
    """With `only`, just that metric on the whole split."""

    def draws(packed: _Packed) -> Draws:
        resampled = np.zeros((len(packed.holders), DEFAULT_RESAMPLES), np.float32)
        resampled[packed.rows] = np.frombuffer(packed.resampled, "<f4").reshape(-1, DEFAULT_RESAMPLES)
        return Draws(np.array(packed.measured), resampled, np.array(packed.holders), packed.photographs)  # type: ignore[arg-type]

    stored = msgspec.msgpack.decode(content, type=dict[str, dict[str, _Packed]])
    wanted = {WHOLE: {only: stored[WHOLE][only]}} if only else stored
    return {name: {metric: draws(each) for metric, each in own.items()} for name, own in wanted.items()}

"""Finds near-duplicates: one photograph at another size, quality or exposure. A crop or a mirror image is not found."""

from collections.abc import Iterator, Sequence

import numpy as np
import PIL.Image

from lowbench.data.dataset import Sample

_SIDE, _FREQUENCIES = 64, 16
_WAVES = np.cos(np.pi * np.outer(np.arange(_FREQUENCIES), np.arange(_SIDE) + 0.5) / _SIDE).astype(np.float32)
_LOWEST_FIRST = np.argsort(np.maximum.outer(*[np.arange(_FREQUENCIES)] * 2).ravel(), kind="stable")
_MOST_BITS_APART = 40
"""Of 256. Unrelated photographs differ in about 128."""
_MOST_OF_THE_FIRST_64 = 16
_PAIRS_AT_ONCE = 1 << 20


def fingerprint(grey: PIL.Image.Image) -> bytes:
    """The signs of the lowest cosine coefficients, as in pHash."""
    small = np.asarray(grey.convert("F").resize((_SIDE, _SIDE), PIL.Image.Resampling.BOX))
    if small.std() < 0.1:
        return b""
    return np.packbits((_WAVES @ (small - small.mean()) @ _WAVES.T).ravel()[_LOWEST_FIRST] > 0).tobytes()


def pairs(first: Sequence[Sample], second: Sequence[Sample]) -> Iterator[tuple[int, int]]:
    (rows, a), (columns, b) = _table(first), _table(second)
    lowest, step = np.ascontiguousarray(b[:, 0]), max(1, _PAIRS_AT_ONCE // max(len(b), 1))
    for start in range(0, len(a), step):
        close = np.flatnonzero(np.bitwise_count(a[start : start + step, :1] ^ lowest) <= _MOST_OF_THE_FIRST_64)
        i, j = np.divmod(close + start * len(b), max(len(b), 1))
        alike = np.bitwise_count(a[i] ^ b[j]).sum(axis=1) <= _MOST_BITS_APART
        yield from zip(rows[i[alike]].tolist(), columns[j[alike]].tolist(), strict=True)


def _table(samples: Sequence[Sample]) -> tuple[np.ndarray, np.ndarray]:
    prints = [sample.image.fingerprint if sample.image else b"" for sample in samples]
    return np.flatnonzero(list(map(len, prints))), np.frombuffer(b"".join(prints), np.uint64).reshape(-1, 4)

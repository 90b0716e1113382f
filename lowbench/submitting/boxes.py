"""A submission's predictions: a line of JSON for each image, in bzip2, which packs digits better than xz does."""

import bz2
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from lowbench.common.errors import LowbenchError, count, some
from lowbench.data.names import place_finder
from lowbench.plugin.outputs import MAX_BOXES
from lowbench.store.predictions import NO_CLASS, Stored

MAX_UNPACKED_BYTES = 1 << 30
MAX_LINE_BYTES = 16 << 20
MAX_BOXES_IN_ALL = 20_000_000

_Place = Annotated[float, msgspec.Meta(gt=-1e9, lt=1e9)]
_Side = Annotated[float, msgspec.Meta(ge=0, lt=1e9)]


class _Line(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    image: str
    boxes: Annotated[list[tuple[_Place, _Place, _Side, _Side]], msgspec.Meta(max_length=MAX_BOXES)]
    scores: list[float] | None = None
    """Proposals have neither scores nor labels, and are listed best first."""
    labels: list[Annotated[str, msgspec.Meta(max_length=1000)]] | None = None


def encode(stored: Stored, images: Sequence[str], are_proposals: bool) -> bytes:
    starts = np.searchsorted(stored.image, np.arange(len(images) + 1)).tolist()

    def line(name: str, rows: slice) -> _Line:
        if are_proposals:
            return _Line(name, stored.xywh[rows][np.argsort(-stored.score[rows], kind="stable")].tolist())
        labels = [stored.names[code] for code in stored.label[rows].tolist()]
        return _Line(name, stored.xywh[rows].tolist(), stored.score[rows].tolist(), labels)

    lines = map(line, images, itertools.starmap(slice, itertools.pairwise(starts)))
    return bz2.compress(msgspec.json.Encoder().encode_lines(lines))


def read(path: Path, images: Sequence[str], are_proposals: bool) -> Stored:
    """Every image must have its line, even if that holds no box."""
    place_of = place_finder(images)
    found: dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}
    codes, total = dict[str, int](), 0
    for where, line in _lines(path):
        place, size = place_of(line.image), len(line.boxes)
        if place is None or place in found:
            fault = "is no image of the split" if place is None else "is listed twice"
            raise LowbenchError(f"{where}: {line.image[:100]!r} {fault}.")
        scores, labels = (range(size, 0, -1), [NO_CLASS] * size) if are_proposals else (line.scores, line.labels)
        if scores is None or labels is None or not size == len(scores) == len(labels):
            raise LowbenchError(f"{where}: each box needs one score and one label.")
        if (total := total + size) > MAX_BOXES_IN_ALL:
            raise LowbenchError(f"{path.name} is over the limit of {MAX_BOXES_IN_ALL:,} boxes.")
        numbers = np.array([codes.setdefault(label, len(codes)) for label in labels], np.int32)
        found[place] = (np.array(line.boxes, np.float64).reshape(-1, 4), np.array(scores, np.float64), numbers)
    if missing := [name for at, name in enumerate(images) if at not in found]:
        raise LowbenchError(
            f"{path.name} is partial: it lacks {count(len(missing), 'image')} of the split: {some(missing)}."
        )
    xywh, score, label = zip(*(found[at] for at in range(len(images))), strict=True)
    image = np.repeat(np.arange(len(images), dtype=np.int32), list(map(len, score)))
    no_fidelity = np.full((len(images), 2), np.nan)
    return Stored(image, np.vstack(xywh), np.concatenate(score), np.concatenate(label), list(codes), {}, no_fidelity)


def _lines(path: Path) -> Iterator[tuple[str, _Line]]:
    decoder, unpacked, where = msgspec.json.Decoder(_Line), 0, path.name
    try:
        with bz2.open(path) as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
                where, unpacked = f"{path.name}, line {number}", unpacked + len(line)
                if len(line) > MAX_LINE_BYTES or unpacked > MAX_UNPACKED_BYTES:
                    raise LowbenchError(
                        f"{where}: it is oversized once unpacked. The limits are {MAX_LINE_BYTES >> 20} MiB for an "
                        f"image and {MAX_UNPACKED_BYTES >> 20:,} MiB in all."
                    )
                yield where, decoder.decode(line)
    except (EOFError, OSError) as error:
        raise LowbenchError(f"{path.name} is truncated, or no bzip2 file: {error}.") from error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise LowbenchError(f"{where}: {error}.") from error

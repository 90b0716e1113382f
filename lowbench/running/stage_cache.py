"""The outputs of slow enhancers and denoisers, kept losslessly, so that another detector does not repeat them."""

import contextlib
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from lowbench.common import folders
from lowbench.common.errors import LowbenchError
from lowbench.plugin.outputs import Image

_VARIABLE, _USUAL_GIB = "LOWBENCH_CACHE_GIB", "10"
_LEFT_FREE_BYTES = 2 << 30
# Writing and reading a megapixel take about a quarter of this.
_SLOW_SECONDS_A_MEGAPIXEL, _SLOW_SECONDS = 0.15, 0.03
_SHARE_BETWEEN_COUNTS = 0.02

_Record = tuple[list[float], bytes]


def cap() -> int:
    """In bytes."""
    text = os.environ.get(_VARIABLE) or _USUAL_GIB
    with contextlib.suppress(ValueError, OverflowError):
        if float(text) >= 0:
            return int(float(text) * (1 << 30))
    raise LowbenchError(f"${_VARIABLE} must be a number of GiB, such as {_USUAL_GIB}, not '{text}'.")


def is_slow(seconds: float, shape: Sequence[int]) -> bool:
    return seconds >= max(_SLOW_SECONDS, _SLOW_SECONDS_A_MEGAPIXEL * shape[0] * shape[1] / 1e6)


class StageCache:
    def __init__(self, since: float) -> None:
        """What was used `since` then is never evicted: a run that overflows the cache would leave none of it useful."""
        self._folder, self._since, self._cap = folders.cache() / "stages", since, cap()
        self._room, self._is_full = 0, False

    def get(self, key: str) -> tuple[Image, list[float]] | None:
        """The image, and the seconds that it first took at each stage."""
        if not self._cap:
            return None
        path = self._folder / key
        try:
            seconds, png = msgspec.msgpack.decode(path.read_bytes(), type=_Record)
            os.utime(path)
        except (OSError, msgspec.DecodeError):
            return None
        import cv2

        image = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED)  # None unless its checksums hold
        return None if image is None else (np.asarray(image, np.uint8), seconds)

    def put(self, key: str, image: Image, seconds: list[float]) -> None:
        if self._is_full or not self._cap:
            return
        import cv2

        content = msgspec.msgpack.encode((seconds, cv2.imencode(".png", image)[1].tobytes()))
        with contextlib.suppress(OSError):
            if len(content) > self._room:
                self._make_room(len(content))
            if not self._is_full:
                self._room -= len(content)
                with folders.replacing(self._folder / key) as file:
                    file.write(content)

    def _make_room(self, size: int) -> None:
        """For a small share of the cap at a time, since other processes write here too."""
        self._folder.mkdir(parents=True, exist_ok=True)
        files = sorted(
            (s.st_mtime, s.st_size, entry.path) for entry in os.scandir(self._folder) for s in [entry.stat()]
        )
        room = min(
            self._cap - sum(size for _, size, _ in files), shutil.disk_usage(self._folder).free - _LEFT_FREE_BYTES
        )
        wanted = max(size, int(_SHARE_BETWEEN_COUNTS * self._cap))
        for used, own_size, path in files:
            if room >= wanted or used >= self._since:
                break
            Path(path).unlink(missing_ok=True)
            room += own_size
        self._room, self._is_full = min(room, wanted), room < size

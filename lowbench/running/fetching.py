"""Gets a chunk's images ready in threads, while the models work on the chunk before it."""

import contextlib
import importlib
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from lowbench.common import digests
from lowbench.data import images
from lowbench.data.fidelity import Fidelity
from lowbench.plugin import batches
from lowbench.plugin.loading import Conditions
from lowbench.plugin.outputs import Image
from lowbench.running.messages import Chunk, Item, Route
from lowbench.running.stage_cache import StageCache


@dataclass
class Variant:
    """An image that has come some way along a route."""

    pixels: batches.Pixels
    seconds: list[float]
    original: Image | None
    unkept_seconds: float = 0.0
    """What it would take to make it again from the file, or from the last variant that was kept."""
    fidelity: Fidelity | None = None
    on_device: batches.Pixels = None
    """The same pixels, where they were copied there ahead."""


Fetched = dict[int, Future[dict[Route, Variant]]]
"""For each image: itself under the empty route, and its variants that the cache holds."""


class Fetcher:
    def __init__(self, conditions: Conditions) -> None:
        self.uploads = False
        """Whether a model takes raw images on the device."""
        self._conditions, self._threads = conditions, ThreadPoolExecutor(conditions.threads)
        self._caches: dict[float, StageCache] = {}

    def start(self, chunk: Chunk) -> Fetched:
        importlib.import_module("cv2")  # it changes sys.path as it loads, which a thread must not do beside a plugin
        cache = self.cache(chunk)
        return {image: self._threads.submit(self._fetch, chunk, item, cache) for image, item in chunk.items.items()}

    def cache(self, chunk: Chunk) -> StageCache:
        if chunk.began not in self._caches:
            self._caches[chunk.began] = StageCache(chunk.began)
        return self._caches[chunk.began]

    def key(self, chunk: Chunk, item: Item, route: Route) -> str:
        """Of the image that comes out of a route's start."""
        stand_ins = [file.sha256 for index, file in item.stand_ins.items() if index in route]
        way = images.decoding_rule(chunk.exif), self._conditions.seed, self._conditions.device_type
        return digests.of_value([chunk.models[index][1] for index in route], way, item.image.sha256, stand_ins)[:40]

    def _fetch(self, chunk: Chunk, item: Item, cache: StageCache) -> dict[Route, Variant]:
        started = time.perf_counter()
        pixels = images.load(item.image, chunk.exif)
        raw = Variant(pixels, [time.perf_counter() - started], None)
        if item.original:
            raw.original = images.load_like(item.original, pixels, chunk.exif)
        if self.uploads:
            with contextlib.suppress(RuntimeError):  # out of memory: the model's own call will copy it, and can halve
                raw.on_device = batches.uploaded(pixels, self._conditions.device)
        found: dict[Route, Variant] = {(): raw}
        for route in item.routes:
            for start in (route[:depth] for depth in range(len(route) - 1, 0, -1)):  # the longest that is kept
                if start not in found and (kept := cache.get(self.key(chunk, item, start))):
                    found[start] = Variant(kept[0], [*raw.seconds, *kept[1]], raw.original)
                if start in found:
                    break
        return found

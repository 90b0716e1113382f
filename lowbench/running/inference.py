"""Computes the missing predictions chunk by chunk, and stores each as it arrives."""

import math
import time
from collections import Counter, deque

from sqlite_utils import Database

from lowbench.common.reporter import Reporter
from lowbench.data.dataset import ImageFile, Split
from lowbench.running.failures import Failures, affects
from lowbench.running.grid import Grid
from lowbench.running.messages import Chunk, Computed, Event, Failed, Finished, Request, Route, Step
from lowbench.running.plan import Pipeline
from lowbench.running.pool import Pool
from lowbench.store import predictions

_MAX_CHUNK_IMAGES = 32
_MAX_CHUNK_BYTES = 512 << 20
_FAILURES_IN_A_ROW = 3
_SECONDS_BETWEEN_COMMITS = 0.1


class Inference:
    def __init__(
        self,
        grid: Grid,
        pipelines: dict[Route, Pipeline],
        split: Split,
        db: Database,
        hardware: str,
        failures: Failures,
        reporter: Reporter,
    ) -> None:
        self._pipelines, self._db, self._hardware = pipelines, db, hardware
        self._failures, self._reporter, self._exif = failures, reporter, split.dataset.exif
        self._models = {
            index: (grid.models[index], stage.key)
            for route, pipeline in pipelines.items()
            for index, stage in zip(route, pipeline.definition.stages, strict=True)
        }
        self._to_do = {route: set(pipeline.missing) for route, pipeline in pipelines.items()}
        files = {sample.image.sha256: sample.image for sample in split.samples if sample.image}
        self._waiting = deque(files.values())
        self._chunks_made = self._done = 0
        self._failures_in_a_row: Counter[Route] = Counter()
        self._unsaved: list[predictions.Prediction] = []
        self._last_commit = 0.0

    def run(self, pool: Pool) -> None:
        """Afterwards, each pipeline's `missing` holds the images that it failed on or never reached."""
        self._show_progress()
        try:
            pool.drive(lambda: self._next_chunk(max(pool.size, 1)), self._handle, self._tick)
        finally:
            self._commit()

    def _next_chunk(self, workers: int) -> Request | None:
        # Small at first, for an early estimate of the rate, and at the end, so that workers finish together.
        most = min(_MAX_CHUNK_IMAGES, 1 + self._chunks_made, math.ceil(len(self._waiting) / workers))
        images: list[ImageFile] = []
        routes: dict[str, list[Route]] = {}
        size = 0
        while self._waiting and len(images) < most and size < _MAX_CHUNK_BYTES:
            image = self._waiting.popleft()
            if wanted := [route for route, to_do in self._to_do.items() if image.sha256 in to_do]:
                images.append(image)
                routes[image.sha256] = wanted
                variants = {route[:depth] for route in wanted for depth in range(len(route))}
                size += 3 * image.width * image.height * len(variants)
        self._chunks_made += 1
        return Request("compute", (Chunk(self._models, self._exif, images, routes),)) if images else None

    def _handle(self, request: Request, event: Event) -> None:
        if isinstance(event, Computed):
            self._keep(event)
        elif isinstance(event, Failed):
            self._give_up(event)
        elif isinstance(event, Finished) and event.failure:  # the worker died, and the rest of its chunk with it
            self._give_up(event.failure)
            self._waiting.extendleft(reversed(request.arguments[0].images))

    def _keep(self, event: Computed) -> None:
        route, image = event.step.route, event.step.image or ""
        self._unsaved.append(predictions.Prediction(self._pipelines[route].id, image, event.output, event.seconds))
        self._pipelines[route].missing.discard(image)
        self._to_do[route].discard(image)
        self._done += 1
        for depth in range(1, len(route) + 1):
            self._failures_in_a_row.pop(route[:depth], None)
        self._show_progress()

    def _give_up(self, failed: Failed) -> None:
        """On the image, or on every image where trying the others would only waste time."""
        step = failed.step
        if step.route:
            self._failures_in_a_row[step.route] += 1
        hopeless = step.image is None or self._failures_in_a_row[step.route] >= _FAILURES_IN_A_ROW
        if failed.hung and step.route:
            hopeless, step = True, Step(step.route[-1:])
        for route, to_do in self._to_do.items():
            if affects(step, route):
                to_do.clear() if hopeless else to_do.discard(step.image or "")
        self._failures.add(failed)

    def _show_progress(self) -> None:
        self._reporter.advance("Predictions", self._done, self._done + sum(map(len, self._to_do.values())))

    def _tick(self) -> None:
        if time.monotonic() - self._last_commit >= _SECONDS_BETWEEN_COMMITS:
            self._commit()

    def _commit(self) -> None:
        if self._unsaved:
            predictions.save(self._db, self._unsaved, self._hardware)
            self._unsaved.clear()
            self._last_commit = time.monotonic()

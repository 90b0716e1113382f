"""Hands the outstanding work to workers chunk by chunk, and decides what a failure costs."""

import math
from collections import Counter, deque
from collections.abc import Callable, Sequence

from lowbench.common.reporter import Reporter
from lowbench.plugin.identity import Model
from lowbench.running.failures import Failures, affects
from lowbench.running.messages import Chunk, Computed, Event, Failed, Finished, Item, Request, Route, Step
from lowbench.running.pool import Pool
from lowbench.running.receipts import Target
from lowbench.running.work import Work

_MAX_CHUNK_IMAGES = 32
_MAX_CHUNK_BYTES = 512 << 20
_FAILURES_IN_A_ROW = 3


class Dispatch:
    def __init__(
        self,
        models: dict[int, tuple[Model, str]],
        to_do: dict[Route, set[int]],
        work: Work,
        failures: Failures,
        reporter: Reporter,
        targets: Sequence[Target] = (),
    ) -> None:
        """`to_do` has each route's samples. `targets` are their files, where the routes end in images."""
        self._models, self._work, self._targets = models, work, targets
        self._failures, self._reporter = failures, reporter
        self._to_do = {route: set(samples) for route, samples in to_do.items()}
        self._waiting = deque(range(len(work.split.samples)))
        self._chunks_made = self._done = 0
        self._failures_in_a_row: Counter[Route] = Counter()

    def run(self, pool: Pool, keep: Callable[[Computed], None], tick: Callable[[], None] = lambda: None) -> None:
        def handle(request: Request, event: Event) -> None:
            if isinstance(event, Computed):
                keep(event)
                self._finish(event.step)
            elif isinstance(event, Failed):
                self._give_up(event)
            elif isinstance(event, Finished) and event.failure:  # the worker died, and its chunk with it
                self._give_up(event.failure)
                self._waiting.extendleft(reversed(request.arguments[0].items))

        self._show_progress()
        pool.drive(lambda: self._next_chunk(max(pool.size, 1)), handle, tick)

    def _next_chunk(self, workers: int) -> Request | None:
        # Small at first, for an early estimate of the rate, and at the end, so that workers finish together.
        most = min(_MAX_CHUNK_IMAGES, 1 + self._chunks_made, math.ceil(len(self._waiting) / workers))
        items: dict[int, Item] = {}
        size = 0
        while self._waiting and len(items) < most and size < _MAX_CHUNK_BYTES:
            sample = self._waiting.popleft()
            if routes := [route for route, samples in self._to_do.items() if sample in samples]:
                item = items[sample] = self._work.item(sample, routes, self._targets[sample] if self._targets else None)
                variants = {route[:depth] for route in routes for depth in range(len(route))}
                size += 3 * item.image.width * item.image.height * (len(variants) + bool(item.original))
        self._chunks_made += 1
        return Request("compute", (Chunk(self._models, self._work.split.dataset.exif, items),)) if items else None

    def _finish(self, step: Step) -> None:
        self._to_do[step.route] -= {step.image}
        self._done += 1
        for depth in range(1, len(step.route) + 1):
            self._failures_in_a_row.pop(step.route[:depth], None)
        self._show_progress()

    def _give_up(self, failed: Failed) -> None:
        """On the image, or on every image where trying the others would only waste time."""
        step = failed.step
        if step.route:
            self._failures_in_a_row[step.route] += 1
        hopeless = step.image is None or self._failures_in_a_row[step.route] >= _FAILURES_IN_A_ROW
        if failed.hung and step.route:
            hopeless, step = True, Step(step.route[-1:])
        for route, samples in self._to_do.items():
            if affects(step, route):
                samples -= samples if hopeless else {step.image}
        self._failures.add(failed)

    def _show_progress(self) -> None:
        total = self._done + sum(map(len, self._to_do.values()))
        self._reporter.advance("Images" if self._targets else "Predictions", self._done, total)

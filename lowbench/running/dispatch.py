"""Hands the outstanding work to workers chunk by chunk, and decides what a failure costs."""

import math
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import replace

from lowbench.common.reporter import Reporter
from lowbench.plugin.identity import Model
from lowbench.running.failures import Failures, affects
from lowbench.running.messages import (
    FAILURES_IN_A_ROW,
    Chunk,
    Computed,
    Event,
    Failed,
    Finished,
    Item,
    Request,
    Returned,
    Route,
    Step,
)
from lowbench.running.pool import Executor
from lowbench.running.receipts import Target
from lowbench.running.work import Work

_MAX_CHUNK_IMAGES = 32
_MAX_CHUNK_BYTES = 384 << 20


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
        self._alone: set[int] = set()
        self._chunks_made = self._done = 0
        self._failures_in_a_row: Counter[Route] = Counter()

    def run(self, pool: Executor, keep: Callable[[Computed], None], tick: Callable[[], None] = lambda: None) -> None:
        def handle(request: Request, event: Event) -> None:
            items = request.arguments[0].items
            if isinstance(event, Computed):
                keep(event)
                self._finish(event.step)
            elif isinstance(event, Failed):
                self._give_up(event)
            elif isinstance(event, Returned):
                self._waiting.extendleft(reversed(items))
            elif isinstance(event, Finished) and event.failure:  # the worker died, and its chunk with it
                if event.failure.step.is_batch:
                    self._alone.update(items)
                else:
                    self._give_up(event.failure)
                self._waiting.extendleft(reversed(items))

        self._show_progress()
        pool.drive(lambda: self._next_chunk(max(pool.size, 1), pool.conditions.batch), handle, tick)

    def _next_chunk(self, workers: int, batch: int) -> Request | None:
        # Small at first, for an early estimate of the rate, and at the end, so that workers finish together.
        share = len(self._waiting) if workers == 1 else math.ceil(len(self._waiting) / (2 * workers))
        most = min(max(_MAX_CHUNK_IMAGES, batch), batch * (1 + self._chunks_made), max(share, batch))
        items: dict[int, Item] = {}
        size = 0
        while self._waiting and len(items) < most and size < _MAX_CHUNK_BYTES:
            sample = self._waiting.popleft()
            if routes := [route for route, samples in self._to_do.items() if sample in samples]:
                item = self._work.item(sample, routes, self._targets[sample] if self._targets else None)
                items[sample] = replace(item, alone=True) if sample in self._alone else item
                variants = {route[:depth] for route in routes for depth in range(len(route))}
                size += 3 * item.image.width * item.image.height * (len(variants) + bool(item.original))
        self._chunks_made += bool(items)
        chunk = Chunk(self._models, self._work.split.dataset.exif, items, self._work.began)
        return Request("compute", (chunk,)) if items else None

    def _finish(self, step: Step) -> None:
        self._to_do[step.route] -= {step.image}
        self._done += 1
        for depth in range(1, len(step.route) + 1):
            self._failures_in_a_row.pop(step.route[:depth], None)
        self._show_progress()

    def _give_up(self, failed: Failed) -> None:
        """On the image, or on every image where trying the others would only waste time."""
        step = failed.step
        left = [samples for route, samples in self._to_do.items() if affects(step, route)]
        if not any(samples if step.image is None else step.image in samples for samples in left):
            return  # it was given up already, while its chunk waited
        if step.route:
            self._failures_in_a_row[step.route] += 1
        hopeless = step.image is None or self._failures_in_a_row[step.route] >= FAILURES_IN_A_ROW
        if failed.hung and step.route:
            hopeless, step = True, Step(step.route[-1:])
        for route, samples in self._to_do.items():
            if affects(step, route):
                samples -= samples if hopeless else {step.image}
        self._failures.add(failed)

    def _show_progress(self) -> None:
        total = self._done + sum(map(len, self._to_do.values()))
        self._reporter.advance("Images" if self._targets else "Predictions", self._done, total)

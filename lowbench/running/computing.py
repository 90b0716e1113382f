"""Takes one chunk of images along its routes, in a worker."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from typing import Any

from lowbench.common import digests
from lowbench.common.errors import Changed, LowbenchError
from lowbench.data import fidelity, images
from lowbench.plugin import batches
from lowbench.plugin.discovery import summarise
from lowbench.plugin.outputs import Proposals
from lowbench.running import stage_cache
from lowbench.running.fetching import Fetched, Fetcher, Variant
from lowbench.running.messages import FAILURES_IN_A_ROW, Chunk, Computed, Failed, Item, Route, Step, StepFailed
from lowbench.running.shelf import LOADING_TIME_FACTOR, Loaded, Shelf

_MOST_PIXELS_IN_A_BATCH = 64_000_000
_SECONDS_FOR_QUICK_IMAGES = 0.2


class Computing:
    def __init__(self, chunk: Chunk, shelf: Shelf, fetcher: Fetcher) -> None:
        self._chunk, self._shelf, self._fetcher = chunk, shelf, fetcher
        self._reached: dict[tuple[Route, int | None], Variant] = {}

    def run(self, fetched: Fetched) -> None:
        """Model by model, so that each is loaded at most once, and a start that routes share runs once."""
        self._collect(fetched)
        self._shelf.wanted = {digests.of_value(model) for model, _ in self._chunk.models.values()}
        steps: dict[tuple[float, int], dict[Step, None]] = defaultdict(dict)
        for image, item in self._chunk.items.items():
            for route in item.routes:
                done = max((depth for depth in range(len(route)) if (route[:depth], image) in self._reached), default=0)
                for depth, index in list(enumerate(route))[done:]:
                    turn = math.inf if depth == len(route) - 1 else depth  # detectors wait for every variant
                    if (route[: depth + 1], image) not in self._reached:
                        steps[turn, index][Step(route[: depth + 1], image)] = None
        for (_, index), wanted in sorted(steps.items()):
            if ready := [step for step in wanted if (step.route[:-1], step.image) in self._reached]:
                with self._shelf.reporting():
                    model, key = self._chunk.models[index]
                    loaded = self._shelf.load(model, Step((index,)), key)
                    for batch in self._batches(loaded, ready):
                        self._advance(loaded, batch)

    def _collect(self, fetched: Fetched) -> None:
        for image, future in fetched.items():
            if not future.done():
                self._shelf.begin(Step((), image), LOADING_TIME_FACTOR)
                wait(fetched.values(), _SECONDS_FOR_QUICK_IMAGES)  # to wake for each would cost a tenth of decoding it
            try:
                self._reached |= {(route, image): variant for route, variant in future.result().items()}
            except Exception as error:
                reason = f"the image cannot be read: {error if isinstance(error, LowbenchError) else summarise(error)}"
                self._shelf.emit(Failed(Step((), image), reason, changed=isinstance(error, Changed)))

    def _batches(self, model: Loaded, steps: Sequence[Step]) -> Iterator[list[Step]]:
        """Only equal shapes share one, since padding would change the boxes.

        Rounding depends on a batch's size, so each route gets the same ones: equal pixels then give equal boxes.
        """
        if not model.identified.takes_batches or self._shelf.conditions.batch == 1:
            yield from ([step] for step in steps)
            return
        self._fetcher.uploads |= any(len(step.route) == 1 for step in steps) and self._shelf.is_in_memory(model)
        groups = defaultdict(list)
        for step in steps:
            assert step.image is not None
            is_alone = self._chunk.items[step.image].alone
            groups[tuple(self._variant(step).pixels.shape[:2]), step if is_alone else step.route].append(step)
        for (shape, _), group in groups.items():
            while group:
                most_pixels = self._shelf.pixels_that_fit.get(model, _MOST_PIXELS_IN_A_BATCH)
                size = max(1, min(self._shelf.conditions.batch, most_pixels // math.prod(shape)))
                yield group[:size]
                del group[:size]

    def _advance(self, model: Loaded, steps: Sequence[Step]) -> None:
        # The parent gives up too, but cannot call back the chunks that it has sent.
        streaks, began = self._shelf.failures_in_a_row, self._chunk.began
        steps = [
            each
            for each in steps
            if max(streaks[began, each.route], streaks[began, each.route[-1]]) < FAILURES_IN_A_ROW
        ]
        if not steps:
            return None
        try:
            given = [self._given(step, model) for step in steps]
            first = steps[0]._replace(is_batch=True) if steps[1:] else steps[0]
            seed = int(digests.of_value(self._shelf.conditions.seed, self._item(first).image.sha256)[:8], 16)
            outputs, seconds = self._shelf.call(model, first, given, seed)
        except StepFailed as stop:
            if not steps[1:]:
                streaks[began, steps[0].route] += 1
                streaks[began, steps[0].route[-1]] = FAILURES_IN_A_ROW * stop.failure.hung
                return self._shelf.emit(stop.failure)
            half, reason = 1 if stop.failure.hung else len(steps) // 2, stop.failure.reason.lower().replace(" ", "")
            if "outofmemory" in reason or "memoryerror" in reason or "allocatememory" in reason:
                pixels = half * math.prod(self._variant(steps[0]).pixels.shape[:2])
                self._shelf.pixels_that_fit[model] = min(pixels, self._shelf.pixels_that_fit.get(model, pixels))
        else:
            for step, output in zip(steps, outputs, strict=True):
                streaks.pop((began, step.route), None)
                with self._shelf.reporting():
                    self._pass_on(step, output, seconds)
            return None
        # Outside the handler, whose traceback holds the failed call's tensors. Smaller batches also find a bad image.
        for start in range(0, len(steps), half):
            self._advance(model, steps[start : start + half])
        return None

    def _given(self, step: Step, model: Loaded) -> batches.Pixels:
        variant = self._variant(step)
        if stand_in := self._item(step).stand_ins.get(step.route[-1]):
            with self._shelf.step(step, LOADING_TIME_FACTOR):
                return images.load_like(stand_in, variant.pixels, self._chunk.exif)
        return variant.on_device if variant.on_device is not None and model.identified.takes_batches else variant.pixels

    def _pass_on(self, step: Step, output: Any, seconds: float) -> None:
        variant, item = self._variant(step), self._item(step)
        times = [*variant.seconds, seconds]
        if isinstance(output, Proposals):
            if variant.original is not None and variant.fidelity is None:
                with self._shelf.step(step, LOADING_TIME_FACTOR):
                    variant.fidelity = fidelity.measure(batches.as_array(variant.pixels), variant.original)
            self._shelf.emit(Computed(step, output, times, variant.fidelity))
        elif item.target and step.route in item.routes:
            with self._shelf.step(step, LOADING_TIME_FACTOR):
                item.target.write(batches.as_array(output))
            self._shelf.emit(Computed(step, None, times))
        else:
            unkept, cache = variant.unkept_seconds + seconds, self._fetcher.cache(self._chunk)
            if not item.target and stage_cache.is_slow(unkept, output.shape):
                with self._shelf.step(step, LOADING_TIME_FACTOR):
                    cache.put(self._fetcher.key(self._chunk, item, step.route), batches.as_array(output), times[1:])
                unkept = 0.0
            self._reached[step.route, step.image] = Variant(output, times, variant.original, unkept)

    def _variant(self, step: Step) -> Variant:
        return self._reached[step.route[:-1], step.image]

    def _item(self, step: Step) -> Item:
        return self._chunk.items[step.image or 0]

"""Runs plugin code on the parent's behalf. It never touches the database."""

import contextlib
import gc
import math
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from lowbench.common import digests
from lowbench.common.errors import LowbenchError, NotReady
from lowbench.data import images
from lowbench.data.dataset import ImageFile
from lowbench.plugin import conformance, discovery
from lowbench.plugin.identity import Identified, Model
from lowbench.plugin.loading import Conditions, LoadedModel
from lowbench.plugin.outputs import BadOutput, Image, Output, Proposals
from lowbench.plugin.sources import Source
from lowbench.running import hardware
from lowbench.running.messages import Began, Chunk, Computed, Downloading, Event, Failed, Finished, Request, Route, Step

MAX_MODELS_IN_MEMORY = 8
LOADING_TIME_FACTOR = 5

# The images that have come some way, each with the seconds of its steps so far.
Reached = dict[tuple[Route, str], tuple[Image, list[float]]]


class _StepFailed(Exception):
    def __init__(self, failure: Failed) -> None:
        self.failure = failure


class Worker:
    def __init__(self, conditions: Conditions, timeout: float, emit: Callable[[Event], None]) -> None:
        self._conditions, self._timeout, self._emit = conditions, timeout, emit
        self._loaded: dict[str, LoadedModel] = {}

    def serve(self, request: Request) -> None:
        try:
            answer = Finished(getattr(self, request.method)(*request.arguments))
        except _StepFailed as stop:
            answer = Finished(failure=stop.failure)
        self._emit(answer)

    def discover(self, source: Source) -> discovery.Listing:
        with self._step(Step(), 1):
            return discovery.list_models(source)

    def accelerators(self) -> dict[str, str]:
        with self._step(Step(), LOADING_TIME_FACTOR):
            return hardware.accelerators()

    def identify(self, model: Model) -> Identified:
        return self._load(model, Step()).identified

    def check(self, model: Model, photo: Image) -> list[conformance.Finding]:
        loaded = self._load(model, Step())

        def call(image: Image, seed: int) -> Output:
            with self._step(Step(), 1):
                try:
                    return loaded(image, seed)[0]
                except BadOutput as error:
                    raise BadOutput(f"given a {image.shape[1]}×{image.shape[0]} image: {error}") from error

        return list(conformance.examine(call, photo, loaded.random))

    def compute(self, chunk: Chunk) -> None:
        """Model by model, so that each is loaded at most once, and a start that routes share runs once."""
        steps: dict[tuple[float, int], dict[Step, None]] = defaultdict(dict)
        for image, routes in chunk.routes.items():
            for route in routes:
                for depth, index in enumerate(route):
                    turn = math.inf if depth == len(route) - 1 else depth  # detectors wait for every variant
                    steps[turn, index][Step(route[: depth + 1], image)] = None
        reached = self._decode(chunk)
        for (_, index), wanted in sorted(steps.items()):
            if ready := [step for step in wanted if (step.route[:-1], step.image) in reached]:
                try:
                    self._apply(self._planned(*chunk.models[index], Step((index,))), ready, reached)
                except _StepFailed as stop:
                    self._emit(stop.failure)

    def _apply(self, model: LoadedModel, steps: list[Step], reached: Reached) -> None:
        for step in steps:
            sha256 = step.image or ""
            image, earlier = reached[step.route[:-1], sha256]
            seed = int(digests.of_value(self._conditions.seed, sha256)[:8], 16)
            try:
                with self._step(step, max(1, image.shape[0] * image.shape[1] / 1e6)):
                    output, seconds = model(image, seed)
            except _StepFailed as stop:
                self._emit(stop.failure)
                continue
            if isinstance(output, Proposals):
                self._emit(Computed(step, output, [*earlier, seconds]))
            else:
                reached[step.route, sha256] = (output, [*earlier, seconds])

    def _decode(self, chunk: Chunk) -> Reached:
        def timed(image: ImageFile) -> tuple[Image, list[float]]:
            started = time.perf_counter()
            return images.load(image, chunk.exif), [time.perf_counter() - started]

        reached: Reached = {}
        with ThreadPoolExecutor(self._conditions.threads) as pool:
            for sha256, future in [(image.sha256, pool.submit(timed, image)) for image in chunk.images]:
                self._emit(Began(Step((), sha256), self._timeout * LOADING_TIME_FACTOR))
                try:
                    reached[(), sha256] = future.result()
                except LowbenchError as error:
                    self._emit(Failed(Step((), sha256), f"the image cannot be read: {error}"))
        return reached

    def _planned(self, model: Model, key: str, step: Step) -> LoadedModel:
        loaded = self._load(model, step)
        if loaded.identified.identity.key != key:
            raise _StepFailed(Failed(step, "its code or files changed during the run. Run the command again."))
        return loaded

    def _load(self, model: Model, step: Step) -> LoadedModel:
        name = digests.of_value(model)
        if name not in self._loaded:
            with self._step(step, LOADING_TIME_FACTOR):
                if len(self._loaded) >= MAX_MODELS_IN_MEMORY:
                    del self._loaded[min(self._loaded, key=lambda each: self._loaded[each].load_seconds)]
                    gc.collect()
                self._loaded[name] = LoadedModel(
                    model, self._conditions, lambda *progress: self._emit(Downloading(*progress))
                )
        return self._loaded[name]

    @contextlib.contextmanager
    def _step(self, step: Step, time_factor: float) -> Iterator[None]:
        """Say what is about to run, so that the parent knows whom to blame if this process dies or hangs."""
        self._emit(Began(step, self._timeout * time_factor))
        try:
            yield
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            traceback.print_exc()
            is_worded = isinstance(error, LowbenchError | BadOutput)
            reason = str(error) if is_worded else discovery.summarise(error)
            raise _StepFailed(Failed(step, reason, isinstance(error, NotReady))) from error

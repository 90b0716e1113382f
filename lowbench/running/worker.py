"""Runs plugin code on the parent's behalf. It never touches the database."""

import contextlib
import gc
import math
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING

from lowbench.common import digests
from lowbench.common.errors import LowbenchError, NotReady
from lowbench.data import fidelity, images
from lowbench.plugin import conformance, discovery
from lowbench.plugin.identity import Identified, Model
from lowbench.plugin.loading import Conditions, LoadedModel
from lowbench.plugin.outputs import BadOutput, Image, Output, Proposals
from lowbench.plugin.sources import Source
from lowbench.plugin.specs import STAGE_TYPES
from lowbench.plugin.training import Features, Picture
from lowbench.running import hardware, jobs
from lowbench.running.messages import (
    Advanced,
    Began,
    Chunk,
    Computed,
    Downloading,
    Event,
    Failed,
    Finished,
    Item,
    Request,
    Route,
    Step,
    StepFailed,
)
from lowbench.store.records import Product

if TYPE_CHECKING:
    from lowbench.running.hosting import HostedModel

MAX_MODELS_IN_MEMORY = 8
LOADING_TIME_FACTOR = 5


@dataclass
class _Variant:
    """An image that has come some way along a route."""

    pixels: Image
    seconds: list[float]
    original: Image | None
    fidelity: "fidelity.Fidelity | None" = None


_Reached = dict[tuple[Route, int | None], _Variant]


class Worker:
    def __init__(
        self,
        conditions: Conditions,
        emit: Callable[[Event], None],
        host: "Callable[[Model, Step], HostedModel] | None" = None,
    ) -> None:
        """Without `host`, every model runs in this process."""
        self._conditions, self._emit, self._host = conditions, emit, host
        self._loaded: dict[str, LoadedModel | HostedModel] = {}
        self._keys: dict[str, str] = {}

    def serve(self, request: Request) -> None:
        try:
            answer = Finished(getattr(self, request.method)(*request.arguments))
        except StepFailed as stop:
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

    def apply(self, model: Model, key: str, image: Image, seed: int) -> tuple[Output, float]:
        return self._call(self._load(model, Step(), key), Step(), image, seed)

    def check(self, model: Model, photo: Image) -> list[conformance.Finding]:
        loaded = self._load(model, Step())
        assert isinstance(loaded, LoadedModel)
        if loaded.kind not in STAGE_TYPES:
            return [conformance.Finding("loads", "passed")]

        def call(image: Image, seed: int) -> Output:
            with self._step(Step(), 1):
                try:
                    return loaded(image, seed)[0]
                except BadOutput as error:
                    raise BadOutput(f"given a {image.shape[1]}×{image.shape[0]} image: {error}") from error

        return list(conformance.examine(call, photo, loaded.random))

    def train(self, model: Model, key: str, job: jobs.Job, is_trial: bool) -> Product | float:
        loaded = self._load(model, Step(), key)
        assert isinstance(loaded, LoadedModel)
        with self._step(Step(), LOADING_TIME_FACTOR):
            if is_trial:
                return jobs.seconds_for(loaded, job)
            return jobs.carry_out(loaded, job, lambda done, total: self._emit(Advanced(done, total)))

    def classify(self, model: Model, key: str, pictures: list[Picture]) -> Features:
        loaded = self._load(model, Step(), key)
        assert isinstance(loaded, LoadedModel)
        with self._step(Step(), LOADING_TIME_FACTOR):
            return loaded.classify(pictures)

    def compute(self, chunk: Chunk) -> None:
        """Model by model, so that each is loaded at most once, and a start that routes share runs once."""
        steps: dict[tuple[float, int], dict[Step, None]] = defaultdict(dict)
        for image, item in chunk.items.items():
            for route in item.routes:
                for depth, index in enumerate(route):
                    turn = math.inf if depth == len(route) - 1 else depth  # detectors wait for every variant
                    steps[turn, index][Step(route[: depth + 1], image)] = None
        reached = self._decode(chunk)
        for (_, index), wanted in sorted(steps.items()):
            ready = [step for step in wanted if (step.route[:-1], step.image) in reached]
            with self._reporting():
                model, key = chunk.models[index]
                loaded = self._load(model, Step((index,)), key) if ready else None
                for step in ready:
                    with self._reporting():
                        assert loaded and step.image is not None
                        self._advance(loaded, step, chunk.items[step.image], chunk.exif, reached)

    def _advance(
        self, model: "LoadedModel | HostedModel", step: Step, item: Item, exif: bool, reached: _Reached
    ) -> None:
        variant = reached[step.route[:-1], step.image]
        given = variant.pixels
        if stand_in := item.stand_ins.get(step.route[-1]):
            with self._step(step, LOADING_TIME_FACTOR):
                given = images.load_like(stand_in, given, exif)
        seed = int(digests.of_value(self._conditions.seed, item.image.sha256)[:8], 16)
        output, seconds = self._call(model, step, given, seed)
        times = [*variant.seconds, seconds]
        if isinstance(output, Proposals):
            if variant.original is not None and variant.fidelity is None:
                with self._step(step, LOADING_TIME_FACTOR):
                    variant.fidelity = fidelity.measure(variant.pixels, variant.original)
            self._emit(Computed(step, output, times, variant.fidelity))
        elif item.target and step.route in item.routes:
            with self._step(step, LOADING_TIME_FACTOR):
                item.target.write(output)
            self._emit(Computed(step, None, times))
        else:
            reached[step.route, step.image] = _Variant(output, times, variant.original)

    def _call(self, model: "LoadedModel | HostedModel", step: Step, image: Image, seed: int) -> tuple[Output, float]:
        if not isinstance(model, LoadedModel):
            return model.apply(step, image, seed)
        with self._step(step, max(1, image.shape[0] * image.shape[1] / 1e6)):
            return model(image, seed)

    def _decode(self, chunk: Chunk) -> _Reached:
        def decode(item: Item) -> _Variant:
            started = time.perf_counter()
            pixels = images.load(item.image, chunk.exif)
            seconds = time.perf_counter() - started
            original = images.load_like(item.original, pixels, chunk.exif) if item.original else None
            return _Variant(pixels, [seconds], original)

        reached: _Reached = {}
        with ThreadPoolExecutor(self._conditions.threads) as pool:
            for image, future in [(image, pool.submit(decode, item)) for image, item in chunk.items.items()]:
                self._emit(Began(Step((), image), self._conditions.timeout * LOADING_TIME_FACTOR))
                try:
                    reached[(), image] = future.result()
                except LowbenchError as error:
                    self._emit(Failed(Step((), image), f"the image cannot be read: {error}"))
        return reached

    def _load(self, model: Model, step: Step, planned_key: str | None = None) -> "LoadedModel | HostedModel":
        name = digests.of_value(model)
        if name not in self._loaded:
            self._make_room()
            if model.apart and self._host:
                self._loaded[name] = self._host(model, step)
            else:
                with self._step(step, LOADING_TIME_FACTOR):
                    self._loaded[name] = LoadedModel(model, self._conditions, lambda *p: self._emit(Downloading(*p)))
            self._keys[name] = self._loaded[name].identified.identity.key
        if planned_key not in (None, self._keys[name]):
            raise StepFailed(Failed(step, "its code or files changed during the run. Run the command again."))
        return self._loaded[name]

    def _make_room(self) -> None:
        if len(self._loaded) >= MAX_MODELS_IN_MEMORY:
            quickest = self._loaded.pop(min(self._loaded, key=lambda each: self._loaded[each].load_seconds))
            if not isinstance(quickest, LoadedModel):
                quickest.close()
            del quickest
            gc.collect()

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except StepFailed as stop:
            self._emit(stop.failure)

    @contextlib.contextmanager
    def _step(self, step: Step, time_factor: float) -> Iterator[None]:
        """Say what is about to run, so that the parent knows whom to blame if this process dies or hangs."""
        self._emit(Began(step, self._conditions.timeout * time_factor))
        try:
            yield
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            traceback.print_exc()
            reason = str(error) if isinstance(error, LowbenchError | BadOutput) else discovery.summarise(error)
            raise StepFailed(Failed(step, reason, isinstance(error, NotReady), logged=True)) from error

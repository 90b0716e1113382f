"""Runs plugin code on the parent's behalf. It never touches the database."""

from collections.abc import Callable

from lowbench.plugin import batches, conformance, discovery
from lowbench.plugin.identity import Identified, Model
from lowbench.plugin.loading import Conditions
from lowbench.plugin.outputs import BadOutput, Image, Output
from lowbench.plugin.sources import Source
from lowbench.plugin.specs import STAGE_TYPES
from lowbench.plugin.training import Features, Picture
from lowbench.running import hardware, jobs
from lowbench.running.computing import Computing
from lowbench.running.fetching import Fetched, Fetcher
from lowbench.running.messages import Advanced, Chunk, Event, Finished, Request, Step, StepFailed
from lowbench.running.shelf import LOADING_TIME_FACTOR, Host, Shelf
from lowbench.store.records import Product


class Worker:
    def __init__(self, conditions: Conditions, emit: Callable[[Event], None], host: "Host | None" = None) -> None:
        self._emit, self._shelf, self._fetcher = emit, Shelf(conditions, emit, host), Fetcher(conditions)

    def prepare(self, request: Request) -> Request:
        """Start on what needs no model. This may be called while another request is served."""
        if request.method != "compute":
            return request
        return Request("compute", (*request.arguments, self._fetcher.start(*request.arguments)))

    def serve(self, prepared: Request) -> None:
        try:
            answer = Finished(getattr(self, prepared.method)(*prepared.arguments))
        except StepFailed as stop:
            answer = Finished(failure=stop.failure)
        self._emit(answer)

    def discover(self, source: Source) -> discovery.Listing:
        with self._shelf.step(Step(), 1):
            return discovery.list_models(source)

    def accelerators(self) -> dict[str, str]:
        with self._shelf.step(Step(), LOADING_TIME_FACTOR):
            return hardware.accelerators()

    def identify(self, model: Model) -> Identified:
        return self._shelf.load(model, Step()).identified

    def apply(self, model: Model, key: str, images: list[Image], seed: int) -> tuple[list[Output], float]:
        outputs, seconds = self._shelf.call(self._shelf.load(model, Step(), key), Step(), images, seed)
        return list(map(batches.as_output, outputs)), seconds

    def check(self, model: Model, photo: Image) -> list[conformance.Finding]:
        loaded = self._shelf.in_memory(model)
        if loaded.kind not in STAGE_TYPES:
            return [conformance.Finding("loads", "passed")]

        def call(images: list[Image], seed: int) -> list[Output]:
            with self._shelf.step(Step(), len(images)):
                try:
                    return list(map(batches.as_output, loaded(images, seed)[0]))
                except BadOutput as error:
                    raise BadOutput(f"given a {images[0].shape[1]}×{images[0].shape[0]} image: {error}") from error

        findings = list(conformance.examine(lambda image, seed: call([image], seed)[0], photo, loaded.random))
        return findings + ([conformance.in_batches(call, photo)] if loaded.identified.takes_batches else [])

    def train(self, model: Model, key: str, job: jobs.Job, is_trial: bool) -> Product | float:
        loaded = self._shelf.in_memory(model, key)
        with self._shelf.step(Step(), LOADING_TIME_FACTOR):
            if is_trial:
                return jobs.seconds_for(loaded, job)
            return jobs.carry_out(loaded, job, lambda done, total: self._emit(Advanced(done, total)))

    def classify(self, model: Model, key: str, pictures: list[Picture]) -> Features:
        loaded = self._shelf.in_memory(model, key)
        with self._shelf.step(Step(), LOADING_TIME_FACTOR):
            return loaded.classify(pictures)

    def compute(self, chunk: Chunk, fetched: Fetched) -> None:
        Computing(chunk, self._shelf, self._fetcher).run(fetched)

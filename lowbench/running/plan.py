"""What is left to compute: wanted keys minus stored keys."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sqlite_utils import Database

from lowbench.common.memo import Memo
from lowbench.common.reporter import Reporter
from lowbench.data import images
from lowbench.data.dataset import Split
from lowbench.plugin import identity, libraries
from lowbench.plugin.identity import Identified, Identity, Model
from lowbench.running.grid import Grid
from lowbench.running.messages import Failed, Route, Step
from lowbench.running.pool import Pool
from lowbench.store import predictions
from lowbench.store.records import Definition

PRECISION = "float32"


@dataclass
class Pipeline:
    id: int
    definition: Definition
    missing: set[str]
    """The sha256 of each image that has no prediction yet."""


def make(
    grid: Grid, split: Split, pool: Pool, db: Database, reporter: Reporter, on_failure: Callable[[Failed], None]
) -> dict[Route, Pipeline]:
    """The pipelines whose models are usable. A model is loaded only if it is unknown or has work to do."""
    conditions = pool.conditions
    device_type = conditions.device.partition(":")[0]
    wanted = {sample.image.sha256 for sample in split.samples if sample.image}
    memos = {index: _memo(model, device_type) for index, model in grid.models.items()}
    identities: dict[int, Identity] = {}
    for index, memo in memos.items():
        if (known := memo.get()) and identity.unchanged(known.inputs):
            identities[index] = known.identity

    loaded: set[int] = set()
    needed = grid.models.keys() - identities.keys()
    while True:
        for index in sorted(needed):
            reporter.status(f"Loading the {grid.describe(index)}")
            answer = pool.call("identify", grid.models[index])
            if failure := answer.failure:
                identities.pop(index, None)
                on_failure(Failed(Step((index,)), failure.reason, failure.not_ready, log=failure.log))
            else:
                identities[index] = memos[index].put(answer.value).identity
        loaded |= needed

        pipelines = {}
        for route in grid.routes:
            if all(index in identities for index in route):
                stages = [identities[index] for index in route]
                decoding = images.decoding_rule(split.dataset.exif)
                definition = Definition(stages, decoding, conditions.seed, device_type, PRECISION)
                stored = predictions.pipeline_id(db, definition)
                pipelines[route] = Pipeline(stored, definition, wanted - predictions.images_done(db, stored))
        # Loading may show that a remembered identity is out of date, which makes more work.
        needed = {index for route, each in pipelines.items() if each.missing for index in route} - loaded
        if not needed:
            return pipelines


def _memo(model: Model, device_type: str) -> Memo[Identified]:
    offer = model.offer
    surroundings = (str(Path.cwd()), model.existing_paths(), device_type, libraries.environment())
    return Memo("identities", (offer.source, offer.kind, offer.name, model.values, surroundings), Identified)

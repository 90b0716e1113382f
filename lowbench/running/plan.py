"""What is left to compute: wanted keys minus stored keys."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from sqlite_utils import Database

from lowbench.common.memo import Memo
from lowbench.common.reporter import Reporter
from lowbench.data import images
from lowbench.plugin import identity, libraries
from lowbench.plugin.identity import Identified, Identity, Model
from lowbench.running.grid import Grid
from lowbench.running.messages import Failed, Route, Step
from lowbench.running.pool import Pool
from lowbench.running.work import Work
from lowbench.store import predictions
from lowbench.store.records import Definition

PRECISION = "float32"


@dataclass
class Pipeline:
    id: int
    definition: Definition
    keys: list[str]
    """Of each sample's prediction."""
    missing: set[int]
    """The samples without a prediction. Of identical ones, only one."""


def make(
    grid: Grid, work: Work, pool: Pool, db: Database, reporter: Reporter, on_failure: Callable[[Failed], None]
) -> dict[Route, Pipeline]:
    """The pipelines whose models are usable. A model is loaded only if it is unknown or has work to do."""
    device_type = pool.conditions.device_type
    decoding = images.decoding_rule(work.split.dataset.exif)
    memos = {index: _memo(model, device_type) for index, model in grid.models.items()}
    identities: dict[int, Identity] = {}
    for index, memo in memos.items():
        if (known := memo.get()) and not known.chooses_files and identity.unchanged(known.inputs):
            identities[index] = known.identity

    loaded: set[int] = set()
    needed = grid.models.keys() - identities.keys()
    while True:
        for index in sorted(needed):
            identities.pop(index, None)
            if found := load(grid, index, pool, reporter, on_failure):
                identities[index] = memos[index].put(found).identity
        loaded |= needed

        pipelines = {}
        for route in grid.routes:
            if all(index in identities for index in route):
                stages = [identities[index] for index in route]
                definition = Definition(stages, decoding, pool.conditions.seed, device_type, PRECISION)
                pipelines[route] = _pipeline(db, definition, work.keys(route))
        # Loading may show that a remembered identity is out of date, which makes more work.
        needed = {index for route, each in pipelines.items() if each.missing for index in route} - loaded
        if not needed:
            return pipelines


def load(
    grid: Grid, index: int, pool: Pool, reporter: Reporter, on_failure: Callable[[Failed], None]
) -> Identified | None:
    reporter.status(f"Loading the {grid.describe(index)}")
    answer = pool.call("identify", grid.models[index])
    if answer.failure:
        on_failure(replace(answer.failure, step=Step((index,))))
    identified: Identified | None = answer.value
    return identified


def _pipeline(db: Database, definition: Definition, keys: list[str]) -> Pipeline:
    stored = predictions.pipeline_id(db, definition)
    done = predictions.images_done(db, stored)
    missing = {key: sample for sample, key in enumerate(keys) if key not in done}
    return Pipeline(stored, definition, keys, set(missing.values()))


def _memo(model: Model, device_type: str) -> Memo[Identified]:
    offer = model.offer
    surroundings = (str(Path.cwd()), model.existing_paths(Path.cwd()), device_type, libraries.environment())
    return Memo("identities", (offer.source, offer.kind, offer.name, model.values, surroundings), Identified)

"""What is left to compute: wanted keys minus stored keys."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from sqlite_utils import Database

from lowbench.common.memo import Memo
from lowbench.common.reporter import Reporter
from lowbench.data import images
from lowbench.plugin import identity, libraries
from lowbench.plugin.context import FULL_PRECISION
from lowbench.plugin.identity import Identified, Model
from lowbench.plugin.loading import Conditions
from lowbench.running.grid import Grid
from lowbench.running.messages import Failed, Route, Step
from lowbench.running.pool import Pool
from lowbench.running.work import Work
from lowbench.store import predictions
from lowbench.store.records import Definition


@dataclass
class Pipeline:
    id: int
    definition: Definition
    keys: list[str]
    """Of each sample's prediction."""
    missing: set[int]
    """The samples without a prediction. Of identical ones, only one."""
    identified: list[Identified]


def make(
    grid: Grid,
    work: Work,
    pool: Pool,
    db: Database,
    reporter: Reporter,
    on_failure: Callable[[Failed], None],
    device_type: str,
) -> dict[Route, Pipeline]:
    """The pipelines whose models are usable. A model is loaded only if it is unknown or has work to do."""
    decoding = images.decoding_rule(work.split.dataset.exif)
    memos = {index: _memo(model, pool.conditions) for index, model in grid.models.items()}
    identities: dict[int, Identified] = {}
    for index, memo in memos.items():
        if (known := memo.get()) and not known.chooses_files and identity.unchanged(known.inputs):
            identities[index] = known

    loaded: set[int] = set()
    needed = grid.models.keys() - identities.keys()
    while True:
        for index in sorted(needed):
            identities.pop(index, None)
            if found := load(grid, index, pool, reporter, on_failure):
                identities[index] = memos[index].put(found)
        loaded |= needed

        pipelines = {}
        for route in grid.routes:
            if all(index in identities for index in route):
                stages = [identities[index].identity for index in route]
                precision = (
                    pool.conditions.precision
                    if any(each.settings.get("precision") == pool.conditions.precision for each in stages)
                    else FULL_PRECISION
                )
                definition = Definition(stages, decoding, pool.conditions.seed, device_type, precision)
                pipelines[route] = _pipeline(db, definition, work.keys(route), [identities[index] for index in route])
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


def _pipeline(db: Database, definition: Definition, keys: list[str], identified: list[Identified]) -> Pipeline:
    stored = predictions.pipeline_id(db, definition)
    done = predictions.images_done(db, stored)
    missing = {key: sample for sample, key in enumerate(keys) if key not in done}
    return Pipeline(stored, definition, keys, set(missing.values()), identified)


def _memo(model: Model, conditions: Conditions) -> Memo[Identified]:
    offer = model.offer
    surroundings = (
        str(Path.cwd()),
        model.existing_paths(Path.cwd()),
        conditions.device_type,
        conditions.precision,
        libraries.environment(),
    )
    return Memo("identities", (offer.source, offer.kind, offer.name, model.values, surroundings), Identified)

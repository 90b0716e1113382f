"""Takes images through enhancers and denoisers, into files."""

from collections.abc import Sequence
from pathlib import Path

from lowbench.common import digests
from lowbench.common.reporter import Reporter
from lowbench.data import images
from lowbench.data.dataset import Split
from lowbench.running import plan
from lowbench.running.dispatch import Dispatch
from lowbench.running.failures import Failures
from lowbench.running.grid import Grid
from lowbench.running.messages import Computed, Target
from lowbench.running.pool import Pool
from lowbench.running.work import Work
from lowbench.store.records import Failure

_MARK = "lowbench "


def is_ours(path: Path) -> bool:
    return (images.mark_of(path) or "").startswith(_MARK)


def render(
    grid: Grid, split: Split, paths: Sequence[Path], pool: Pool, reporter: Reporter
) -> tuple[list[Path], list[Failure]]:
    """Returns the files that now hold their image. One that was made in just this way before is kept."""
    [route], work, failures = grid.routes, Work.of(grid, split, reporter), Failures(grid, split, reporter)
    loaded = {index: plan.load(grid, index, pool, reporter, failures.add) for index in route}
    models = {index: (grid.models[index], found.identity.key) for index, found in loaded.items() if found}
    if failures.recorded:
        return [], failures.recorded
    conditions = pool.conditions
    way = ([key for _, key in models.values()], conditions.seed, conditions.device_type)
    targets = [
        Target(path, _MARK + digests.of_value(way, images.decoding_rule(split.dataset.exif), key)[:24])
        for path, key in zip(paths, work.keys(route), strict=True)
    ]
    to_do = {sample for sample, target in enumerate(targets) if images.mark_of(target.path) != target.mark}
    if len(to_do) < len(paths):
        reporter.say(f"{len(paths) - len(to_do):,} of the {len(paths):,} images are written already")

    def written(event: Computed) -> None:
        to_do.difference_update([event.step.image])

    if to_do:
        Dispatch(models, {route: to_do}, work, failures, reporter, targets).run(pool, written)
    return [path for sample, path in enumerate(paths) if sample not in to_do], failures.recorded

"""Takes images through enhancers and denoisers, into files."""

from collections.abc import Sequence
from pathlib import Path

from lowbench.common import digests
from lowbench.common.reporter import Reporter
from lowbench.data import images
from lowbench.data.dataset import Split
from lowbench.running import plan, receipts
from lowbench.running.dispatch import Dispatch
from lowbench.running.failures import Failures
from lowbench.running.grid import Grid
from lowbench.running.messages import Computed
from lowbench.running.pool import Pool
from lowbench.running.work import Work
from lowbench.store.records import Failure


def render(
    grid: Grid,
    split: Split,
    paths: Sequence[Path],
    pool: Pool,
    reporter: Reporter,
    resumable: bool = True,
    again: bool = False,
) -> tuple[list[Path], list[Failure]]:
    """Returns the files that now hold their image. One that was made so before is kept, unless `again`."""
    [route], work, failures = grid.routes, Work.of(grid, split, reporter), Failures(grid, split, reporter)
    loaded = {index: plan.load(grid, index, pool, reporter, failures.add) for index in route}
    models = {index: (grid.models[index], found.identity.key) for index, found in loaded.items() if found}
    if failures.recorded:
        return [], failures.recorded
    conditions = pool.conditions
    keys = [key for _, key in models.values()]
    way = digests.of_value(keys, conditions.seed, conditions.device_type, images.decoding_rule(split.dataset.exif))
    targets = [
        receipts.Target(
            path,
            receipts.Receipt(receipts.source_of(str(sample.image and sample.image.file)), way + key)
            if resumable
            else None,
        )
        for path, sample, key in zip(paths, split.samples, work.keys(route), strict=True)
    ]
    to_do = {row for row, (path, receipt) in enumerate(targets) if again or not receipt or receipts.of(path) != receipt}
    if len(to_do) < len(paths):
        reporter.say(f"{len(paths) - len(to_do):,} of the {len(paths):,} images are written already")

    def written(event: Computed) -> None:
        to_do.difference_update([event.step.image])

    if to_do:
        Dispatch(models, {route: to_do}, work, failures, reporter, targets).run(pool, written)
    return [path for sample, path in enumerate(paths) if sample not in to_do], failures.recorded

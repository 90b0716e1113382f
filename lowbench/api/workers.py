"""Sets up the workers that a call asks for."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from lowbench.api.arguments import require_range, require_seed
from lowbench.common.errors import LowbenchError, unknown
from lowbench.common.reporter import Reporter
from lowbench.plugin.context import FULL_PRECISION, PRECISIONS
from lowbench.plugin.loading import DEFAULT_TIMEOUT
from lowbench.running import pool as pools, stage_cache
from lowbench.running.pool import Pool, Wishes

if TYPE_CHECKING:
    from lowbench.running.cluster import Cluster


def wishes(
    device: str,
    workers: int,
    seed: int,
    timeout: float | None,
    precision: str = FULL_PRECISION,
    batch: int | None = None,
) -> Wishes:
    seconds = DEFAULT_TIMEOUT if timeout is None else timeout
    require_range("The number of workers", workers, 0, 256)
    require_seed(seed)
    require_range("The timeout", seconds, 0.1, 1e6)
    require_range("The batch size", 1 if batch is None else batch, 1, 1024)
    stage_cache.cap()  # a mistyped one is refused here, and not in a worker
    if precision.lower() not in PRECISIONS:
        raise LowbenchError(unknown("precision", precision, PRECISIONS))
    return Wishes(device.lower(), workers, seed, seconds, precision.lower(), batch)


def pool_for(device: str, workers: int, seed: int, timeout: float | None, reporter: Reporter) -> tuple[Pool, str]:
    """A pool that has started nothing yet, and a description of the hardware."""
    return pools.for_this_machine(wishes(device, workers, seed, timeout), reporter.bytes)


@contextlib.contextmanager
def cluster_at(address: str | None, wanted: Wishes, reporter: Reporter) -> Iterator["Cluster | None"]:
    if not address:
        yield None
        return
    try:
        from lowbench.running import cluster
    except ModuleNotFoundError as error:
        raise LowbenchError("--ray needs Ray. In lowbench's folder: pip install '.[ray]'") from error
    with cluster.connected(address, wanted, reporter) as connected:
        yield connected

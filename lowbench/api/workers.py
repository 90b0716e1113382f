"""Sets up the pool of workers that a call asks for."""

from lowbench.api.arguments import require_range, require_seed
from lowbench.common import machine
from lowbench.common.errors import LowbenchError
from lowbench.common.reporter import Reporter
from lowbench.plugin.loading import DEFAULT_TIMEOUT, Conditions
from lowbench.running import hardware
from lowbench.running.pool import Pool


def pool_for(device: str, workers: int, seed: int, timeout: float | None, reporter: Reporter) -> tuple[Pool, str]:
    """A pool that has started nothing yet, and a description of the hardware."""
    seconds = DEFAULT_TIMEOUT if timeout is None else timeout
    require_range("The number of workers", workers, 0, 256)
    require_seed(seed)
    require_range("The timeout", seconds, 0.1, 1e6)

    def probe() -> dict[str, str]:
        answer = Pool(workers, Conditions(), reporter.bytes).call_apart("accelerators")
        if answer.failure:
            raise LowbenchError(f"Cannot look for a GPU: {answer.failure.reason} Try --device cpu.")
        return dict(answer.value)

    chosen, description = hardware.choose_device(device.lower(), probe)
    threads = max(1, machine.cores() // max(workers, 1))
    if workers > 1:
        description += f", shared by {workers} workers"
    return Pool(workers, Conditions(chosen, threads, seed, seconds), reporter.bytes), description

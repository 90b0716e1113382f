"""A model in a process of its own, which a worker calls as it would call one in memory.

Research code sets default dtypes, patches libraries and brings its own forks of them. Beside other models,
that would change their predictions.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from lowbench.plugin.identity import Identified, Model
from lowbench.plugin.loading import Conditions
from lowbench.plugin.outputs import Image, Output
from lowbench.running.messages import Began, Downloading, Event, Step, StepFailed
from lowbench.running.pool import Pool
from lowbench.running.process import GRACE_SECONDS, STARTING_SECONDS

# The host is supervised from here, so this process must outlast the host's own deadline.
_MARGIN_SECONDS = 3 * GRACE_SECONDS


class HostedModel:
    def __init__(
        self, model: Model, step: Step, conditions: Conditions, log: Path, emit: Callable[[Event], None]
    ) -> None:
        started = time.perf_counter()
        self._model, self._emit = msgspec.structs.replace(model, apart=False), emit
        self._pool = Pool(1, conditions, lambda *progress: emit(Downloading(*progress)), log)
        try:
            self.identified: Identified = self._ask(step, "identify", self._model)
        except StepFailed:
            self.close()
            raise
        self._key = self.identified.identity.key
        self.load_seconds = time.perf_counter() - started

    def apply(self, step: Step, images: list[Image], seed: int) -> tuple[list[Output], float]:
        outputs, seconds = self._ask(step, "apply", self._model, self._key, images, seed)
        return outputs, seconds

    def close(self) -> None:
        self._pool.close()

    def _ask(self, step: Step, method: str, *arguments: object) -> Any:
        def watch(event: Event) -> None:
            if isinstance(event, Began):
                self._emit(Began(step, event.seconds + _MARGIN_SECONDS))

        watch(Began(step, STARTING_SECONDS))
        answer = self._pool.call(method, *arguments, watch=watch)
        if answer.failure:
            raise StepFailed(replace(answer.failure, step=step))
        return answer.value

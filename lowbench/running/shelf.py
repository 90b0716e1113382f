"""The models that a worker holds, and the announcing of each call to them."""

import contextlib
import gc
import traceback
import weakref
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from lowbench.common import digests
from lowbench.common.errors import Changed, LowbenchError, NotReady
from lowbench.plugin import batches, discovery
from lowbench.plugin.identity import Model
from lowbench.plugin.loading import Conditions, LoadedModel
from lowbench.plugin.outputs import BadOutput
from lowbench.running.messages import Began, Downloading, Event, Failed, Route, Step, StepFailed

if TYPE_CHECKING:
    from lowbench.running.hosting import HostedModel

MAX_MODELS_IN_MEMORY = 8
LOADING_TIME_FACTOR = 5

Loaded: TypeAlias = "LoadedModel | HostedModel"
Host: TypeAlias = "Callable[[Model, Step], HostedModel]"


class Shelf:
    def __init__(self, conditions: Conditions, emit: Callable[[Event], None], host: "Host | None") -> None:
        """Without `host`, every model runs in this process."""
        self.conditions, self.emit, self._host = conditions, emit, host
        self.pixels_that_fit: weakref.WeakKeyDictionary[Loaded, int] = weakref.WeakKeyDictionary()
        """In one batch, for the models that have run out of memory."""
        self.failures_in_a_row: Counter[tuple[float, Route | int]] = Counter()
        """By when the work began, and by route, or by model for a hang."""
        self.wanted: set[str] = set()
        """The digests of the models that the current chunk needs. Others make room first."""
        self._loaded: dict[str, tuple[Loaded, str]] = {}

    def load(self, model: Model, step: Step, planned_key: str | None = None) -> Loaded:
        name = digests.of_value(model)
        if name not in self._loaded:
            self._make_room()
            loaded: Loaded
            if model.apart and self._host:
                loaded = self._host(model, step)
            else:
                with self.step(step, LOADING_TIME_FACTOR):
                    loaded = LoadedModel(model, self.conditions, lambda *progress: self.emit(Downloading(*progress)))
            self._loaded[name] = (loaded, loaded.identified.identity.key)
        if planned_key not in (None, self._loaded[name][1]):
            reason = "its code, files or libraries changed during the run. Run the command again."
            raise StepFailed(Failed(step, reason, changed=True))
        return self._loaded[name][0]

    def in_memory(self, model: Model, planned_key: str | None = None) -> LoadedModel:
        loaded = self.load(model, Step(), planned_key)
        assert isinstance(loaded, LoadedModel)
        return loaded

    @staticmethod
    def is_in_memory(model: Loaded) -> bool:
        return isinstance(model, LoadedModel)

    def call(self, model: Loaded, step: Step, images: Sequence[batches.Pixels], seed: int) -> tuple[list[Any], float]:
        if not isinstance(model, LoadedModel):
            return model.apply(step, list(map(batches.as_array, images)), seed)
        with self.step(step, max(1, len(images) / 4) * max(1, images[0].shape[0] * images[0].shape[1] / 1e6)):
            return model(images, seed)

    def begin(self, step: Step, time_factor: float) -> None:
        """Say what is about to run, so that the parent knows whom to blame if this process dies or hangs."""
        self.emit(Began(step, self.conditions.timeout * time_factor))

    @contextlib.contextmanager
    def step(self, step: Step, time_factor: float) -> Iterator[None]:
        self.begin(step, time_factor)
        try:
            yield
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            traceback.print_exc()
            reason = str(error) if isinstance(error, LowbenchError | BadOutput) else discovery.summarise(error)
            failure = Failed(step, reason, isinstance(error, NotReady), changed=isinstance(error, Changed), logged=True)
            raise StepFailed(failure) from error

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except StepFailed as stop:
            self.emit(stop.failure)

    def _make_room(self) -> None:
        if len(self._loaded) >= MAX_MODELS_IN_MEMORY:
            quickest, _ = self._loaded.pop(
                min(self._loaded, key=lambda each: (each in self.wanted, self._loaded[each][0].load_seconds))
            )
            if not isinstance(quickest, LoadedModel):
                quickest.close()
            del quickest
            gc.collect()

"""What the parent asks of a worker, and what the worker reports while it answers."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from lowbench.common.errors import NotReady
from lowbench.data.dataset import ImageFile
from lowbench.data.fidelity import Fidelity
from lowbench.plugin.identity import Model
from lowbench.plugin.outputs import Proposals
from lowbench.running.receipts import Target
from lowbench.store.records import Failure

FAILURES_IN_A_ROW = 3
"""After so many, or one hang, a route is not tried on the other images."""

Route = tuple[int, ...]
"""Models in the order that an image passes them, by their index: a pipeline, or the start of several."""


class Request(NamedTuple):
    method: str
    """Of `Worker`."""
    arguments: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Item:
    """One image, and the work that is wanted on it."""

    image: ImageFile
    routes: list[Route]
    stand_ins: dict[int, ImageFile]
    """By model, the image that it is given in place of this one."""
    original: ImageFile | None = None
    """The picture that the image was darkened from."""
    target: Target | None = None
    """Where to save the image that comes out, for a route that ends in one."""
    alone: bool = False
    """Whether it must not share a batch, so that a crash can be blamed on the right image."""


@dataclass(frozen=True)
class Chunk:
    models: dict[int, tuple[Model, str]]
    """Each with the key that it had when the work was planned."""
    exif: bool
    items: dict[int, Item]
    """By their index in the split."""
    began: float
    """When the work began that it is a part of."""


class Step(NamedTuple):
    """What a worker is doing. With no image, it is loading the route's last model; with no route, decoding."""

    route: Route = ()
    image: int | None = None
    is_batch: bool = False
    """Whether the image is only the first of several."""


class Began(NamedTuple):
    step: Step
    seconds: float
    """How long the worker may now stay silent."""


@dataclass(frozen=True)
class Downloading:
    activity: str
    done: int
    total: int | None


@dataclass(frozen=True)
class Advanced:
    """A trainer's progress, in its own steps."""

    done: int
    total: int


class Computed(NamedTuple):
    step: Step
    output: Proposals | None
    """None where an image was saved."""
    seconds: list[float]
    fidelity: Fidelity | None = None
    hardware: str | None = None
    """Where the workers differ in it."""


@dataclass(frozen=True)
class Failed:
    step: Step
    reason: str
    not_ready: bool = False
    """The cause is this machine's, such as a download that cannot be made."""
    hung: bool = False
    changed: bool = False
    """Whether a file is not the one that the work was planned with."""
    logged: bool = False
    log: str | None = None


class StepFailed(Exception):
    def __init__(self, failure: Failed) -> None:
        self.failure = failure


@dataclass(frozen=True)
class Finished:
    """The last event of every request. It holds a value, or the failure that ended the request."""

    value: Any = None
    failure: Failed | None = None

    def of(self, model: Model) -> Any:
        """The value, where nothing can go on without it."""
        if self.failure:
            raise NotReady(str(Failure(str(model), None, self.failure.reason, self.failure.log, [])))
        return self.value


@dataclass(frozen=True)
class Returned:
    """In place of `Finished`: the request is not at fault, but its worker is gone. Another must serve it."""


Event = Began | Downloading | Advanced | Computed | Failed | Finished | Returned

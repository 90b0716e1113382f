"""Hands requests to the nodes of a Ray cluster. Importing this imports Ray."""

import contextlib
import logging
import os
import socket
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from lowbench.common import digests, folders
from lowbench.common.errors import LowbenchError, NotReady
from lowbench.common.reporter import Reporter
from lowbench.plugin import libraries
from lowbench.plugin.identity import Identified, Model
from lowbench.running.messages import Event, Failed, Finished, Request, Returned
from lowbench.running.node import Node
from lowbench.running.pool import Handler, Wishes

_SECONDS_BETWEEN_TICKS, _SECONDS_BETWEEN_LOOKS = 0.1, 2.0
_SECONDS_TO_CONNECT = 10


@dataclass(eq=False)
class _Slot:
    name: str
    actor: Any
    awaited: Any
    request: Request | None = None
    received: int = 0
    """How many of the parcels it has."""


@dataclass
class Cluster:
    """Each GPU is a slot. Without any, each node is cut into as many as there are workers."""

    wishes: Wishes
    reporter: Reporter
    _slots: list[_Slot] = field(default_factory=list)
    _nodes: set[str] = field(default_factory=set)
    _parcels: list[Any] = field(default_factory=list)
    _sent: set[Path] = field(default_factory=set)
    _unloadable: set[str] = field(default_factory=set)
    _last_look: float = 0.0

    def __post_init__(self) -> None:
        has_gpus = any(node["Alive"] and node["Resources"].get("GPU") for node in ray.nodes())
        if self.wishes.device not in ("auto", "cpu", *["cuda"] * has_gpus):
            raise LowbenchError(f"The cluster has no device '{self.wishes.device}'. Use auto, cpu or cuda.")
        self.wishes = self.wishes._replace(device="cuda" if has_gpus and self.wishes.device != "cpu" else "cpu")
        self.conditions = self.wishes.conditions(self.wishes.device, 1)

    @property
    def size(self) -> int:
        return len(self._slots)

    def send(self, models: Iterable[tuple[Model, Identified]]) -> None:
        """The code and weights of these models, but for what is installed or lies in a library's own cache."""
        paths = set()
        for model, identified in models:
            named = model.existing_paths(Path.cwd()).values()
            for path in map(Path, identified.inputs):
                is_own = path in named or path.is_relative_to(folders.weights())
                if is_own or not (model.offer.source.origin == "bundled" or libraries.holds(path)):
                    paths.update(digests.visible_files(path) if path.is_dir() else [path])
        self._parcels += [ray.put({str(path): path.read_bytes()}) for path in sorted(paths - self._sent)]
        self._sent |= paths

    def drive(
        self, supply: Callable[[], Request | None], handle: Handler, tick: Callable[[], None] = lambda: None
    ) -> None:
        self._look_for_nodes()
        next_up = supply()
        while next_up or any(slot.request for slot in self._slots):
            self._look_for_nodes()
            if not self._slots:
                raise NotReady("No node of the cluster is left to work on. What was finished is kept.")
            for slot in self._slots:
                if next_up and slot.awaited is None:
                    self._submit(slot, next_up)
                    next_up = supply()
            awaited = {slot.awaited: slot for slot in self._slots if slot.awaited is not None}
            for done in ray.wait(list(awaited), timeout=_SECONDS_BETWEEN_TICKS)[0]:
                self._collect(awaited[done], handle)
            next_up = next_up or supply()
            tick()

    def close(self) -> None:
        ray.wait([slot.actor.close.remote() for slot in self._slots], num_returns=len(self._slots), timeout=2)
        for slot in self._slots:
            ray.kill(slot.actor)

    def _look_for_nodes(self) -> None:
        """Those that join later are used too."""
        if time.monotonic() - self._last_look < _SECONDS_BETWEEN_LOOKS and self._slots:
            return
        self._last_look, workers = time.monotonic(), max(self.wishes.workers, 1)
        for node in ray.nodes():
            cores, gpus = (int(node["Resources"].get(kind, 0)) for kind in ("CPU", "GPU"))
            if not node["Alive"] or node["NodeID"] in self._nodes:
                continue
            self._nodes.add(node["NodeID"])
            on_gpus, name = self.wishes.device == "cuda", f"{node['NodeManagerHostname']} ({node['NodeID'][:8]})"
            slots = gpus * workers if on_gpus else min(workers, cores)
            for _ in range(slots):
                remote: Any = ray.remote(Node)
                actor = remote.options(
                    num_cpus=cores // slots,
                    num_gpus=1 / workers if on_gpus else 0,
                    scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False),
                ).remote(self.wishes, max(cores // slots, 1), str(Path.cwd()), str(folders.weights()))
                self._slots.append(_Slot(name, actor, actor.obstacle.remote()))
            if slots:
                self.reporter.status(f"Waiting for the node {name} to be free")

    def _submit(self, slot: _Slot, request: Request) -> None:
        for parcel in self._parcels[slot.received :]:
            slot.actor.receive.remote(parcel)
        slot.received, slot.request, slot.awaited = len(self._parcels), request, slot.actor.serve.remote(request)

    def _collect(self, slot: _Slot, handle: Handler) -> None:
        request, answer, slot.request, slot.awaited = slot.request, slot.awaited, None, None
        events: list[Event] = []
        try:
            if request:
                events = ray.get(answer)
                refusal = next(filter(None, (self._fault_of_the_node(request, event) for event in events)), None)
            else:
                refusal = ray.get(answer)
            problem = refusal and f"The node {slot.name} is refused: {refusal}"
        except RayError as error:
            problem = f"The node {slot.name} is lost: {str(error).strip().splitlines()[-1]}"
        if problem:
            self.reporter.problem(problem)
            self._slots.remove(slot)
            slot.actor.close.remote()
        for event in [Returned()] if problem else events:
            if request:
                handle(request, event)

    def _fault_of_the_node(self, request: Request, event: Event) -> str | None:
        """The driver has loaded each model and read each image. A node that cannot, or gets other digests, differs."""
        failure = event if isinstance(event, Failed) else event.failure if isinstance(event, Finished) else None
        if failure is None:
            return None
        step = failure.step
        is_loading = bool(step.route) and step.image is None
        if not (failure.changed or is_loading):
            return None
        if request.method == "train":
            return f"its images or its {request.arguments[0]} are not the driver's ({failure.reason})"
        if not is_loading:
            return f"its data differ from the driver's: {failure.reason}"
        model = request.arguments[0].models[step.route[-1]][0]
        if failure.changed:
            return (
                f"the digest of its {model} differs from the driver's. It needs the same lowbench, libraries and files."
            )
        if str(model) in self._unloadable or len(self._slots) == 1:  # then the fault is the model's
            return None
        self._unloadable.add(str(model))
        return f"it cannot load the {model}: {failure.reason}"


@contextlib.contextmanager
def connected(address: str, wishes: Wishes, reporter: Reporter) -> Iterator[Cluster]:
    """A connection that the caller has made already is used, and left open."""
    with contextlib.ExitStack() as stack:
        if not ray.is_initialized():
            os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
            stack.enter_context(contextlib.redirect_stdout(sys.stderr))  # Ray prints its warnings
            reporter.status(f"Connecting to {address}")
            try:
                host, _, port = address.rpartition("/")[2].rpartition(":")
                if address != "auto":  # Ray itself would try for many minutes
                    socket.create_connection((host.strip("[]") or port, int(port)), _SECONDS_TO_CONNECT).close()
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
            except (OSError, ValueError, OverflowError, RuntimeError, RayError) as error:
                raise LowbenchError(f"No Ray cluster answers at '{address}' (HOST:PORT, or auto): {error}") from error
            stack.callback(ray.shutdown)
        yield stack.enter_context(contextlib.closing(Cluster(wishes, reporter)))

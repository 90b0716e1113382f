"""Hands requests to workers."""

import contextlib
import os
import queue
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, Protocol, Self

import msgspec

from lowbench.common import machine
from lowbench.common.downloads import OnProgress
from lowbench.common.errors import LowbenchError
from lowbench.plugin.loading import Conditions
from lowbench.running import hardware
from lowbench.running.messages import Computed, Downloading, Event, Finished, Request, Returned
from lowbench.running.process import Inbox, Process
from lowbench.running.worker import Worker

_SECONDS_BETWEEN_TICKS = 0.1
_BATCH_ON_A_GPU = 32
_QUEUED = 2
"""A worker decodes its next chunk while its models work on this one."""

Handler = Callable[[Request, Event], None]


class Wishes(NamedTuple):
    """What the user asked for, which each machine meets in its own way."""

    device: str
    workers: int
    """For each device."""
    seed: int
    timeout: float
    precision: str
    batch: int | None

    def conditions(self, device: str, threads: int) -> Conditions:
        # On a processor, one image's layers stay in the cache, and a batch's do not.
        batch = self.batch or (1 if device == "cpu" else _BATCH_ON_A_GPU)
        return Conditions(device, threads, self.seed, self.timeout, self.precision, batch)


class Executor(Protocol):
    """Workers, here or on a cluster."""

    @property
    def size(self) -> int: ...

    @property
    def conditions(self) -> Conditions: ...

    def drive(self, supply: Callable[[], Request | None], handle: Handler, tick: Callable[[], None] = ...) -> None: ...


class Pool:
    """`size` worker processes, started when they are first needed. With none, the work is done in this one."""

    def __init__(
        self,
        size: int,
        conditions: Conditions,
        progress: OnProgress,
        log: Path | None = None,
        gpus: Mapping[str, str] = {},
    ) -> None:
        """`gpus` has the devices that the workers are spread over, each with a description of the hardware."""
        self._gpus = gpus
        self.size, self.conditions, self._progress, self._log = size, conditions, progress, log
        self._processes: list[Process] = []
        self._events: Inbox = queue.SimpleQueue()
        self._inline = Worker(conditions, lambda event: self._on_inline_event(event))
        self._on_inline_event: Callable[[Event], None] = lambda event: None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the processes. Later requests start new ones."""
        while self._processes:
            self._processes.pop().close()

    def call(self, method: str, *arguments: object, watch: Callable[[Event], None] = lambda event: None) -> Finished:
        requests, answers = iter([Request(method, arguments)]), list[Finished]()
        self.drive(
            lambda: next(requests, None), lambda _, e: answers.append(e) if isinstance(e, Finished) else watch(e)
        )
        return answers[0]

    def call_apart(
        self, method: str, *arguments: object, watch: Callable[[Event], None] = lambda event: None
    ) -> Finished:
        """In a process that does nothing else."""
        with Pool(min(self.size, 1), self.conditions, self._progress) as pool:
            return pool.call(method, *arguments, watch=watch)

    def drive(
        self, supply: Callable[[], Request | None], handle: Handler, tick: Callable[[], None] = lambda: None
    ) -> None:
        """Keep the workers busy until all are idle and `supply` has nothing. `tick` is called often."""

        def deliver(request: Request, event: Event) -> None:
            if isinstance(event, Downloading):
                self._progress(event.activity, event.done, event.total)
            else:
                handle(request, event)
            tick()

        if self.size == 0:
            while request := supply():
                self._serve_inline(request, deliver)
            return
        while self._assign(supply):
            try:
                process, event = self._events.get(timeout=_SECONDS_BETWEEN_TICKS)
            except queue.Empty:
                for process in self._processes:
                    process.kill_if_overdue()
                tick()
                continue
            if process not in self._processes:  # the last words of one that was closed
                continue
            requests, has_died = list(process.requests), event is None
            event = process.note(event)
            if has_died:
                self._processes.remove(process)
                for waiting in requests[1:]:
                    deliver(waiting, Returned())
            if isinstance(event, Computed) and self._gpus:
                event = event._replace(hardware=self._gpus[process.conditions.device])
            if requests:
                deliver(requests[0], event)

    def _serve_inline(self, request: Request, deliver: Handler) -> None:
        self._on_inline_event = lambda event: deliver(request, event)
        with _stdout_to_stderr():
            self._inline.serve(self._inline.prepare(request))

    def _assign(self, supply: Callable[[], Request | None]) -> bool:
        """Whether any worker is busy afterwards."""
        while True:
            freest = min(self._processes, key=lambda process: len(process.requests), default=None)
            needs_another = len(self._processes) < self.size and (freest is None or bool(freest.requests))
            if (not needs_another and (not freest or len(freest.requests) >= _QUEUED)) or (request := supply()) is None:
                return any(process.requests for process in self._processes)
            if needs_another:
                self._processes.append(freest := Process(self._next_conditions(), self._events, self._log))
            assert freest
            freest.submit(request)

    def _next_conditions(self) -> Conditions:
        used = [process.conditions.device for process in self._processes]
        return msgspec.structs.replace(
            self.conditions, device=min(self._gpus, key=used.count, default=self.conditions.device)
        )


def for_this_machine(wishes: Wishes, progress: OnProgress, cores: int | None = None) -> tuple[Pool, str]:
    """A pool that has started nothing yet, and a description of the hardware."""

    def probe() -> dict[str, str]:
        answer = Pool(wishes.workers, Conditions(), progress).call_apart("accelerators")
        if answer.failure:
            raise LowbenchError(f"Cannot look for a GPU: {answer.failure.reason} Try --device cpu.")
        return dict(answer.value)

    shared = f", shared by {wishes.workers} workers" * (wishes.workers > 1)
    devices = {name: text + shared for name, text in hardware.choose_devices(wishes.device, probe, cores).items()}
    first, size = next(iter(devices)), wishes.workers * len(devices)
    conditions = wishes.conditions(first, max(1, (cores or machine.cores()) // max(size, 1)))
    return Pool(size, conditions, progress, gpus=devices if len(devices) > 1 else {}), devices[first]


@contextlib.contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """stdout is for results. Native code and subprocesses write to its descriptor, so that moves too."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)

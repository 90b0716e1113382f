"""Hands requests to workers."""

import contextlib
import os
import queue
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Self

from lowbench.common.downloads import OnProgress
from lowbench.plugin.loading import Conditions
from lowbench.running.messages import Downloading, Event, Finished, Request
from lowbench.running.process import Inbox, Process
from lowbench.running.worker import Worker

_SECONDS_BETWEEN_TICKS = 0.1

Handler = Callable[[Request, Event], None]


class Pool:
    """`size` worker processes, started when they are first needed. With none, the work is done in this one."""

    def __init__(self, size: int, conditions: Conditions, progress: OnProgress, log: Path | None = None) -> None:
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
            request = process.request
            if event is None:
                self._processes.remove(process)
            event = process.note(event)
            if request:
                deliver(request, event)

    def _serve_inline(self, request: Request, deliver: Handler) -> None:
        self._on_inline_event = lambda event: deliver(request, event)
        with _stdout_to_stderr():
            self._inline.serve(request)

    def _assign(self, supply: Callable[[], Request | None]) -> bool:
        """Whether any worker is busy afterwards."""
        while True:
            idle = next((process for process in self._processes if process.request is None), None)
            if (idle is None and len(self._processes) >= self.size) or (request := supply()) is None:
                return any(process.request for process in self._processes)
            if idle is None:
                self._processes.append(idle := Process(self.conditions, self._events, self._log))
            idle.submit(request)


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

"""A worker's process: requests come in on stdin and events go out on stdout, both pickled."""

import faulthandler
import os
import pickle
import queue
import threading
import time
from collections.abc import Callable
from typing import BinaryIO

from lowbench.running.hosting import HostedModel
from lowbench.running.messages import Began, Computed, Event, Finished, Request
from lowbench.running.process import end_process_group
from lowbench.running.worker import Worker

# So that by the parent's clock too, the allowance has run out when this process ends itself.
_SECONDS_OF_SLACK = 0.5


def main() -> None:
    # Plugins keep the usual streams, which now lead to the log, so that no print can break the protocol.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable(2)
    conditions, log = pickle.load(incoming)
    requests: queue.SimpleQueue[Request] = queue.SimpleQueue()
    sending = threading.Lock()
    allowance, deadline = conditions.timeout, 0.0

    def emit(event: Event) -> None:
        nonlocal allowance, deadline
        with sending:
            allowance = event.seconds if isinstance(event, Began) else allowance
            if isinstance(event, Finished):
                faulthandler.cancel_dump_traceback_later()
                deadline = 0.0
            elif abs(time.monotonic() + allowance - deadline) > _SECONDS_OF_SLACK / 2:  # each renewal starts a thread
                # Needs no GIL, so it logs where even native code hangs, and ends an orphan that is stuck there.
                faulthandler.dump_traceback_later(allowance + _SECONDS_OF_SLACK, exit=True, file=2)
                deadline = time.monotonic() + allowance
            pickle.dump(event, outgoing)
            if not isinstance(event, Computed):  # that goes with the next event, before any more plugin code runs
                outgoing.flush()

    worker = Worker(conditions, emit, lambda model, step: HostedModel(model, step, conditions, log, emit))
    threading.Thread(
        target=_listen, args=(incoming, lambda each: requests.put(worker.prepare(each))), daemon=True
    ).start()
    while True:
        worker.serve(requests.get())


def _listen(incoming: BinaryIO, take: Callable[[Request], None]) -> None:
    try:
        while True:
            take(pickle.load(incoming))
    finally:  # the pipe closes when the parent dies, however it dies
        end_process_group(os.getpid())


if __name__ == "__main__":
    main()

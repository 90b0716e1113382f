"""A worker's process: requests come in on stdin and events go out on stdout, both pickled."""

import faulthandler
import os
import pickle
import queue
import threading
from typing import BinaryIO

from lowbench.running.hosting import HostedModel
from lowbench.running.messages import Advanced, Began, Downloading, Event, Request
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
    threading.Thread(target=_listen, args=(incoming, requests), daemon=True).start()
    sending = threading.Lock()
    allowance = conditions.timeout

    def emit(event: Event) -> None:
        nonlocal allowance
        with sending:
            allowance = event.seconds if isinstance(event, Began) else allowance
            if isinstance(event, Began | Downloading | Advanced):
                # Needs no GIL, so it logs where even native code hangs, and ends an orphan that is stuck there.
                faulthandler.dump_traceback_later(allowance + _SECONDS_OF_SLACK, exit=True, file=2)
            else:
                faulthandler.cancel_dump_traceback_later()
            pickle.dump(event, outgoing)
            outgoing.flush()

    worker = Worker(conditions, emit, lambda model, step: HostedModel(model, step, conditions, log, emit))
    while True:
        worker.serve(requests.get())


def _listen(incoming: BinaryIO, requests: "queue.SimpleQueue[Request]") -> None:
    try:
        while True:
            requests.put(pickle.load(incoming))
    finally:  # the pipe closes when the parent dies, however it dies
        end_process_group(os.getpid())


if __name__ == "__main__":
    main()

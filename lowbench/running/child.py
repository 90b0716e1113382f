"""A worker's process: requests come in on stdin and events go out on stdout, both pickled."""

import faulthandler
import os
import pickle
import queue
import signal
import sys
import threading
from typing import BinaryIO

from lowbench.running.messages import Began, Downloading, Event, Request
from lowbench.running.worker import Worker


def main() -> None:
    # Plugins keep the usual streams, which now lead to the log, so that no print can break the protocol.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable(2)
    conditions, timeout = pickle.load(incoming)
    requests: queue.SimpleQueue[Request] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, requests), daemon=True).start()
    sending = threading.Lock()
    allowance = timeout

    def emit(event: Event) -> None:
        nonlocal allowance
        with sending:
            allowance = event.seconds if isinstance(event, Began) else allowance
            if isinstance(event, Began | Downloading):
                # Needs no GIL, so it logs where even native code hangs, and ends an orphan that is stuck there.
                faulthandler.dump_traceback_later(allowance, exit=True, file=2)
            else:
                faulthandler.cancel_dump_traceback_later()
            pickle.dump(event, outgoing)
            outgoing.flush()

    worker = Worker(conditions, timeout, emit)
    while True:
        worker.serve(requests.get())


def end_process_group(leader: int) -> None:
    """Kill a worker, with whatever its plugins have started."""
    try:
        if sys.platform == "win32":
            os.kill(leader, signal.SIGTERM)
        else:
            os.killpg(leader, signal.SIGKILL)
    except OSError:  # it has ended already
        pass


def _listen(incoming: BinaryIO, requests: "queue.SimpleQueue[Request]") -> None:
    try:
        while True:
            requests.put(pickle.load(incoming))
    finally:  # the pipe closes when the parent dies, however it dies
        end_process_group(os.getpid())


if __name__ == "__main__":
    main()

"""The parent's handle on one worker process. It turns the worker's death or silence into a failure."""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from dataclasses import replace
from pathlib import Path

from lowbench.common import folders
from lowbench.plugin.loading import Conditions
from lowbench.running.messages import Began, Event, Failed, Finished, Request, Step

# A hung worker logs its stack and exits on its own. This is for one that cannot.
GRACE_SECONDS = 5.0
STARTING_SECONDS = 60.0
# glibc gives large blocks back to the system, and a network then pays a page fault for each page of each layer.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(1 << 30), "MALLOC_TRIM_THRESHOLD_": str(1 << 31)}
_HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
# oneDNN generates code for each layer at each size of image, and by default remembers only a dozen sizes.
_KEEP_KERNELS = dict.fromkeys(("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"), "8192")
_THREAD_COUNTS = ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")

Inbox = queue.SimpleQueue[tuple["Process", Event | None]]


class Process:
    def __init__(self, conditions: Conditions, events: Inbox, log: Path | None = None) -> None:
        self.requests: deque[Request] = deque()
        """The one that it serves, then any that waits."""
        self.conditions = conditions
        self._began = Began(Step(), STARTING_SECONDS)
        self._last_heard, self._silence = time.monotonic(), 0.0
        self._log, self._owns_log = log or _new_log(), log is None
        threads = dict.fromkeys(_THREAD_COUNTS, str(conditions.threads))
        state = {"LOWBENCH_HOME": str(folders.home()), "LOWBENCH_WEIGHTS": str(folders.weights())}
        with self._log.open("ab") as output:
            # Not multiprocessing, which would import the caller's script again. -P keeps the working folder
            # off sys.path, and a session of its own keeps Ctrl-C for the parent.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", "lowbench.running.child"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                env=_KEEP_FREED_MEMORY | _HUGE_PAGES | _KEEP_KERNELS | threads | dict(os.environ) | state,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        self._outbox: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._outbox.put((conditions, self._log))
        threading.Thread(target=self._send, daemon=True).start()
        self._reaper = threading.Thread(target=self._reap, daemon=True)
        self._reaper.start()
        threading.Thread(target=self._listen, args=(events,), daemon=True).start()

    def submit(self, request: Request) -> None:
        if not self.requests:
            self._began, self._last_heard = Began(Step(), STARTING_SECONDS), time.monotonic()
        self.requests.append(request)
        self._outbox.put(request)

    def note(self, event: Event | None) -> Event:
        """Keep track of the worker. None, the end of its output, becomes the failure of its current step."""
        if event is None:
            event = Finished(failure=self._death())
            self.close()
        if isinstance(event, Began):
            self._began = event
        elif isinstance(event, Failed) and event.logged:
            return replace(event, log=str(self._log))
        elif isinstance(event, Finished):
            self._began = Began(Step(), STARTING_SECONDS)
            if self.requests:
                self.requests.popleft()
            if event.failure and event.failure.logged:
                return Finished(failure=replace(event.failure, log=str(self._log)))
        return event

    def kill_if_overdue(self) -> None:
        if self.requests and time.monotonic() - self._last_heard > self._began.seconds + GRACE_SECONDS:
            end_process_group(self._process.pid)

    def close(self) -> None:
        if self._process.returncode is None:
            end_process_group(self._process.pid)
        self._reaper.join()
        self._outbox.put(None)
        with contextlib.suppress(OSError):
            if self._owns_log and self._log.stat().st_size == 0:
                self._log.unlink()

    def _death(self) -> Failed:
        step, allowed = self._began.step, self._began.seconds
        self._reaper.join(GRACE_SECONDS)
        code = self._process.returncode or 0
        if hung := self._silence > allowed:
            reason = f"it hung: no answer in {allowed:.3g} s. If it is only slow, raise --timeout."
        elif code < 0:
            name = {each.value: each.name for each in signal.Signals}.get(-code, f"signal {-code}")
            reason = f"its process was ended by {name}{', as happens when memory runs out' * (name == 'SIGKILL')}."
        else:
            reason = f"its process exited with status {code}."
        with self._log.open("a", encoding="utf-8") as log:
            log.write(f"lowbench: {reason}\n")
        return Failed(step, reason, hung=hung, logged=True)

    def _send(self) -> None:
        """In a thread, since a worker that hangs would also block whoever writes to it."""
        assert self._process.stdin
        with contextlib.suppress(OSError), self._process.stdin as pipe:  # its death is noticed where its output ends
            for message in iter(self._outbox.get, None):
                pickle.dump(message, pipe)
                pipe.flush()

    def _reap(self) -> None:
        self._process.wait()
        end_process_group(self._process.pid)  # what a plugin forked would hold the pipe open

    def _listen(self, events: Inbox) -> None:
        assert self._process.stdout
        with self._process.stdout as output, contextlib.suppress(Exception):
            while True:
                event = pickle.load(output)
                self._last_heard = time.monotonic()
                events.put((self, event))
        self._silence = time.monotonic() - self._last_heard
        events.put((self, None))


def end_process_group(leader: int) -> None:
    """Kill a worker, with whatever its plugins have started."""
    with contextlib.suppress(OSError):  # it has ended already
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(leader)], capture_output=True)
        else:
            os.killpg(leader, signal.SIGKILL)


def _new_log() -> Path:
    folder = folders.home() / "logs"
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}.log"

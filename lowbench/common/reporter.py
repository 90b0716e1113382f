"""Progress and notices, on stderr."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from types import TracebackType
from typing import Self, TypeVar

from rich.console import Console
from rich.filesize import decimal
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

_SECONDS_BETWEEN_LINES = 10.0

T = TypeVar("T")
U = TypeVar("U")


class Reporter:
    """One live line on a terminal; elsewhere, a plain line every few seconds. `quiet` leaves only problems."""

    def __init__(self, quiet: bool = False, animate: bool = True) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._quiet = quiet
        self._live = None
        if animate and not quiet and self._console.is_terminal:
            self._live = Live(console=self._console, transient=True, redirect_stdout=False)
        self._activity = ""
        self._started = self._last_line = 0.0
        self._done = self._done_at_start = 0
        self._last_shown: tuple[str, int] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        if self._live:
            self._live.stop()

    def say(self, text: str) -> None:
        if not self._quiet:
            self._console.print(text, soft_wrap=True)

    def problem(self, text: str) -> None:
        self._console.print(text, style="yellow", soft_wrap=True)

    def status(self, text: str) -> None:
        """Name a wait of unknown length."""
        if self._live:
            self._live.update(Spinner("dots", Text(text)))
            self._live.start()
        else:
            self.say(text)

    def each(self, activity: str, function: Callable[[T], U], items: Sequence[T]) -> Iterator[U]:
        """The function's results in order, computed in threads, with progress."""
        pool = ThreadPoolExecutor()
        try:
            for done, result in enumerate(pool.map(function, items), 1):
                self.advance(activity, done, len(items))
                yield result
        finally:
            pool.shutdown(cancel_futures=True)

    def bytes(self, activity: str, done: int, total: int | None) -> None:
        """With nothing of nothing done, it only names a wait."""
        if total == 0:
            self.status(activity)
        else:
            self.advance(activity, done, total, in_bytes=True)

    def advance(self, activity: str, done: int, total: int | None, in_bytes: bool = False) -> None:
        now = time.monotonic()
        if activity != self._activity or done < self._done:
            self._activity, self._started, self._last_line, self._done_at_start = activity, now, now, done
        self._done = done
        if now - self._last_line < (0.1 if self._live else _SECONDS_BETWEEN_LINES) and done != total:
            return
        if self._last_shown == (activity, done):
            return
        self._last_line, self._last_shown = now, (activity, done)
        rate = (done - self._done_at_start) / max(now - self._started, 1e-3)
        amount = decimal if in_bytes else "{:,}".format
        figures = amount(done) + (f" of {amount(total)}" if total else "")
        if rate > 0:
            figures += f", {decimal(int(rate)) if in_bytes else f'{rate:,.2f}'}/s"
            if total:
                figures += f", {timedelta(seconds=round(max(total - done, 0) / rate))} left"
        if self._live:
            line = Table.grid(padding=(0, 1))
            line.add_row(Text(activity), ProgressBar(total, done, width=20), Text(figures))
            self._live.update(line)
            self._live.start()
        else:
            self.say(f"{activity}: {figures}")

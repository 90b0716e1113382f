"""Tells the user when kernels are being compiled, so that the wait is explained."""

import contextlib
import functools
from collections.abc import Callable, Iterator

from numba.core import event


class _OnStart(event.Listener):
    def __init__(self, callback: Callable[[], None]) -> None:
        self._callback = callback

    def on_start(self, event: object) -> None:
        self._callback()

    def on_end(self, event: object) -> None:
        pass


@contextlib.contextmanager
def announced(say: Callable[[str], None]) -> Iterator[None]:
    say_once = functools.cache(lambda: say("Compiling kernels, for some seconds and only this once"))
    with event.install_listener("numba:compile", _OnStart(say_once)):
        yield

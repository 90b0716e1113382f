"""Notices the files that a plugin reads while it loads, so that undeclared weights count in its identity."""

import contextlib
import functools
import inspect
import os
import sys
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from lowbench.common import folders
from lowbench.plugin import libraries
from lowbench.plugin.namespace import Namespace

_NOT_STORED_FILES = ("/proc/", "/sys/", "/dev/")
_MODULE_LOADERS = ("exec_module", "load_module", "_check_name_wrapper")

_watches: list[tuple[Namespace, set[Path]]] = []


@contextlib.contextmanager
def watching(namespace: Namespace, seen: set[Path]) -> Iterator[None]:
    """Add to `seen` each file that the plugin's code opens, or hands to a library that opens it.

    What a library reads of its own accord (settings, caches, tokens) is left out: it differs from one
    process to the next, and would run finished work again.
    """
    _install_hook()
    _watches.append((namespace, seen))
    usual = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        """A module that is loaded by its path comes from its source, where it can be seen, never from bytecode."""
        if libraries.holds(loader.path):
            return usual(loader, name)
        return compile(Path(loader.path).read_bytes(), loader.path, "exec", dont_inherit=True)

    SourceFileLoader.get_code = get_code  # type: ignore[assignment, method-assign]
    try:
        yield
    finally:
        del SourceFileLoader.get_code
        _watches.pop()


@functools.cache
def _install_hook() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not _watches:
        return
    name, _, flags = arguments
    if not isinstance(name, str | Path) or flags & (os.O_WRONLY | os.O_APPEND | os.O_TRUNC):
        return
    namespace, seen = _watches[-1]
    own_files = {path for path, _ in namespace.code.values()}
    callee: FrameType | None = None
    frame: FrameType | None = sys._getframe().f_back
    while frame and frame.f_code.co_filename not in own_files:
        if frame.f_code.co_filename.startswith("<frozen importlib") and frame.f_code.co_name == "_find_and_load":
            return  # a library is being imported
        callee, frame = frame, frame.f_back
    file = folders.absolute(name)
    if frame is None or str(file).startswith(_NOT_STORED_FILES) or file.is_relative_to(folders.cache()):
        return
    handed_over = {file} if callee is None or callee.f_code.co_name in _MODULE_LOADERS else _paths_passed_to(callee)
    if file in handed_over:
        seen.add(file)
    elif file.parent in handed_over:  # as in from_pretrained(folder), which reads the tensors natively
        seen.update([file, *file.parent.glob("*.safetensors")])


def _paths_passed_to(frame: FrameType) -> set[Path]:
    names, star, double_star, values = inspect.getargvalues(frame)
    passed = [values.get(name) for name in names]
    if isinstance(positional := values.get(star or ""), tuple):
        passed += positional
    if isinstance(keywords := values.get(double_star or ""), dict):
        passed += keywords.values()
    return {folders.absolute(value) for value in passed if isinstance(value, str | Path) and value}

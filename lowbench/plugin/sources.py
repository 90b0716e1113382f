"""Where plugins come from. Finding them runs none of their code."""

import importlib.metadata
import os
import pkgutil
from typing import Literal

import msgspec

import lowbench_plugins
from lowbench.common import folders
from lowbench.common.errors import LowbenchError


class Source(msgspec.Struct, frozen=True):
    origin: Literal["bundled", "installed", "file"]
    target: str
    """An absolute path, or `module` or `module:attribute`."""


def bundled() -> list[Source]:
    modules = pkgutil.iter_modules(lowbench_plugins.__path__)
    return [Source("bundled", f"lowbench_plugins.{each.name}") for each in modules if each.name[0] != "_"]


def installed() -> list[Source]:
    targets = {entry.value for entry in importlib.metadata.entry_points(group="lowbench")}
    return [Source("installed", target) for target in sorted(targets)]


def from_file(path: str | os.PathLike[str]) -> Source:
    file = folders.absolute(path)
    if not file.is_file():
        raise LowbenchError(f"The plugin {path} is not a file.")
    return Source("file", str(file.resolve()))

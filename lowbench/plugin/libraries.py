"""Installed libraries: where they live, and which versions a model computes with."""

import functools
import importlib.metadata
import os
import re
import site
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from lowbench.common import digests
from lowbench.common.memo import Memo

# Libraries that do the arithmetic for others. They count even where a plugin reaches them only through
# another library. The other indirect ones do not, or a new certifi would run everything again.
_ENGINES = {
    "jax",
    "numba",
    "numpy",
    "onnxruntime",
    "opencv-python",
    "pillow",
    "scipy",
    "tensorflow",
    "timm",
    "torch",
    "torchvision",
}


def holds(path: str | Path) -> bool:
    """Whether a file belongs to Python or to an installed library, and so is identified by a version."""
    return os.path.realpath(path).startswith(_roots())


def environment() -> str:
    """Changes when anything is installed or removed, or when lowbench's way of loading plugins changes."""
    folders = {root: Path(root).stat().st_mtime_ns for root in _roots() if Path(root).is_dir()}
    return digests.of_value(sys.version, os.environ.get("PYTHONPATH"), folders, _own_code())


def versions(modules: Iterable[str]) -> dict[str, str]:
    """The distributions behind these top-level modules, with the engines that they name as requirements."""
    memo = Memo("distributions", environment(), dict[str, list[str]])
    providers = memo.get() or memo.put(dict(importlib.metadata.packages_distributions()))
    direct = {_canonical(name) for module in modules for name in providers.get(module, ()) if name}
    required = {_canonical(line) for name in direct for line in importlib.metadata.requires(name) or ()}
    installed = {_canonical(name) for names in providers.values() for name in names if name}
    names = direct | (required & _ENGINES & installed) | {"numpy"}
    return {name: importlib.metadata.version(name) for name in sorted(names)}


def _canonical(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement, maxsplit=1)[0]).lower()


@functools.cache
def _roots() -> tuple[str, ...]:
    paths = {sysconfig.get_path("stdlib"), site.getusersitepackages()}
    paths |= {path for path in (*site.getsitepackages(), *sys.path) if path.endswith("-packages")}
    return tuple(sorted({os.path.realpath(path) + os.sep for path in paths}))


@functools.cache
def _own_code() -> list[str]:
    return [digests.of_file(path) for path in sorted(Path(__file__).parent.glob("*.py"))]

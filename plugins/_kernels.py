"""How the bundled models compile their loops."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import platformdirs
from numba import njit
from numba.core import config
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]

Function = TypeVar("Function", bound=Callable[..., object])


def _content(path: Path) -> bytes:
    """Opened by a name in bytes, or the file would join the identity of whichever model imports this first."""
    with open(bytes(path), "rb") as file:  # noqa: PTH123
        return file.read()


# Numba notices an edit only in a function's own file, so each version of these files gets a folder of its own.
_VERSION = hashlib.sha256(b"".join(map(_content, sorted(Path(__file__).parent.glob("_*.py"))))).hexdigest()


def kernel(function: Function) -> Function:
    """Compiled once and kept on disk."""
    settings = vars(config)
    usual = settings["CACHE_DIR"]
    settings["CACHE_DIR"] = str(Path(usual or platformdirs.user_cache_path("lowbench"), "kernels", _VERSION[:16]))
    try:
        return cast(Function, njit(cache=True, nogil=True, error_model="numpy")(function))
    finally:
        settings["CACHE_DIR"] = usual


def warmed(function: Function) -> Function:
    """A model that has run once, so that compiling is a part of loading and not of the first image's time."""
    function(np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8))
    return function

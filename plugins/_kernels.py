"""How the bundled models compile their loops."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compiled once and kept on disk. Numba notices an edit only in the function's own file."""
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy")(function))


def warmed(function: Function) -> Function:
    """A model that has run once, so that compiling is a part of loading and not of the first image's time."""
    function(np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8))
    return function

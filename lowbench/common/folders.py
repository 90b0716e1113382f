"""Where lowbench keeps things."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import platformdirs


def home() -> Path:
    return _from_environment("LOWBENCH_HOME", Path(".lowbench"))


def cache() -> Path:
    """Everything in here is made again when it is missing."""
    return home() / "cache"


def trained() -> Path:
    return home() / "trained"


def weights() -> Path:
    return _from_environment("LOWBENCH_WEIGHTS", platformdirs.user_cache_path("lowbench") / "weights")


def absolute(path: str | os.PathLike[str], start: str | Path = "") -> Path:
    """Unlike `resolve`, this keeps symbolic links, and so the name that the user knows."""
    return Path(os.path.abspath(Path(start, os.path.expanduser(path))))  # noqa: PTH100, PTH111


def beside(path: Path) -> Path:
    """A new, hidden name for what will become `path`."""
    return path.with_name(f".{path.name}.{os.urandom(4).hex()}")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file that takes the place of `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = beside(path)
    try:
        with unfinished.open("wb") as file:
            yield file
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def _from_environment(variable: str, default: Path) -> Path:
    return absolute(os.environ.get(variable) or default)

"""Results that are slow to work out and safe to lose, kept as files in the cache folder."""

import contextlib
import hashlib
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from lowbench.common import folders

T = TypeVar("T")


class Memo(Generic[T]):
    def __init__(self, topic: str, key: object, kind: type[T]) -> None:
        self._path: Path = folders.cache() / topic / hashlib.sha256(repr(key).encode()).hexdigest()[:32]
        self._kind = kind

    def get(self) -> T | None:
        try:
            return msgspec.msgpack.decode(self._path.read_bytes(), type=self._kind)
        except (OSError, msgspec.DecodeError):
            return None

    def stamp(self) -> int | None:
        """Changes with each `put`. None while there is no value."""
        return self._path.stat().st_mtime_ns if self._path.is_file() else None

    def put(self, value: T) -> T:
        with contextlib.suppress(OSError), folders.replacing(self._path) as file:
            file.write(msgspec.msgpack.encode(value))
        return value

"""sha256 digests of values, files and folders."""

import hashlib
import os
import time
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path

import msgspec

from lowbench.common.errors import LowbenchError
from lowbench.common.memo import Memo

MAX_FOLDER_DEPTH = 64

_ALWAYS_HASHED_BYTES = 1 << 20
_COARSEST_FILE_CLOCK_NS = 2_000_000_000


def of_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def of_value(*parts: object) -> str:
    return of_bytes(msgspec.json.encode(parts, order="deterministic"))


def of_file(path: Path) -> str:
    status = path.stat()
    if status.st_size <= _ALWAYS_HASHED_BYTES:
        return of_bytes(path.read_bytes())
    memo, now = Memo("digests", str(path), tuple[str, str]), stamp(status)
    known = memo.get()
    if known is None or known[0] != now:
        with path.open("rb") as file:
            known = memo.put((now, hashlib.file_digest(file, "sha256").hexdigest()))
    return known[1]


def of_path(path: Path) -> str:
    """A file's digest, or that of a folder's visible files and their places in it."""
    if not path.is_dir():
        return of_file(path)
    return of_value({file.relative_to(path).as_posix(): of_file(file) for file in visible_files(path)})


def visible_files(folder: Path) -> list[Path]:
    return [Path(entry) for entry in visible_entries(folder)]


def visible_entries(
    folder: str | Path, strict: bool = False, above: tuple[str, ...] = ()
) -> Iterator[os.DirEntry[str]]:
    """Every file below `folder`, through links, without hidden files and what tools leave behind.

    With `strict`, what cannot be reached is an error, since leaving it out would shrink a dataset unnoticed.
    """
    if (real := os.path.realpath(folder)) in above:
        return
    if len(above) > MAX_FOLDER_DEPTH:
        raise LowbenchError(f"{folder} is over the limit of {MAX_FOLDER_DEPTH} folders deep.")
    try:
        entries = sorted((entry for entry in os.scandir(folder) if is_visible(entry.name)), key=attrgetter("name"))
    except OSError as error:
        if strict:
            raise LowbenchError(f"Cannot read the folder {folder}: {error.strerror}.") from error
        return
    yield from (entry for entry in entries if entry.is_file())
    for entry in entries:
        if entry.is_dir():
            yield from visible_entries(entry.path, strict, (*above, real))
        elif strict and entry.is_symlink() and not entry.is_file():
            raise LowbenchError(f"The link {entry.path} leads nowhere. Mend or remove it.")


def is_visible(name: str) -> bool:
    return not name.startswith(".") and name not in (
        "__MACOSX",
        "__pycache__",
        "Thumbs.db",
        "desktop.ini",
        "lost+found",
        "System Volume Information",
    )


def stamp(status: os.stat_result) -> str:
    """Changes whenever the file does."""
    now = time.time_ns()
    # A second edit within one tick of the file system's clock would leave the same stamp.
    settled = abs(now - status.st_mtime_ns) > _COARSEST_FILE_CLOCK_NS
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{0 if settled else now}"

"""A dataset's files, read in place whether they lie in folders or in zips."""

import codecs
import contextlib
import functools
import io
import lzma
import os
import re
import shutil
import sys
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

import msgspec

from lowbench.common import digests, folders, impostors
from lowbench.common.errors import LowbenchError
from lowbench.data.names import last_part

MAX_FILE_BYTES = 2 << 30
MAX_TEXT_BYTES = 64 << 20
MAX_INNER_ZIP_BYTES = 16 << 30

ZIP_ERRORS = (OSError, EOFError, RuntimeError, KeyError, ValueError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)

T = TypeVar("T")


class File(msgspec.Struct, frozen=True, array_like=True, gc=False):
    path: str
    member: str | None
    """Its name inside the zip at `path`."""
    size: int
    stamp: str

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else self.path

    @property
    def name(self) -> str:
        return last_part(str(self))

    def read(self, most: int = -1) -> bytes:
        if most < 0:
            self.require_within(MAX_FILE_BYTES, "one file")
        try:
            with (
                _archive(self.path, self.stamp).open(self.member) if self.member else Path(self.path).open("rb") as file
            ):
                if most >= 0 or not self.member:
                    return file.read(most)
                shutil.copyfileobj(file, whole := io.BytesIO())  # read at once, a large member needs twice its size
                return whole.getvalue()
        except ZIP_ERRORS as error:
            raise LowbenchError(f"Cannot read {self}: {error}") from error

    def require_within(self, limit: int, kind: str) -> None:
        if self.size > limit:
            unpacked = ", once unpacked" * bool(self.member)
            raise LowbenchError(f"{self} is over the limit of {limit >> 20:,} MiB for {kind}{unpacked}.")

    def require_genuine(self) -> None:
        if fault := impostors.of_content(self.read(impostors.HEAD_BYTES)):
            raise LowbenchError(f"{self} is {fault}.")

    def lines(self, keep_spaces: bool = False) -> Iterator[tuple[int, str]]:
        """The lines that are not blank, numbered from 1."""
        self.require_within(MAX_TEXT_BYTES, "a text file")
        if fault := impostors.of_content(content := self.read()):
            raise LowbenchError(f"{self} is {fault}.")
        try:
            text = content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise LowbenchError(f"{self} is not UTF-8 text. Save it again as UTF-8.") from error
        numbered = enumerate(io.StringIO(text, newline=None), 1)
        return (
            (number, line.rstrip("\n") if keep_spaces else line.strip()) for number, line in numbered if line.strip()
        )

    def json(self, kind: Any) -> Any:
        """Numbers may be written as strings."""
        content = memoryview(whole := self.read())[len(codecs.BOM_UTF8) * whole.startswith(codecs.BOM_UTF8) :]
        try:
            return msgspec.json.decode(content, type=kind, strict=False)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            self.require_genuine()
            place = re.sub(r"\(byte (\d+)\)", lambda at: f"(line {whole.count(10, 0, int(at[1])) + 1:,})", str(error))
            hint = (
                " It holds NaN or Infinity, which are no numbers." if re.search(rb"\b(NaN|Infinity)\b", content) else ""
            )
            raise LowbenchError(f"{self}: {place}.{hint}") from error

    def bad_line(self, number: int, line: str, reason: str) -> LowbenchError:
        return LowbenchError(f"{self}, line {number}: {reason}. The line is {line[:100]!r}.")


@dataclass
class Tree:
    """Every file below a folder or in a zip, those in zips and in zips within zips included."""

    root: Path
    files: list[File] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)


def on_disk(root: Path) -> list[File]:
    """The files as the file system has them, with the zips unopened."""
    if not root.exists():
        raise LowbenchError(f"{root} does not exist.")
    found = []
    paths: Iterable[os.DirEntry[str] | Path] = digests.visible_entries(root, strict=True) if root.is_dir() else [root]
    for path in paths:
        require_utf8(os.fspath(path))
        status = path.stat()
        found.append(File(os.fspath(path), None, status.st_size, digests.stamp(status)))
    return found


def require_utf8(path: str) -> None:
    if not path.isascii() and re.search("[\udc80-\udcff]", path):
        raise LowbenchError(f"The name of {path!a} is not UTF-8. Rename it.")


def one(path: Path) -> File:
    if not path.is_file():
        raise LowbenchError(f"{path} is not a file.")
    return on_disk(path)[0]


def the_one(copies: Sequence[tuple[File, T]], content: Callable[[T], object] = lambda value: value) -> T:
    """A zip beside its unpacked folder is fine. An edited or enhanced copy beside the original is not."""
    (first_file, first), *others = sorted(copies, key=lambda copy: copy[0].member is not None)
    for file, other in others:
        if content(other) != content(first):
            raise LowbenchError(f"{first_file} and {file} differ. Keep only one in the folder.")
    return first


def open_zips(root: Path, files: list[File]) -> Tree:
    tree = Tree(root)
    for file in files:
        _add(file, tree, depth=0)
    return tree


def _add(file: File, tree: Tree, depth: int) -> None:
    if not file.name.lower().endswith(".zip"):
        tree.files.append(file)
        return
    try:
        if depth > 1:
            raise zipfile.BadZipFile("zips are read only two deep")
        path = _unpack(file) if file.member else file.path
        members = _archive(path, file.stamp).infolist()
    except ZIP_ERRORS as error:
        fault = impostors.of_content(file.read(impostors.HEAD_BYTES)) if not file.member else None
        tree.unreadable.append(
            f"{file} is {fault}." if fault else f"{file} cannot be opened ({error}). Is it a complete download?"
        )
        return
    for member in members:
        parts = PurePosixPath(member.filename.replace("\\", "/")).parts
        if parts and not member.is_dir() and all(map(digests.is_visible, parts)):
            _add(File(path, member.filename, member.file_size, file.stamp), tree, depth + 1)


def _unpack(inner: File) -> str:
    """A zip within a zip has no random access, so it is copied out once."""
    if inner.size > MAX_INNER_ZIP_BYTES:
        raise zipfile.BadZipFile(f"it is over the limit of {MAX_INNER_ZIP_BYTES >> 30} GiB for a zip in a zip")
    outer = _archive(inner.path, inner.stamp)
    member = outer.getinfo(inner.member or "")
    target = folders.cache() / "zips" / f"{digests.of_value(member.filename, member.CRC, inner.size)[:32]}.zip"
    if not target.exists():
        with outer.open(member) as source, folders.replacing(target) as copy:
            shutil.copyfileobj(source, copy)
    return str(target)


def _archive(path: str, stamp: str) -> zipfile.ZipFile:
    """Early releases of Python 3.12 and 3.13 misread a zip that threads share."""
    is_shareable = not ((3, 12) <= sys.version_info < (3, 12, 9) or (3, 13) <= sys.version_info < (3, 13, 2))
    return _opened_zip(path, stamp, 0 if is_shareable else threading.get_ident())


@functools.lru_cache(maxsize=64)
def _opened_zip(path: str, stamp: str, thread: int) -> zipfile.ZipFile:
    with contextlib.suppress(UnicodeDecodeError):  # macOS writes names in UTF-8 without saying so
        return zipfile.ZipFile(path, metadata_encoding="utf-8")
    return zipfile.ZipFile(path)

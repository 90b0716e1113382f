"""Writes a site's files: only those that changed, and never over a file that lowbench did not write."""

import contextlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec

from lowbench.common import folders
from lowbench.common.errors import LowbenchError, some

_LEDGER = ".lowbench-site.json"

Files = Mapping[str, str | bytes]


class Part(NamedTuple):
    render: Callable[[], Files]
    state: str = ""
    """A digest of all that its files depend on. With none, it is always rendered."""


class _Written(msgspec.Struct):
    files: list[str]
    state: str = ""


def write(parts: Mapping[str, Part], folder: Path, is_ours: bool) -> None:
    """`is_ours` says that the folder holds nothing of the user's."""
    if folder.is_file():
        raise LowbenchError(f"{folder} is a file. Choose a folder for the site.")
    before, after, new = _ledger(folder), dict[str, _Written](), dict[str, str | bytes]()
    for name, part in parts.items():
        known = before.get(name)
        if known and part.state and known.state == part.state and (folder / known.files[0]).exists():
            after[name] = known
        else:
            new |= (files := part.render())
            after[name] = _Written(list(files), part.state)
    owned = {file for each in before.values() for file in each.files}
    if foreign := [
        str(folder / file) for file in new if not is_ours and file not in owned and (folder / file).exists()
    ]:
        raise LowbenchError(f"{some(foreign)} was not written by lowbench, and would be lost. Choose another folder.")

    def put(file: str, content: str | bytes) -> None:
        content = content.encode() if isinstance(content, str) else content
        if not ((folder / file).is_file() and (folder / file).read_bytes() == content):
            with folders.replacing(folder / file) as target:
                target.write(content)

    # Claimed first, so that after a kill these files are known as lowbench's, and as unfinished.
    unchanged = {name: each for name, each in before.items() if after.get(name) is each}
    put(_LEDGER, msgspec.json.encode(unchanged | {"": _Written(sorted({*owned, *new}))}))
    for file, content in new.items():
        put(file, content)
    for file in owned - {file for each in after.values() for file in each.files}:
        if (path := folder / file).resolve().is_relative_to(folder.resolve()):
            with contextlib.suppress(OSError):
                path.unlink()
                path.parent.rmdir()
    put(_LEDGER, msgspec.json.format(msgspec.json.encode(after), indent=0) + b"\n")


def _ledger(folder: Path) -> dict[str, _Written]:
    try:
        return msgspec.json.decode((folder / _LEDGER).read_bytes(), type=dict[str, _Written])
    except (OSError, msgspec.DecodeError):
        return {}

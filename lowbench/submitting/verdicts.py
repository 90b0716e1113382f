"""What verifying writes beside a manifest. The published site is built from this, and needs no labels."""

from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from lowbench.common import digests, folders
from lowbench.common.errors import LowbenchError
from lowbench.data import files
from lowbench.store.records import Result
from lowbench.submitting import manifest as manifests
from lowbench.submitting.manifest import Manifest

_SCORES, _RESAMPLES = "scores.json", "resamples.msgpack"

Mark = Literal["rescored", "reproduced"]


class Rescored(msgspec.Struct, frozen=True):
    mark: Mark
    result: Result


class _Scores(msgspec.Struct):
    manifest: str
    resamples: str
    """Digests, which tell whether these scores are still those of the files beside them."""
    runs: list[Rescored]


class Verified(NamedTuple):
    manifest: Manifest
    runs: list[Rescored]
    """The control comes first."""
    resamples: list[bytes]


def write(folder: Path, verified: Verified) -> None:
    packed = msgspec.msgpack.encode(verified.resamples)
    scores = _Scores(verified.manifest.digest, digests.of_bytes(packed), verified.runs)
    for name, content in ((_RESAMPLES, packed), (_SCORES, msgspec.json.encode(scores) + b"\n")):
        with folders.replacing(folder / name) as file:
            file.write(content)


def read(folder: Path) -> Verified:
    manifest = manifests.read(folder)
    if not (folder / _SCORES).exists():
        raise LowbenchError("It is not rescored. Run `lowbench verify` first.")
    scores = files.one(manifests.inside(folder, _SCORES)).json(_Scores)
    packed = manifests.inside(folder, _RESAMPLES).read_bytes()
    ids = [each for run in scores.runs for each in (run.result.run, run.result.board.id)]  # they name files
    if (scores.manifest, scores.resamples) != (manifest.digest, digests.of_bytes(packed)) or not all(
        map(str.isalnum, ids)
    ):
        raise LowbenchError("It has changed since it was rescored. Run `lowbench verify` again.")
    return Verified(manifest, scores.runs, msgspec.msgpack.decode(packed, type=list[bytes]))


def folders_in(root: Path) -> list[Path]:
    """`root` is one submission, or a folder of them."""
    if root.name == manifests.NAME and root.is_file():
        return [root.parent]
    if not root.is_dir():
        raise LowbenchError(f"{root} is not a folder. `lowbench submit RUN` makes a submission.")
    found = sorted((each for each in root.iterdir() if each.is_dir() and digests.is_visible(each.name)), key=str)
    if links := [each for each in found if each.is_symlink()]:
        raise LowbenchError(f"{links[0]} is a link, and may lead outside {root}.")
    if (root / manifests.NAME).exists() and (inner := [each for each in found if (each / manifests.NAME).exists()]):
        raise LowbenchError(
            f"{root} holds a manifest beside submissions such as {inner[0].name}. Give it a folder too."
        )
    return [root] if (root / manifests.NAME).exists() or not found else found

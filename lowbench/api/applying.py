"""Enhancing and denoising loose images."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import msgspec

from lowbench.api.arguments import PathLike, listed
from lowbench.api.workers import pool_for
from lowbench.common import digests, folders
from lowbench.common.errors import LowbenchError, count, some
from lowbench.common.reporter import Reporter
from lowbench.data import files, images, loose
from lowbench.data.names import IMAGE_SUFFIXES
from lowbench.running import grid as grids, receipts, rendering
from lowbench.running.catalog import Catalog
from lowbench.store.records import Failure


class Applied(msgspec.Struct, frozen=True):
    files: list[str]
    failures: list[Failure]


def apply(
    source: PathLike,
    out: PathLike,
    *,
    enhancer: str | None = None,
    denoiser: str | None = None,
    denoise_first: bool = False,
    plugins: PathLike | Iterable[PathLike] = (),
    overwrite: bool = False,
    seed: int = 0,
    device: str = "auto",
    workers: int = 1,
    timeout: float | None = None,
    quiet: bool = False,
) -> Applied:
    """Write an image, or every image below a folder, through an enhancer, a denoiser or both.

    It replaces its own untouched output of the same input, other files only with `overwrite`, and an input never.
    """
    if not (stages := grids.stages(enhancer, denoiser, denoise_first)):
        raise LowbenchError("Name an --enhancer, a --denoiser or both. `lowbench plugins list` shows them.")
    root = folders.absolute(source)
    with Reporter(quiet, animate=workers > 0) as reporter:
        targets = _for_folder(root, folders.absolute(out), reporter) if root.is_dir() else {root: _for_file(root, out)}
        _require_writable(targets)
        _require_nothing_lost(targets, overwrite)
        with pool_for(device, workers, seed, timeout, reporter)[0] as pool:
            grid = grids.chain(stages, Catalog(listed(plugins), pool))
            split = loose.as_split(list(targets), root if root.is_dir() else root.parent, reporter)
            written, failures = rendering.render(grid, split, list(targets.values()), pool, reporter, again=overwrite)
    return Applied(list(map(str, written)), failures)


def _for_file(file: Path, out: PathLike) -> Path:
    if not file.is_file():
        raise LowbenchError(f"{file} does not exist.")
    target = folders.absolute(out)
    if target.is_dir() or not target.suffix or str(out).endswith(("/", "\\")):
        return target / f"{file.stem}.png"
    if target.suffix.lower() not in images.WRITERS:
        raise LowbenchError(f"{target.name} must be a folder, or end in one of {', '.join(images.WRITERS)}.")
    return target


def _for_folder(root: Path, out: Path, reporter: Reporter) -> dict[Path, Path]:
    """The same tree, as PNG. Files that differ only in their extension keep it, before the new one."""
    if root.resolve() == out.resolve() or out.is_file() or (out.suffix.lower() in IMAGE_SUFFIXES and not out.is_dir()):
        raise LowbenchError(f"The images of the folder {root} need another folder to go to, and not {out}.")
    everything = digests.visible_files(root)
    found = [file for file in everything if file.name.lower().endswith(IMAGE_SUFFIXES)]
    if others := sorted({file.suffix.lower() or file.name for file in set(everything) - set(found)}):
        reporter.say(f"Skipping {count(len(everything) - len(found), 'file')} of other types: {some(others, 8)}")
    inputs = set(map(receipts.source_of, found))
    if outputs := {file for file in found if (receipt := receipts.of(file)) and receipt.source in inputs}:
        reporter.say(f"Skipping {count(len(outputs), 'earlier output')} among the inputs")
        found = [file for file in found if file not in outputs]
    if not found:
        raise LowbenchError(f"{root} holds no image: none of its files ends in {', '.join(IMAGE_SUFFIXES)}.")
    stems = Counter(str(file.with_suffix("")).casefold() for file in found)
    targets = {
        file: out / file.parent.relative_to(root) / f"{file.stem if stems[stem] == 1 else file.name}.png"
        for file in found
        for stem in [str(file.with_suffix("")).casefold()]
    }
    if clashing := [str(path) for path, times in Counter(targets.values()).items() if times > 1]:
        raise LowbenchError(f"Several images would be written to {some(clashing)}. Rename them.")
    return targets


def _require_writable(targets: dict[Path, Path]) -> None:
    for path in (*targets, *targets.values()):
        files.require_utf8(str(path))
    parents = {parent for path in targets.values() for parent in path.parents}
    if blocked := [*filter(Path.is_file, parents), *filter(Path.is_dir, targets.values())]:
        raise LowbenchError(f"The {'file' if blocked[0].is_file() else 'folder'} {blocked[0]} is in the way.")


def _require_nothing_lost(targets: dict[Path, Path], overwrite: bool) -> None:
    inputs = {(status.st_dev, status.st_ino) for status in map(Path.stat, targets)}
    existing = {path: path.stat() for path in targets.values() if path.exists()}
    if own := [str(path) for path, status in existing.items() if (status.st_dev, status.st_ino) in inputs]:
        raise LowbenchError(f"That would replace the input {some(own)}. Choose another place for the output.")
    foreign = [
        str(path)
        for source, path in targets.items()
        if path in existing and existing[path].st_size and not overwrite
        if not (receipt := receipts.of(path)) or receipt.source != receipts.source_of(source)
    ]
    if foreign:
        raise LowbenchError(
            f"That would replace {count(len(foreign), 'file')} that may be edited, or made from another image: "
            f"{some(foreign)}. Choose another place, or add --overwrite."
        )

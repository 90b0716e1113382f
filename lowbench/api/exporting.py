"""Writing a dataset out again, for another framework or through an enhancer."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from lowbench.api import mixing, opening
from lowbench.api.arguments import PathLike, listed
from lowbench.api.workers import pool_for
from lowbench.common import folders
from lowbench.common.errors import LowbenchError, NotReady, unknown
from lowbench.common.reporter import Reporter
from lowbench.data import prediction_lookup, writing
from lowbench.data.dataset import Split
from lowbench.data.writing import Entry
from lowbench.running import grid as grids, rendering
from lowbench.running.catalog import Catalog
from lowbench.running.pool import Pool
from lowbench.store import database
from lowbench.studies.mixing import splits_of


def export_dataset(
    dataset: str,
    out: PathLike,
    *,
    format: str = "coco",
    splits: PathLike | Iterable[PathLike] = (),
    mix: str | None = None,
    enhancer: str | None = None,
    denoiser: str | None = None,
    plugins: PathLike | Iterable[PathLike] = (),
    labels_only: bool = False,
    seed: int = 0,
    device: str = "auto",
    workers: int = 1,
    timeout: float | None = None,
    quiet: bool = False,
) -> Path:
    """Write splits as a COCO or YOLO dataset in a new folder. Its images decode to the pixels that `run` uses."""
    if format not in writing.FORMATS:
        raise LowbenchError(unknown("format", format, writing.FORMATS))
    stages = grids.stages(enhancer, denoiser)
    target = folders.absolute(out)
    with Reporter(quiet, animate=workers > 0) as reporter, database.opened() as db:
        opened = [opening.open_split(db, dataset, name, reporter) for name in listed(splits) or [""]]
        if mix:
            if listed(splits):
                raise LowbenchError("A mix brings its own splits. Leave out --split.")
            own, aside = splits_of(mixing.find(db, opened[0].dataset, mix, reporter), opened[0].dataset, opened[0])
            opened = [
                each for each in (own, replace(aside, name="val"), replace(opened[0], name="test")) if each.samples
            ]
        chosen = dict(zip(writing.folder_names(opened, format), opened, strict=True))
        opening.require_outside(db, dataset, target)
        labels_only = labels_only or not any(sample.image for split in chosen.values() for sample in split.samples)
        if labels_only and (stages or format == "yolo"):
            raise LowbenchError("Labels alone can be exported only as COCO, and through no enhancer or denoiser.")
        for split in () if labels_only else chosen.values():
            opening.require_images(split)
        with pool_for(device, workers, seed, timeout, reporter)[0] as pool, writing.new_folder(target) as folder:
            grid = grids.chain(stages, Catalog(listed(plugins), pool)) if stages else None
            for name, split in chosen.items():
                pictures = folder / "images" / name
                if labels_only:
                    names = [sample.name for sample in split.samples]
                else:
                    names = (
                        _through(grid, split, pictures, pool, reporter)
                        if grid
                        else writing.copy_images(split, pictures, reporter)
                    )
                entries = list(map(Entry, split.samples, prediction_lookup.exported_ids(split), names))
                (writing.write_coco if format == "coco" else writing.write_yolo_labels)(
                    folder, split.dataset, name, entries
                )
            if format == "yolo":
                writing.write_yolo_description(folder, split.dataset, list(chosen))
    return target


def _through(grid: grids.Grid, split: Split, folder: Path, pool: Pool, reporter: Reporter) -> list[str]:
    names = [f"{stem}.png" for stem in writing.file_stems(split)]
    if rendering.render(grid, split, [folder / name for name in names], pool, reporter, resumable=False)[1]:
        raise NotReady("Nothing was exported.")
    return names

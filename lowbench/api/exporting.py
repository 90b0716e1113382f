"""Writing a dataset out again: for another framework, through an enhancer, darkened, or as a bright set."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
from sqlite_utils import Database

from lowbench.api import mixing, opening
from lowbench.api.arguments import PathLike, listed, require_range, require_seed
from lowbench.api.datasets import DatasetSummary, add_dataset, require_dataset_name
from lowbench.api.workers import pool_for
from lowbench.common import digests, folders
from lowbench.common.errors import LowbenchError, NotReady, count, unknown
from lowbench.common.reporter import Reporter
from lowbench.data import bright, darken, images, prediction_lookup, reading, writing
from lowbench.data.dataset import ORIGIN, Sample, Split
from lowbench.data.writing import Entry
from lowbench.plugin.outputs import Image
from lowbench.running import grid as grids, rendering
from lowbench.running.catalog import Catalog
from lowbench.running.pool import Pool
from lowbench.store import database, datasets as registry
from lowbench.studies.mixing import splits_of

DEFAULT_STOPS = (2.0, 4.0, 6.0)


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
        _require_outside(db, dataset, target)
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
                        _through(grid, split, pictures, pool, reporter) if grid else _copied(split, pictures, reporter)
                    )
                entries = list(map(Entry, split.samples, prediction_lookup.exported_ids(split), names))
                (writing.write_coco if format == "coco" else writing.write_yolo_labels)(
                    folder, split.dataset, name, entries
                )
            if format == "yolo":
                writing.write_yolo_description(folder, split.dataset, list(chosen))
    return target


def darken_dataset(
    dataset: str,
    *,
    name: str | None = None,
    stops: float | Iterable[float] = DEFAULT_STOPS,
    split: PathLike | None = None,
    out: PathLike | None = None,
    seed: int = 0,
    quiet: bool = False,
) -> DatasetSummary:
    """Make and add a dataset with each image of a split at each exposure, `stops` below the original's."""
    name = name or f"{dataset}-dark"
    levels = sorted({abs(float(each)) for each in ([stops] if isinstance(stops, int | float) else stops)})
    require_dataset_name(name)
    require_seed(seed)
    for level in levels or [-1]:
        require_range("Each number of stops", level, 0, 16)
    target = folders.absolute(out) if out else folders.home() / "data" / name
    with Reporter(quiet) as reporter, database.opened() as db:
        _require_new(db, name)
        source = opening.open_split(db, dataset, split, reporter)
        opening.require_images(source)
        _require_outside(db, dataset, target)
        [split_name] = writing.folder_names([source], "coco")
        with writing.new_folder(target) as folder:
            originals = _copied(source, folder / "originals", reporter)

            def darkened(index: int) -> list[Entry]:
                sample, entries = source.samples[index], []
                pixels = _pixels(sample, source)
                content = digests.of_bytes(pixels.tobytes())
                for number, level in enumerate(levels, 1 + index * len(levels)):
                    rng = np.random.default_rng([seed, int(digests.of_value(content, level), 16)])
                    file_name = f"{Path(originals[index]).stem}-{level:g}-stops.png"
                    images.save(darken.darken(pixels, level, rng), folder / "images" / split_name / file_name)
                    exposure = {"exposure": f"−{level:g} stops" if level else "0 stops"}
                    attributes = exposure | sample.attributes | exposure  # first in order, and last to be set
                    extras: dict[str, object] = {"original": f"originals/{originals[index]}"}
                    entries.append(
                        Entry(msgspec.structs.replace(sample, attributes=attributes), number, file_name, extras)
                    )
                return entries

            made = reporter.each("Darkening", darkened, range(len(source.samples)))
            writing.write_coco(folder, source.dataset, split_name, [entry for entries in made for entry in entries])
    return add_dataset(name, target, quiet=quiet)


def bright_dataset(
    source: str,
    dark: str,
    *,
    name: str | None = None,
    per_class: Iterable[int] = bright.PER_CLASS,
    out: PathLike | None = None,
    seed: int = 0,
    quiet: bool = False,
) -> DatasetSummary:
    """Make and add a set of bright images with the dark dataset's classes, one class an image.

    `per_class` is for training, validation and testing. A class with fewer images is split in that proportion.
    """
    name, counts = name or f"{source}-bright", list(per_class)
    require_dataset_name(name)
    require_seed(seed)
    if len(counts) != 3 or not 0 <= min(counts) <= max(counts) < 1e9 or not counts[0] * counts[2]:
        raise LowbenchError("Give the images of a class as TRAIN,VAL,TEST, such as 250,150,250.")
    target = folders.absolute(out) if out else folders.home() / "data" / name
    with Reporter(quiet) as reporter, database.opened() as db:
        _require_new(db, name)
        origin, model = (opening.open_dataset(db, each, reporter) for each in (source, dark))
        _require_outside(db, source, target)
        _require_outside(db, dark, target)
        if unseen := sum(sample.image is None for sample in model.listed):
            reporter.problem(f"{count(unseen, 'image')} of {dark} are not here, so copies of those cannot be kept out.")
        choice = bright.choose(origin, model, (counts[0], counts[1], counts[2]), seed)
        if not choice.splits["test"]:
            raise LowbenchError(f"{source} has too few bright images of the classes of {dark}. Are its images present?")
        reporter.say(
            f"Left out: {count(choice.too_dark, 'dark image')}, and {choice.copies_of_dark:,} that {dark} has too"
        )
        found = Counter(sample.label for own in choice.splits.values() for sample in own)
        if short := [f"{each} {found[each]}" for each in model.classes if found[each] < sum(counts)]:
            reporter.say(f"Classes with fewer than {sum(counts):,} images: {', '.join(short)}")
        relabelled = msgspec.structs.replace(origin, classes=model.classes, class_ids=model.class_ids, partial=False)
        with writing.new_folder(target) as folder:
            for split in (Split(relabelled, role, own) for role, own in choice.splits.items() if own):
                names = _copied(split, folder / "images" / split.name, reporter)
                entries = [Entry(each, each.serial, file) for each, file in zip(split.samples, names, strict=True)]
                writing.write_coco(folder, relabelled, split.name, entries)
            if unseen_by_detectors := [
                each for each in entries if not each.sample.attributes[ORIGIN].endswith("/train")
            ]:
                writing.write_coco(folder, relabelled, "unseen", unseen_by_detectors)
    return add_dataset(name, target, quiet=quiet)


def _require_new(db: Database, name: str) -> None:
    if name in registry.locations(db):
        raise LowbenchError(f"There is a dataset called {name} already. Choose another with --name.")


def _require_outside(db: Database, dataset: str, target: Path) -> None:
    """A dataset is everything below its folder, so a copy there would become a part of it."""
    if location := registry.locations(db).get(dataset):
        root, inner = reading.root_of(location.path).resolve(), target.resolve()
        if inner.is_relative_to(root) and all(map(digests.is_visible, inner.relative_to(root).parts)):
            raise LowbenchError(f"{target} lies inside the dataset {dataset}. Choose a folder outside {root}.")


def _pixels(sample: Sample, split: Split) -> Image:
    assert sample.image
    return images.read(sample.image, split.dataset.exif, sample.name)


def _copied(split: Split, folder: Path, reporter: Reporter) -> list[str]:
    """The files' names. One that other tools would decode differently is written as PNG."""
    folder.mkdir(parents=True)

    def copy(named: tuple[Sample, str]) -> str:
        sample, stem = named
        content = sample.image.file.read() if sample.image and sample.image.width else None
        if content and (suffix := images.plain_suffix(content)):
            (folder / f"{stem}{suffix}").write_bytes(content)
            return f"{stem}{suffix}"
        images.save(_pixels(sample, split), folder / f"{stem}.png")
        return f"{stem}.png"

    return list(reporter.each("Copying images", copy, list(zip(split.samples, writing.file_stems(split), strict=True))))


def _through(grid: grids.Grid, split: Split, folder: Path, pool: Pool, reporter: Reporter) -> list[str]:
    names = [f"{stem}.png" for stem in writing.file_stems(split)]
    if rendering.render(grid, split, [folder / name for name in names], pool, reporter, resumable=False)[1]:
        raise NotReady("Nothing was exported.")
    return names

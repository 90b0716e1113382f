"""Making one dataset from another: darkened, or as a dark one's bright counterpart."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np
from sqlite_utils import Database

from lowbench.api import opening
from lowbench.api.arguments import PathLike, require_range, require_seed
from lowbench.api.datasets import DatasetSummary, add_dataset, require_dataset_name
from lowbench.common import digests, folders
from lowbench.common.errors import LowbenchError, count
from lowbench.common.reporter import Reporter
from lowbench.data import bright, darken, images, writing
from lowbench.data.dataset import ORIGIN, Split
from lowbench.data.writing import Entry
from lowbench.store import database, datasets as registry

DEFAULT_STOPS = (2.0, 4.0, 6.0)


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
        opening.require_outside(db, dataset, target)
        [split_name] = writing.folder_names([source], "coco")
        with writing.new_folder(target) as folder:
            originals = writing.copy_images(source, folder / "originals", reporter)

            def darkened(index: int) -> list[Entry]:
                sample, entries = source.samples[index], []
                pixels = writing.pixels(sample, source)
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
        opening.require_outside(db, source, target)
        opening.require_outside(db, dark, target)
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
                names = writing.copy_images(split, folder / "images" / split.name, reporter)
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

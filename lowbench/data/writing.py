"""Writes splits as a COCO or YOLO dataset."""

import contextlib
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import msgspec
import numpy as np

from lowbench.common import folders
from lowbench.common.errors import LowbenchError
from lowbench.common.reporter import Reporter
from lowbench.data import images
from lowbench.data.coco import Id
from lowbench.data.dataset import OBJECT, USUAL_SPLITS, Dataset, Sample, Split, role_of
from lowbench.data.names import IMAGE_SUFFIXES
from lowbench.plugin.outputs import Image

FORMATS = ("coco", "yolo")


@dataclass(frozen=True)
class Entry:
    """One image as it is written."""

    sample: Sample
    id: Id
    file_name: str
    extras: dict[str, object] = field(default_factory=dict)


@contextlib.contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """A folder that becomes `target` only once it is complete."""
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise LowbenchError(f"{target} exists already. Choose an empty or a new folder.")
    unfinished = folders.beside(target)
    unfinished.mkdir(parents=True)
    try:
        yield unfinished
        if not target.exists():
            unfinished.rename(target)
        else:  # it may be the working folder, which must not be replaced
            for child in unfinished.iterdir():
                child.rename(target / child.name)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)


def file_stems(split: Split) -> list[str]:
    """A name without folders or extension for each sample, which no other has."""
    paths = [PurePosixPath(sample.name.replace("\\", "/")) for sample in split.samples]
    stems = [(path.stem if path.suffix.lower() in IMAGE_SUFFIXES else path.name).lstrip(".") for path in paths]
    times = Counter(stem.casefold() for stem in stems)
    return [
        stem if stem and times[stem.casefold()] == 1 else f"{stem}-{sample.serial}"
        for stem, sample in zip(stems, split.samples, strict=True)
    ]


def write_coco(folder: Path, dataset: Dataset, split: str, entries: Sequence[Entry]) -> None:
    listed, annotations = [], list[dict[str, object]]()
    for entry in entries:
        sample = entry.sample
        size = dict(zip(("width", "height"), dataset.size_of(sample) or (), strict=False))
        own = {"id": entry.id, "file_name": entry.file_name, **size, "photograph": sample.photograph}
        own |= {"image_class": sample.label} if sample.label else {}
        listed.append(own | {"attributes": sample.attributes} | entry.extras)
        for label, box, area, crowd in np.frombuffer(sample.objects, OBJECT).tolist():
            ids = {"id": len(annotations) + 1, "image_id": entry.id, "category_id": dataset.class_ids[label]}
            annotations.append(ids | {"bbox": box.tolist(), "area": area, "iscrowd": int(crowd)})
    document = {
        "info": {"description": f"{dataset.name} / {split}, written by lowbench", **_marks(dataset)},
        "licenses": [],
        "categories": [{"id": key, "name": name} for key, name in zip(dataset.class_ids, dataset.classes, strict=True)],
        "images": listed,
        "annotations": annotations,
    }
    (folder / "annotations").mkdir(exist_ok=True)
    (folder / "annotations" / f"instances_{split}.json").write_bytes(msgspec.json.encode(document))


def write_yolo_labels(folder: Path, dataset: Dataset, split: str, entries: Sequence[Entry]) -> None:
    """Boxes are clipped, since trainers drop an image whose boxes overhang it. Crowd regions are left out."""
    (labels := folder / "labels" / split).mkdir(parents=True)
    for entry in entries:
        objects = np.frombuffer(entry.sample.objects, OBJECT)
        size = np.array(dataset.size_of(entry.sample))
        starts = (objects["xywh"][:, :2] / size).clip(0, 1)
        ends = ((objects["xywh"][:, :2] + objects["xywh"][:, 2:]) / size).clip(0, 1)
        kept = ~objects["crowd"] & (ends > starts).all(axis=1)
        rows = zip(objects["label"][kept], np.hstack([(starts + ends) / 2, ends - starts])[kept], strict=True)
        text = "".join(f"{label} {' '.join(f'{value:.8f}' for value in box)}\n" for label, box in rows)
        (labels / f"{PurePosixPath(entry.file_name).stem}.txt").write_text(text)


def folder_names(splits: Sequence[Split], layout: str) -> list[str]:
    """YOLO knows only train, val and test, so there each split must say which it is."""
    names = [split.name.removesuffix(".txt").replace(".", "-") for split in splits]
    if layout == "yolo":
        names = [role_of(name) or ("test" if len(names) == 1 else "") for name in names]
    if not all(names) or len(set(names)) < len(names):
        need = "another of the words train, val and test in its name" if layout == "yolo" else "a name of its own"
        raise LowbenchError(f"Each of the splits {', '.join(split.name for split in splits)} needs {need}.")
    return names


def write_yolo_description(folder: Path, dataset: Dataset, splits: Sequence[str]) -> None:
    description = {key: f"images/{key}" if key in splits else None for key in USUAL_SPLITS}
    content = description | {"names": dict(enumerate(dataset.classes))} | _marks(dataset)
    (folder / "data.yaml").write_bytes(msgspec.yaml.encode(content))


def _marks(dataset: Dataset) -> dict[str, bool]:
    return {f"lowbench_{mark}": True for mark in ("demo", "partial") if getattr(dataset, mark)}


def pixels(sample: Sample, split: Split) -> Image:
    assert sample.image
    return images.read(sample.image, split.dataset.exif, sample.name)


def copy_images(split: Split, folder: Path, reporter: Reporter) -> list[str]:
    """The files' names. One that other tools would decode differently is written as PNG."""
    folder.mkdir(parents=True)

    def copy(named: tuple[Sample, str]) -> str:
        sample, stem = named
        content = sample.image.file.read() if sample.image and sample.image.width else None
        if content and (suffix := images.plain_suffix(content)):
            (folder / f"{stem}{suffix}").write_bytes(content)
            return f"{stem}{suffix}"
        images.save(pixels(sample, split), folder / f"{stem}.png")
        return f"{stem}.png"

    return list(reporter.each("Copying images", copy, list(zip(split.samples, file_stems(split), strict=True))))

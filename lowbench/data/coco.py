"""Reads datasets in COCO's JSON format: one file for each split."""

from collections import Counter, defaultdict
from pathlib import PurePath
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from lowbench.common import digests
from lowbench.common.errors import LowbenchError
from lowbench.data import slicing
from lowbench.data.dataset import ALL, OBJECT, Dataset, ImageFile, Sample, default_split, role_of
from lowbench.data.files import File
from lowbench.data.images import Pictures, Wanted

FORMAT = "coco"

Id = int | str
_Side = Annotated[float, msgspec.Meta(ge=0, le=1e6)]
# COCO's own download also holds these, for the same images.
_OTHER_TASKS = ("captions_", "person_keypoints_", "stuff_", "panoptic_")
_NOT_ATTRIBUTES = {
    "id",
    "file_name",
    "width",
    "height",
    "license",
    "date_captured",
    "photograph",
    "original",
    "image_class",
}


class _Image(msgspec.Struct):
    id: Id
    file_name: str
    width: _Side | None = None
    height: _Side | None = None
    photograph: str | None = None
    original: str | None = None
    image_class: str | None = None


class _Annotation(msgspec.Struct, gc=False):
    image_id: Id
    category_id: int
    bbox: tuple[float, float, float, float]
    area: float | None = None
    iscrowd: bool | float | None = False


class Category(msgspec.Struct):
    id: int
    name: str
    supercategory: str | None = None


class _Instances(msgspec.Struct):
    images: list[_Image]
    categories: list[Category]
    annotations: list[_Annotation] = []
    info: Any = None


class _Fields(msgspec.Struct):
    images: list[dict[str, Any]]


class _Entry(NamedTuple):
    image: _Image
    attributes: dict[str, str]
    objects: bytes
    wanted: Wanted


def label_files(files: list[File]) -> list[File]:
    found = [file for file in files if file.name.lower().endswith(".json") and not file.name.startswith(_OTHER_TASKS)]
    return [file for file in found if b'"images"' in (content := file.read()) and b'"categories"' in content]


def plain_id(value: Id) -> Id:
    """Ids are often written as strings in one file and as numbers in another."""
    return int(value) if isinstance(value, str) and value.isdecimal() and len(value) < 19 else value


def read(name: str, labels: list[File], pictures: Pictures) -> Dataset:
    documents = {split: (file, file.json(_Instances)) for split, file in _by_split(labels).items()}
    categories = _categories(list(documents.values()))
    entries: list[_Entry] = []
    splits: dict[str, list[int]] = {}
    for split, (file, document) in documents.items():
        found = _entries(split, file, document, list(categories))
        splits[split] = list(range(len(entries), len(entries) + len(found)))
        entries += found
    located = pictures.locate([entry.wanted for entry in entries])
    originals = pictures.locate([entry.wanted._replace(name=entry.image.original or "") for entry in entries])
    samples = [_sample(name, *each) for each in zip(entries, located, originals, strict=True)]
    # A small split is often a part of a larger one.
    distinct = {(sample.name, sample.photograph): index for index, sample in reversed(list(enumerate(samples)))}
    marks = [each.info for _, each in documents.values() if isinstance(each.info, dict)]
    sized = [(each.stated_size, each.image) for each in samples if each.image and each.image.orientation >= 5]
    return slicing.with_attributes(
        Dataset(
            name=name,
            format=FORMAT,
            classes=list(categories.values()),
            class_ids=list(categories),
            attributes={},
            samples=samples,
            splits=splits | {ALL: sorted(distinct.values())},
            default_split=default_split(splits, samples),
            # Most labelling tools apply the rotation. The stated sizes show where one did not.
            exif=not any(size == image.size(False) != image.size(True) for size, image in sized),
            demo=any(mark.get("lowbench_demo") is True for mark in marks),
            partial=any(mark.get("lowbench_partial") is True for mark in marks),
        ),
        [sample.attributes for sample in samples],
    )


def _by_split(labels: list[File]) -> dict[str, File]:
    """A split is named by its file, as in instances_val2017.json, or else by the file's folder."""

    def usual(file: File) -> str:
        path = PurePath(str(file))
        return (
            role_of(path.stem)
            or role_of(path.parent.name)
            or ("test" if len(labels) == 1 else path.stem.removeprefix("instances_"))
        )

    loose = {file.name for file in labels if not file.member}
    labels = [file for file in labels if not (file.member and file.name in loose)]  # a zip beside its content
    for naming in (usual, lambda file: PurePath(file.name).stem.removeprefix("instances_")):
        named = {naming(file): file for file in labels}
        if len(named) == len(labels):
            return {f"{split}-file" if split == ALL else split: file for split, file in named.items()}
    raise LowbenchError(f"Cannot tell the splits apart: {', '.join(map(str, labels))}. Give one of these files.")


def _categories(documents: list[tuple[File, _Instances]]) -> dict[int, str]:
    names: dict[int, str] = {}
    for file, document in documents:
        for category in document.categories:
            if names.setdefault(category.id, category.name.strip()) != category.name.strip():
                raise LowbenchError(
                    f"{file}: category {category.id} is '{category.name}' here, and elsewhere '{names[category.id]}'."
                )
    used = {each.category_id for _, document in documents for each in document.annotations}
    # Roboflow adds an unused category 0 as the parent of the others, often under the name of one of them.
    parents = {each.supercategory for _, document in documents for each in document.categories if each.id}
    times = Counter(names.values())
    kept = {
        key: name
        for key, name in sorted(names.items())
        if key in used or (times[name] == 1 and (key or name not in parents))
    }
    if not kept or not all(kept.values()) or len(set(kept.values())) < len(kept):
        raise LowbenchError(f"{documents[0][0]}: the categories must be at least one, each with a name of its own.")
    return kept


def _entries(split: str, file: File, document: _Instances, class_ids: list[int]) -> list[_Entry]:
    entries = list(zip(document.images, file.json(_Fields).images, strict=True))
    by_id = {plain_id(image.id): (image, raw) for image, raw in entries}
    if len(by_id) < len(entries):
        raise LowbenchError(f"{file}: two images have the same id.")
    labels = {key: index for index, key in enumerate(class_ids)}
    objects = defaultdict(list)
    for number, each in enumerate(document.annotations):
        image_id, (*_, width, height) = plain_id(each.image_id), each.bbox
        if image_id not in by_id or each.category_id not in labels:
            unknown = f"image {image_id}" if image_id not in by_id else f"category {each.category_id}"
            raise LowbenchError(f"{file}: annotations[{number}] names {unknown}, which the file does not list.")
        if not (0 <= width < 1e9 and 0 <= height < 1e9 and abs(each.bbox[0] + each.bbox[1]) < 1e9):
            raise LowbenchError(
                f"{file}: annotations[{number}] has the bbox {list(each.bbox)}, not x, y, width, height."
            )
        objects[image_id].append((labels[each.category_id], each.bbox, each.area or width * height, bool(each.iscrowd)))

    near = str(PurePath(str(file)).parent)
    in_order = sorted(by_id.items(), key=lambda item: (isinstance(item[0], str), item[0]))  # as pycocotools breaks ties
    return [
        _Entry(image, _attributes(raw), np.array(objects[key], OBJECT).tobytes(), Wanted(image.file_name, split, near))
        for key, (image, raw) in in_order
    ]


def _sample(dataset: str, entry: _Entry, picture: ImageFile | None, original: ImageFile | None) -> Sample:
    image = entry.image
    if image.original and picture and not original:
        raise LowbenchError(f"{image.original}, the original of {image.file_name}, is missing.")
    mark = picture.sha256 if picture else digests.of_value(image.id, image.file_name, entry.objects)
    return Sample(
        image.file_name,
        image.photograph or slicing.photograph(dataset, image.file_name, mark),
        entry.attributes,
        entry.objects,
        picture,
        (round(image.width), round(image.height)) if image.width and image.height else None,
        plain_id(image.id),
        original=original,
        label=image.image_class,
    )


def _attributes(image: dict[str, Any]) -> dict[str, str]:
    nested = image.get("attributes")
    fields = image | (nested if isinstance(nested, dict) else {})
    return {
        key: str(value)
        for key, value in fields.items()
        if key not in _NOT_ATTRIBUTES and not key.endswith(("url", "path")) and isinstance(value, str | int | float)
    }

"""Reads datasets in Ultralytics' YOLO layout: a data.yaml, folders of images and a text file for each."""

import bisect
import math
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePath

import msgspec

from lowbench.common.errors import LowbenchError, count, some
from lowbench.data import files, slicing
from lowbench.data.dataset import ALL, Dataset, LabelledBox, Sample, Size, default_split, pack, split_name
from lowbench.data.files import File, Tree
from lowbench.data.images import Pictures
from lowbench.data.names import IMAGE_SUFFIXES, NameIndex, stem

FORMAT = "yolo"

_Places = str | list[str] | None
# Ultralytics accepts boxes that overhang their image by a little. Far larger numbers are pixels.
_LARGEST_FRACTION = 2.0
_UNREAD = (".avif", ".dng", ".heic", ".heif", ".jp2", ".mpo")
"""Ultralytics reads these too, so they may not be passed over."""
_MAX_DESCRIPTION_BYTES = 1 << 20


class _Description(msgspec.Struct):
    names: list[str] | dict[int, str]
    path: str | None = None
    train: _Places = None
    val: _Places = None
    validation: _Places = None
    test: _Places = None
    kpt_shape: list[int] | None = None
    lowbench_demo: bool = False
    lowbench_partial: bool = False

    def places(self) -> dict[str, list[str]]:
        given = {name: getattr(self, name) for name in ("train", "validation", "val", "test")}
        return {split_name(name): [at] if isinstance(at, str) else at for name, at in given.items() if at}


def descriptions(candidates: list[File]) -> list[File]:
    found = [file for file in candidates if (file.member or file.path)[-5:].lower().endswith((".yaml", ".yml"))]
    return [
        file
        for file in found
        if b"names" in (text := file.read(_MAX_DESCRIPTION_BYTES)) and re.search(rb"train|val|test", text)
    ]


def class_names(file: File) -> list[str]:
    names = _parse(file).names
    if isinstance(names, dict) and sorted(names) != list(range(len(names))):
        raise LowbenchError(f"{file}: the names must be numbered from 0, without a gap.")
    listed = [names[index].strip() for index in range(len(names))]
    if not (listed and all(listed)) or len(set(listed)) < len(listed):
        raise LowbenchError(f"{file}: there must be at least one class, each with a name of its own.")
    return listed


def folders_named_in(file: File) -> list[Path]:
    """The folders on disk that a description points at, which need not lie beside it."""
    description = _parse(file)
    found = []
    for place in (place for places in description.places().values() for place in places):
        path = next(filter(Path.exists, map(Path, _candidates(file, description, place))), None)
        if path:
            holders = {path} if path.is_dir() else {Path(line).parent for _, line in files.one(path).lines()}
            found += [
                each for own in sorted(holders) if own.is_absolute() for each in (own, Path(_label_path(f"{own}/")))
            ]
            found += [] if path.is_dir() else [path.parent]
    return list(filter(Path.exists, found))


def read(name: str, file: File, tree: Tree, pictures: Pictures) -> Dataset:
    description, classes = _parse(file), class_names(file)
    by_path = {_posix(each): each for each in tree.files}
    members = {
        split: sorted({path for place in places for path in _images_at(file, description, place, by_path)})
        for split, places in description.places().items()
    }
    paths = sorted({path for found in members.values() for path in found})
    if not paths:
        places = [place for each in description.places().values() for place in each]
        raise LowbenchError(
            f"{file}: no image was found at {some(places) or 'train, val or test'}. YOLO labels need their images."
        )
    folders = set(map(posixpath.dirname, paths))
    if others := [path for path in by_path if path.lower().endswith(_UNREAD) and posixpath.dirname(path) in folders]:
        raise LowbenchError(f"lowbench cannot read {count(len(others), 'image')}: {some(others)}. Convert them to PNG.")
    measured = pictures.measure([by_path[path] for path in paths])
    if unreadable := [str(image.file) for image in measured if not image.width]:
        raise LowbenchError(f"{count(len(unreadable), 'image')} cannot be decoded: {some(unreadable)}.")
    namesakes = Counter(stem(posixpath.basename(path)) for path in paths)
    root = posixpath.commonpath([posixpath.dirname(path) for path in paths])
    by_stem, samples = {stem(path): each for path, each in by_path.items()}, []  # in any letter case
    for path, image in zip(paths, measured, strict=True):
        short = posixpath.basename(path)
        labels = by_path.get(_labels_of(path)) or by_stem.get(stem(_labels_of(path)))
        boxes = _boxes(labels, len(classes), image.size(True), bool(description.kpt_shape)) if labels else []
        own_name = short if namesakes[stem(short)] == 1 else posixpath.relpath(path, root)
        samples.append(Sample(own_name, slicing.photograph(name, short, image.sha256), {}, pack(boxes), image))
    if not any(sample.objects for sample in samples):
        raise LowbenchError(f"{file}: no labels were found. Those of {paths[0]} belong in {_labels_of(paths[0])}.")
    index = {path: number for number, path in enumerate(paths)}
    splits = {split: [index[path] for path in found] for split, found in members.items() if found}
    return Dataset(
        name=name,
        format=FORMAT,
        classes=classes,
        class_ids=list(range(1, len(classes) + 1)),
        attributes={},
        samples=samples,
        splits=splits | {ALL: list(range(len(samples)))},
        default_split=default_split(splits, samples),
        exif=True,  # as Ultralytics reads them
        demo=description.lowbench_demo,
        partial=description.lowbench_partial,
        notes=[
            f"No {'label' if found else 'image'} was found for the split {split}."
            for split, found in members.items()
            if not any(samples[index[path]].objects for path in found)
        ],
    )


def rows(file: File) -> Iterator[tuple[int, str, int, list[float]]]:
    """Each line's number and text, its class, and the numbers after that."""
    for number, line in file.lines():
        try:
            label, *numbers = map(float, line.split())
        except ValueError:
            raise file.bad_line(number, line, "expected numbers with spaces between them") from None
        if not (label.is_integer() and 0 <= label < 1e9 and math.isfinite(sum(numbers))):
            raise file.bad_line(number, line, "expected a class from 0, then finite numbers")
        yield number, line, int(label), numbers


def to_pixels(file: File, number: int, line: str, box: list[float], size: Size) -> tuple[float, float, float, float]:
    """Left, top, width and height, from the centre and the size as fractions of the image."""
    x, y, width, height = box
    if max(map(abs, box)) > _LARGEST_FRACTION or min(width, height) < 0:
        raise file.bad_line(number, line, "the centre, width and height must be fractions of the image's size")
    return (x - width / 2) * size[0], (y - height / 2) * size[1], width * size[0], height * size[1]


def _boxes(file: File, classes: int, size: Size, has_keypoints: bool) -> list[LabelledBox]:
    boxes: list[LabelledBox] = []
    for number, line, label, numbers in rows(file):
        if label >= classes:
            raise file.bad_line(number, line, f"the dataset has the classes 0 to {classes - 1}")
        if len(numbers) >= 6 and len(numbers) % 2 == 0 and not has_keypoints:  # an outline
            xs, ys = numbers[::2], numbers[1::2]
            numbers = [(min(xs) + max(xs)) / 2, (min(ys) + max(ys)) / 2, max(xs) - min(xs), max(ys) - min(ys)]
        elif len(numbers) < 4 or (len(numbers) > 4 and not has_keypoints):
            raise file.bad_line(number, line, "expected a class, then the centre, width and height")
        boxes.append((label, *to_pixels(file, number, line, numbers[:4], size)))
    return list(dict.fromkeys(boxes))  # Ultralytics drops repeated rows too


def _parse(file: File) -> _Description:
    import yaml

    file.require_within(_MAX_DESCRIPTION_BYTES, "a data.yaml")
    try:  # not by libyaml, which deep nesting crashes
        typed, as_written = (yaml.load(file.read(), loader) for loader in (yaml.SafeLoader, yaml.BaseLoader))
        if isinstance(typed, dict) and as_written.get("names"):  # a class may be called no, or 010
            typed["names"] = as_written["names"]
        return msgspec.convert(typed, _Description, strict=False, str_keys=True)
    except (yaml.YAMLError, ValueError, OverflowError, msgspec.ValidationError) as error:
        raise LowbenchError(f"{file}: {' '.join(str(error).split())}.") from error
    except RecursionError:
        raise LowbenchError(f"{file} is nested too deeply.") from None


def _candidates(file: File, description: _Description, place: str) -> list[str]:
    """Under `path` first, as Ultralytics has it. But that is often a folder of another machine."""
    folder, place = posixpath.dirname(_posix(file)), place.replace("\\", "/")
    stated = posixpath.join(folder, (description.path or ".").replace("\\", "/"))
    options = [(stated, place)] * bool(description.path)
    options += [(folder, place.removeprefix("../")), (folder, place)]  # Roboflow adds a stray ../
    return [posixpath.normpath(posixpath.join(*option)) for option in options]


def _images_at(file: File, description: _Description, place: str, by_path: dict[str, File]) -> list[str]:
    pictures = sorted(path for path in by_path if path.lower().endswith(IMAGE_SUFFIXES))
    for candidate in _candidates(file, description, place):
        if listing := by_path.get(candidate):
            return list(_listed(listing, pictures))
        start, end = (bisect.bisect(pictures, candidate + mark) for mark in "/0")  # "0" follows "/"
        if start < end:
            return pictures[start:end]
    return []


def _listed(listing: File, pictures: list[str]) -> Iterator[str]:
    index = NameIndex((path, path) for path in pictures)
    for number, line in listing.lines():
        folder = posixpath.basename(posixpath.dirname(line.replace("\\", "/"))).strip(".")
        found = [path for path in index.find(line) if folder in ("", posixpath.basename(posixpath.dirname(path)))]
        if len(found) != 1:
            raise listing.bad_line(number, line, "several images fit this name" if found else "there is no such image")
        yield found[0]


def _labels_of(image: str) -> str:
    return f"{_label_path(image.rpartition('.')[0])}.txt"


def _label_path(path: str) -> str:
    return "/labels/".join(path.rsplit("/images/", 1))


def _posix(file: File) -> str:
    return PurePath(str(file)).as_posix().replace("\\", "/")

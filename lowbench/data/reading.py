"""Opens a dataset from its folder: recognises the format, and reads again only when a file has changed."""

import re
from pathlib import Path

import msgspec

from lowbench.common import digests
from lowbench.common.errors import LowbenchError, some
from lowbench.common.memo import Memo
from lowbench.common.reporter import Reporter
from lowbench.data import bdd100k, coco, exdark, files, user_lists, yolo
from lowbench.data.dataset import Dataset, numbered, only_present
from lowbench.data.files import File, Tree
from lowbench.data.images import Pictures

_LABEL_FILES = (".json", ".yaml", ".yml")


def open_dataset(name: str, path: Path, partial: bool, reporter: Reporter, slices: Path | None = None) -> Dataset:
    """`path` is a folder, a zip, a JSON file of labels or a data.yaml."""
    on_disk = _files_for(path)
    table = files.one(slices) if slices else None
    readers = [digests.of_file(module) for module in sorted(Path(__file__).parent.glob("*.py"))]
    state = digests.of_value(on_disk, table)
    memo = Memo("datasets", (name, str(path), partial, readers), tuple[str, Dataset])
    last_state, last = memo.get() or (None, None)
    if last is not None and last_state == state and _inner_zips_remain(last):
        return last

    tree = files.open_zips(path, on_disk)
    indexed = (image for each in (last.samples if last else ()) for image in (each.image, each.original) if image)
    try:
        dataset = numbered(
            _read(name, tree, partial, Pictures(tree, {image.file: image for image in indexed}, reporter))
        )
        if partial and not (dataset := only_present(dataset)).samples:
            raise LowbenchError(
                f"{path} holds none of the dataset's images. Add it without --partial to use the labels."
            )
    except LowbenchError as error:  # a broken zip is the likeliest reason why something is missing
        raise type(error)(" ".join([*tree.unreadable, str(error)])) from error
    dataset = msgspec.structs.replace(dataset, notes=tree.unreadable + dataset.notes)
    return memo.put((state, user_lists.with_csv(dataset, table) if table else dataset))[1]


def root_of(path: Path) -> Path:
    """Where the images are looked for."""
    if path.suffix.lower() not in _LABEL_FILES or not path.is_file():
        return path
    if (
        path.parent.name in ("det_20", "labels")
        and (labels := path.parents[path.parent.name == "det_20"]).name == "labels"
    ):
        return labels.parent
    return path.parents[1] if path.parent.name == "annotations" else path.parent


def _files_for(path: Path) -> list[File]:
    root = root_of(path)
    found = files.on_disk(root)
    if root != path:  # the images around it count, and no other labels
        others = (*_LABEL_FILES, ".zip") if path.suffix.lower() != ".json" else _LABEL_FILES
        found = [file for file in found if not file.name.lower().endswith(others)] + [files.one(path)]
        if bdd100k.label_files(found[-1:]).chosen:  # a release is a pair of files
            pair = {path.with_name(re.sub("train|val", split, path.name)) for split in ("train", "val")}
            found += map(files.one, sorted(filter(Path.is_file, pair)))
    for description in yolo.descriptions(found):
        for folder in yolo.folders_named_in(description):
            found += [] if folder.is_relative_to(root) else files.on_disk(folder)
    return list({file.path: file for file in found}.values())


def _read(name: str, tree: Tree, partial: bool, pictures: Pictures) -> Dataset:
    given = [file for file in tree.files if str(file) == str(tree.root)]
    if not given and exdark.has_own_labels(tree):
        return exdark.read(name, tree, partial, pictures)
    frames = bdd100k.label_files([file for file in tree.files if not (given and file.member)])
    of_bdd = {*frames.chosen, *frames.passed_over}
    others = [file for file in given or tree.files if file not in of_bdd]
    labels, descriptions = coco.label_files(others), yolo.descriptions(others)
    if len(descriptions) + bool(labels) + bool(of_bdd) > 1:
        found = some([str(file) for file in (*frames.chosen[:1], *descriptions, *labels)])
        raise LowbenchError(f"{tree.root} holds more than one dataset. Give one of its files: {found}.")
    if of_bdd:
        return bdd100k.read(name, frames, pictures)
    if labels:
        return coco.read(name, labels, pictures)
    if descriptions:
        return yolo.read(name, descriptions[0], tree, pictures)
    if not given and exdark.has_own_names(tree):
        return exdark.read(name, tree, partial, pictures)
    for file in tree.files:
        if file.name.lower().endswith(_LABEL_FILES):
            file.require_genuine()
    raise LowbenchError(
        f"{tree.root} holds no dataset that lowbench reads: ExDark's images with ExDark_Annno, BDD100K's labels, "
        "COCO JSON with images and categories, or a YOLO data.yaml with names and splits."
    )


def _inner_zips_remain(dataset: Dataset) -> bool:
    archives = {each.image.file.path for each in dataset.samples if each.image and each.image.file.member}
    return all(Path(path).exists() for path in archives)

"""Finds, for each image of a split, its namesake in a folder of images that were enhanced elsewhere."""

from pathlib import Path

from lowbench.common.errors import LowbenchError, count, some
from lowbench.common.memo import Memo
from lowbench.common.reporter import Reporter
from lowbench.data import files, images
from lowbench.data.dataset import USUAL_SPLITS, ImageFile, Split


def find(folder: Path, split: Split, reporter: Reporter) -> list[ImageFile]:
    tree = files.open_zips(folder, files.on_disk(folder))
    memo = Memo("stand-ins", str(folder), list[ImageFile])
    pictures = images.Pictures(tree, {image.file: image for image in memo.get() or ()}, reporter)
    dataset, inside = split.dataset, {sample.serial for sample in split.samples}
    roles = {
        each.serial: role for role in USUAL_SPLITS if role in dataset.splits for each in dataset.split(role).samples
    }
    wanted = {each.serial: images.Wanted(each.name, roles.get(each.serial, split.name)) for each in dataset.samples}
    found = pictures.locate(
        [wanted[each.serial] for each in split.samples], [wanted[key] for key in wanted.keys() - inside]
    )
    if missing := [sample.name for sample, image in zip(split.samples, found, strict=True) if image is None]:
        lacks = f"{folder} lacks {count(len(missing), 'image')} of {split.title}: {some(missing)}."
        raise LowbenchError(" ".join([*tree.unreadable, lacks, "Each needs its own name, with any extension."]))
    return memo.put([image for image in found if image])

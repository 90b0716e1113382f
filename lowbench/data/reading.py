"""Opens a dataset from its folder: recognises the format, and reads again only when a file has changed."""

from pathlib import Path

import msgspec

from lowbench.common import digests
from lowbench.common.errors import LowbenchError
from lowbench.common.memo import Memo
from lowbench.common.reporter import Reporter
from lowbench.data import exdark, files
from lowbench.data.dataset import Dataset, only_present


def open_folder(name: str, root: Path, partial: bool, reporter: Reporter) -> Dataset:
    on_disk = files.on_disk(root)
    readers = [digests.of_file(path) for path in sorted(Path(__file__).parent.glob("*.py"))]
    state = digests.of_value(name, partial, on_disk, readers)
    memo = Memo("datasets", str(root), tuple[str, Dataset])
    last_state, last = memo.get() or (None, None)
    if last is not None and last_state == state and _inner_zips_remain(last):
        return last

    tree = files.open_zips(root, on_disk)
    known = {each.image.file: each.image for each in last.samples if each.image} if last else {}
    try:
        if not exdark.recognises(tree):
            raise LowbenchError(
                f"{root} holds no dataset that lowbench reads. For ExDark, give the folder that holds its "
                "images and ExDark_Annno, zipped or not."
            )
        dataset = exdark.read(name, tree, partial, known, reporter)
    except LowbenchError as error:  # a broken zip is the likeliest reason why something is missing
        raise type(error)(" ".join([*tree.unreadable, str(error)])) from error
    dataset = msgspec.structs.replace(dataset, notes=tree.unreadable + dataset.notes)
    if partial:
        dataset = only_present(dataset)
        if not dataset.samples:
            raise LowbenchError(" ".join([*tree.unreadable, f"{root} holds none of the dataset's images."]))
    return memo.put((state, dataset))[1]


def _inner_zips_remain(dataset: Dataset) -> bool:
    archives = {each.image.file.path for each in dataset.samples if each.image and each.image.file.member}
    return all(Path(path).exists() for path in archives)

"""Notes what each written image was made from, to resume without rewriting, and never to replace a user's work."""

from pathlib import Path
from typing import NamedTuple

from lowbench.common import digests, folders
from lowbench.common.memo import Memo
from lowbench.data import images
from lowbench.plugin.outputs import Image


class Receipt(NamedTuple):
    source: str
    """A digest of the input's path."""
    way: str
    """A digest of its content and of the models."""


class Target(NamedTuple):
    path: Path
    receipt: Receipt | None

    def write(self, image: Image) -> None:
        with folders.replacing(self.path) as file:
            file.write(content := images.encode(image, self.path.suffix))
            if self.receipt:
                _memo(self.path).put((digests.of_bytes(content), self.receipt))


def source_of(path: str | Path) -> str:
    return digests.of_bytes(bytes(Path(path).resolve()))


def of(path: Path) -> Receipt | None:
    """None unless the file is still as lowbench wrote it."""
    known = _memo(path).get() if path.is_file() else None
    return known[1] if known and known[0] == digests.of_file(path) else None


def _memo(path: Path) -> Memo[tuple[str, Receipt]]:
    return Memo("receipts", str(path.resolve()), tuple[str, Receipt])
